"""`backup` and `restore`: a store as one streamed file, which either database can load.

The file is gzipped JSON Lines: a header; for each scope a line about it, and for each of its
tables a line with the name and then a line for each row; and a last line that proves it whole.
"""

import gzip
import os
import tempfile
import zlib
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import msgspec

from wellworn.base.values import Value
from wellworn.errors import EmbedderMismatch, InvalidInput, NotFound
from wellworn.index import cache
from wellworn.local import Location, open_store, require_store
from wellworn.store import schema, scopes, tables
from wellworn.store.handle import Store
from wellworn.store.schema import EmbedderMark
from wellworn.store.transaction import Connection, Transaction

_BACKUP_VERSION = 1
_MAX_LINE_BYTES = 64 * 1024 * 1024

_REBUILT_TABLES = ("blocks", "removals", "checkpoints", "past_claims")
_ROWS_PER_LOAD = 500


@dataclass(frozen=True)
class BackupReport(Value):
    """How much a backup or a restore covered."""

    scopes: int = 0
    records: int = 0


class BackupHeader(msgspec.Struct, tag="wellworn-backup"):
    version: int
    format: int
    embedder: EmbedderMark | None


class ScopeLine(msgspec.Struct, tag="scope"):
    """An erased scope has no name."""

    name: str | None
    digest: bytes
    revision: int
    last_seq: int
    settings: str


class TableLine(msgspec.Struct, tag="table"):
    name: str


class RowLine(msgspec.Struct, tag="row"):
    row: dict[str, Any]


class End(msgspec.Struct, tag="end"):
    pass


Line = BackupHeader | ScopeLine | TableLine | RowLine | End


def backup(file: Location, *, db: Location | None = None, scope: str | None = None) -> BackupReport:
    """Write one consistent snapshot of a store. Others can go on writing meanwhile.

    Args:
        file: Where to write it. A file that is there is replaced only on success.
        db: The store, as for `Memory`. It cannot be a server.
        scope: Only this scope. By default, all of them.

    Returns:
        How many scopes and records were written.

    Raises:
        NotFound: There is no such store or scope.
        InvalidInput: `file` cannot be written, or is one of the store's own files.
    """
    require_store(db, "backup")
    report, table = BackupReport(), ""
    with (
        _store(db, file, create=False) as store,
        store.database.read() as connection,
        _replacing(Path(file)) as stream,
    ):
        for line in _dump(connection, scope):
            stream.write(msgspec.json.encode(line) + b"\n")
            table = line.name if isinstance(line, TableLine) else table
            report = _counted(report, line, table)
    return report


def restore(
    file: Location, *, db: Location | None = None, scope: str | None = None
) -> BackupReport:
    """Load a backup into either kind of database, in one transaction: all of it or nothing.

    Args:
        file: What `backup` wrote.
        db: The store, as for `Memory`. It is made if it is missing, and cannot be a server.
        scope: Only this scope. By default, all that the backup holds.

    Returns:
        How many scopes and records were loaded.

    Raises:
        InvalidInput: The file is missing or damaged, or one of its scopes already has records.
        NotFound: The backup has no such scope.
        EmbedderMismatch: The store's vectors were made by another embedder than the backup's.
    """
    require_store(db, "restore")
    if not Path(file).is_file():
        raise InvalidInput(f"There is no file {file}. Name one that `wellworn backup` wrote.")
    with _store(db, file, create=True) as store, store.database.write() as connection:
        loader = _Loader(connection, scope)
        for line in _read(Path(file)):
            loader.take(line)
        if scope is not None and not loader.report.scopes:
            raise NotFound(f"The backup has no scope {scope!r}.")
    return loader.report


def _counted(report: BackupReport, line: Line, table: str) -> BackupReport:
    if isinstance(line, ScopeLine) and line.name:
        return replace(report, scopes=report.scopes + 1)
    if isinstance(line, RowLine) and table == "records":
        return replace(report, records=report.records + 1)
    return report


@contextmanager
def _store(db: Location | None, file: Location, *, create: bool) -> Iterator[Store]:
    with closing(open_store(db, create=create)) as store:
        if store.owns(Path(file)):
            raise InvalidInput(f"{file} is one of the store's own files. Name another.")
        yield store


@contextmanager
def _replacing(path: Path) -> Iterator[gzip.GzipFile]:
    try:
        with tempfile.TemporaryDirectory(dir=path.parent, prefix=".wellworn-") as folder:
            draft = Path(folder, "backup")
            draft.touch(0o600)
            with draft.open("wb") as raw:
                with gzip.GzipFile("", "wb", compresslevel=3, fileobj=raw) as stream:
                    yield stream
                raw.flush()
                os.fsync(raw.fileno())
            draft.replace(path)
    except OSError as error:
        raise InvalidInput(
            f"{path} cannot be written: {error.strerror}. Check the path."
        ) from error


def _dump(connection: Connection, only: str | None) -> Iterator[Line]:
    yield BackupHeader(_BACKUP_VERSION, schema.FORMAT_VERSION, schema.embedder(connection))
    heads = [head for head in scopes.heads(connection) if only in (None, head[0])]
    if only is not None and not heads:
        raise NotFound(f"The store has no scope {only!r}. `wellworn scopes` lists them.")
    for name, digest in heads:
        tx = scopes.begin_read(connection, name or "", digest)
        yield ScopeLine(name, digest, tx.revision, tx.last_seq, tx.settings)
        yield from _dump_tables(tx)
    yield End()


def _dump_tables(tx: Transaction) -> Iterator[Line]:
    for table in tables.scoped().values():
        if table.name not in _REBUILT_TABLES:
            for place, row in enumerate(tables.dump(tx, table)):
                if place == 0:
                    yield TableLine(table.name)
                yield RowLine(row)


def _read(path: Path) -> Iterator[Line]:
    decoder: msgspec.json.Decoder[Line] = msgspec.json.Decoder(Line)
    problem = f"{path} is not a whole Wellworn backup"
    number, line = 0, None
    try:
        with gzip.open(path) as stream:
            while raw := stream.readline(_MAX_LINE_BYTES):
                number, line = number + 1, decoder.decode(raw)
                if isinstance(line, BackupHeader) != (number == 1):
                    raise InvalidInput(f"{problem}: its header is missing. Nothing was restored.")
                yield line
    except (OSError, EOFError, zlib.error, msgspec.DecodeError, RecursionError) as error:
        raise InvalidInput(
            f"{problem} (line {number + 1}: {error}). Nothing was restored."
        ) from error
    if not isinstance(line, End):
        raise InvalidInput(f"{problem}: it ends early. Nothing was restored.")


class _Loader:
    """Takes a backup's lines in order, and loads the rows in batches."""

    def __init__(self, connection: Connection, only: str | None) -> None:
        self.report = BackupReport()
        self._connection, self._only = connection, only
        self._tx: Transaction | None = None
        self._table = ""
        self._rows: list[dict[str, Any]] = []

    def take(self, line: Line) -> None:
        if not isinstance(line, RowLine) or len(self._rows) >= _ROWS_PER_LOAD:
            self._flush()
        match line:
            case BackupHeader():
                self._accept(line)
            case ScopeLine():
                self._finish_scope()
                self._tx = self._begin_scope(line) if self._only in (None, line.name) else None
            case TableLine():
                self._table = line.name
            case RowLine():
                self._rows.append(line.row)
            case End():
                self._finish_scope()
        if self._tx:
            self.report = _counted(self.report, line, self._table)

    def _accept(self, header: BackupHeader) -> None:
        if header.version > _BACKUP_VERSION or header.format > schema.FORMAT_VERSION:
            raise InvalidInput("A later Wellworn wrote this backup. Upgrade to restore it.")
        if header.embedder is None:
            return
        stands = schema.put_meta_if_absent(self._connection, "embedder", header.embedder.to_json())
        if (mark := EmbedderMark.from_json(stands)) != header.embedder:
            raise EmbedderMismatch(
                f"The backup's embedder is {header.embedder.name} and the store's is {mark.name}. "
                "Restore into a new store, or run `wellworn reindex` on this one first."
            )

    def _begin_scope(self, line: ScopeLine) -> Transaction:
        tx = scopes.begin_write(self._connection, line.name or "", line.digest)
        if tx.last_seq:
            raise InvalidInput(
                f"The store already has, or has erased, the scope {line.name!r}. "
                "Nothing was restored; restore into a new store."
            )
        tables.clear(tx)
        tx.revision = max(tx.revision, line.revision)
        tx.last_seq, tx.settings = line.last_seq, line.settings
        scopes.expire_caches(tx)
        return tx

    def _flush(self) -> None:
        if self._tx and self._rows:
            if self._table not in tables.scoped():
                raise InvalidInput(f"The backup has an unknown table, {self._table!r:.40}.")
            tables.load(self._tx, tables.scoped()[self._table], self._rows)
        self._rows = []

    def _finish_scope(self) -> None:
        if self._tx and self._tx.name:
            cache.pack_due_blocks(self._tx)
        if self._tx:
            scopes.finish_write(self._tx)
        self._tx = None
