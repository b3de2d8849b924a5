"""The embedded store: one SQLite file in WAL mode, and a second for the log of what was served."""

import os
import sqlite3
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, closing, contextmanager, nullcontext, suppress
from pathlib import Path

from wellworn.errors import StoreBusy, StoreError
from wellworn.store import schema, served
from wellworn.store.database import Connection
from wellworn.store.sqlite_connection import SqliteConnection, busy, translated_errors

_APPLICATION_ID = 0x57_57_52_4E  # "WWRN"
_IDLE_CONNECTIONS = 4
_SCRATCH_TIMEOUT = 0.25
_SCRUB_SECONDS = 5.0


class _Pool:
    """Lends each connection to one thread at a time."""

    def __init__(self, connect: Callable[[], SqliteConnection], place: str) -> None:
        self._connect, self._place = connect, place
        self._idle: list[SqliteConnection] = []
        self._lock = threading.Lock()
        self._closed = False
        self._process = os.getpid()

    @contextmanager
    def lend(self) -> Iterator[SqliteConnection]:
        self._check_usable()
        with translated_errors(self._place):
            with self._lock:
                connection = self._idle.pop() if self._idle else None
            connection = connection or self._connect()
            try:
                yield connection
            finally:
                self._take_back(connection)

    def close(self) -> None:
        with self._lock:
            self._closed = True
            while self._idle:
                self._idle.pop().close()

    def _check_usable(self) -> None:
        if self._closed:
            raise StoreError(f"{self._place} is closed. Open a new Memory.")
        if os.getpid() != self._process:
            raise StoreError(f"{self._place} was opened before a fork. Open it in each process.")

    def _take_back(self, connection: SqliteConnection) -> None:
        with self._lock:
            if not self._closed and len(self._idle) < _IDLE_CONNECTIONS:
                self._idle.append(connection)
                return
        connection.close()


class SqliteDatabase:
    """`path=None` keeps everything in memory, on one connection that threads take in turn."""

    def __init__(self, path: Path | None, timeout: float) -> None:
        self._path, self._timeout = path, timeout
        self._place = f"The store {path}" if path else "The in-memory store"
        self._write_lock = threading.RLock()
        self._scratch_lock = threading.RLock()
        self._main = _Pool(self._connect, self._place)
        self._scratch = _Pool(self._connect_scratch, self._place)
        self._uri = self._locate(path) if path else "file::memory:"
        self._only: SqliteConnection | None = None
        try:
            self._migrate()
        except BaseException:
            self.close()
            raise

    @contextmanager
    def read(self) -> Iterator[Connection]:
        with self._lend() as connection, connection.transaction("BEGIN"):
            yield connection

    @contextmanager
    def write(self) -> Iterator[Connection]:
        with self._turn(), self._lend() as connection, connection.transaction("BEGIN IMMEDIATE"):
            yield connection

    @contextmanager
    def scratch(self) -> Iterator[Connection]:
        with self._scratch_lock, self._scratch.lend() as connection:
            yield connection

    def scrub(self, *, wait: bool) -> bool:
        # Deleted rows are zeroed in their pages, but the log keeps the old pages until truncated.
        patience = int(min(_SCRUB_SECONDS, self._timeout) * 1000) if wait else 0
        with self._turn(), self._lend() as connection:
            connection.rows(f"PRAGMA busy_timeout = {patience}")
            try:
                return not connection.rows("PRAGMA wal_checkpoint(TRUNCATE)")[0][0]
            finally:
                connection.rows(f"PRAGMA busy_timeout = {int(self._timeout * 1000)}")

    def check(self) -> list[str]:
        with self.read() as connection:
            found = connection.rows("PRAGMA integrity_check(20)")
        return [problem for (problem,) in found if problem != "ok"]

    def rebuild_indexes(self) -> None:
        with self.write() as connection:
            connection.run("REINDEX")

    def files(self) -> list[Path]:
        names = (f"{part}{end}" for part in ("", "-served") for end in ("", "-wal", "-shm"))
        return [Path(f"{self._path}{name}") for name in names] if self._path else []

    def close(self) -> None:
        self._scratch.close()
        with self._write_lock:
            self._main.close()

    @contextmanager
    def _turn(self) -> Iterator[None]:
        """Threads queue here rather than in SQLite's sleeping busy handler."""
        if not self._write_lock.acquire(timeout=self._timeout):
            raise busy(self._place)
        try:
            yield
        finally:
            self._write_lock.release()

    def _lend(self) -> AbstractContextManager[SqliteConnection]:
        return self._main.lend() if self._path else self._lend_only()

    @contextmanager
    def _lend_only(self) -> Iterator[SqliteConnection]:
        with self._write_lock:
            outer = self._only
            with nullcontext(outer) if outer else self._main.lend() as connection:
                self._only = connection
                try:
                    yield connection
                finally:
                    self._only = outer

    def _connect(self) -> SqliteConnection:
        return _open(
            self._uri,
            self._timeout,
            "synchronous = FULL",
            "foreign_keys = ON",
            "secure_delete = ON",
            "temp_store = MEMORY",
            "cache_size = -8192",  # KiB
            "journal_size_limit = 16777216",
        )

    def _connect_scratch(self) -> SqliteConnection:
        if self._path is None or not _is_writable(self._path):
            return _open("file::memory:", _SCRATCH_TIMEOUT, schema_script=served.SCHEMA)
        path = Path(f"{self._path}-served")
        try:
            return _open_scratch(path)
        except sqlite3.DatabaseError as error:
            if error.sqlite_errorcode not in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB):
                raise
            path.unlink()  # It is never synced, so a power cut can damage it.
            return _open_scratch(path)

    def _locate(self, path: Path) -> str:
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            is_frozen = path.is_file() and not _is_writable(path)
        except OSError as error:
            raise StoreError(f"{self._place} cannot be opened: {error}. Check the path.") from error
        has_log = Path(f"{path}-wal").exists()
        if has_log and path.exists():
            # Closing a writable connection would fold a foreign file's log into it.
            with (
                translated_errors(self._place),
                closing(_open(f"{path.as_uri()}?mode=ro", self._timeout)) as connection,
                connection.transaction("BEGIN"),
            ):
                self._version(connection)
        if is_frozen:
            return f"{path.as_uri()}?mode=ro" + ("" if has_log else "&immutable=1")
        return path.as_uri()

    def _version(self, connection: Connection) -> int:
        if connection.rows("PRAGMA application_id")[0][0] == _APPLICATION_ID:
            version = schema.format_version(connection)
            schema.refuse_if_newer(version, self._place)
            return version
        if connection.rows("SELECT 1 FROM sqlite_master LIMIT 1"):
            raise StoreError(
                f"{self._path} is another program's database, not a Wellworn store. "
                "It was left untouched; choose another path."
            )
        return 0

    def _migrate(self) -> None:
        with self.read() as connection:
            if self._version(connection) == schema.FORMAT_VERSION:
                return
        if self._path:
            self._enter_wal_mode(self._path)
        with self.write() as connection:
            version = self._version(connection)  # Another process may have been first.
            connection.run(f"PRAGMA application_id = {_APPLICATION_ID}")
            schema.migrate(connection, version)

    def _enter_wal_mode(self, path: Path) -> None:
        _make_private_if_new(path)
        deadline = time.monotonic() + self._timeout
        while True:
            try:
                with self._lend() as connection:
                    connection.rows("PRAGMA journal_mode = WAL")
                return
            except StoreBusy:  # This pragma does not wait for locks as statements do.
                if time.monotonic() > deadline:
                    raise
                time.sleep(0.02)


def _open(
    uri: str, timeout: float, *pragmas: str, schema_script: tuple[str, ...] = ()
) -> SqliteConnection:
    connection = SqliteConnection(uri, timeout)
    try:
        for statement in (*(f"PRAGMA {pragma}" for pragma in pragmas), *schema_script):
            connection.rows(statement)
    except BaseException:
        connection.close()
        raise
    return connection


def _open_scratch(path: Path) -> SqliteConnection:
    SqliteConnection(path.as_uri(), _SCRATCH_TIMEOUT).close()
    _make_private_if_new(path)
    pragmas = ("synchronous = OFF", "journal_mode = WAL", "secure_delete = ON")
    return _open(path.as_uri(), _SCRATCH_TIMEOUT, *pragmas, schema_script=served.SCHEMA)


def _make_private_if_new(path: Path) -> None:
    with suppress(OSError):  # Some file systems have no modes.
        if path.stat().st_size == 0:
            path.chmod(0o600)


def _is_writable(path: Path) -> bool:
    effective = os.access in os.supports_effective_ids
    return all(os.access(place, os.W_OK, effective_ids=effective) for place in (path, path.parent))
