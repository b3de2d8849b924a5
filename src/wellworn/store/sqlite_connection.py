"""One SQLite connection, speaking the store's SQL, with its errors translated.

SQLite notes which locks a process holds on each file. A forked child inherits the notes but not the
locks, so even its new connections would take none. It therefore closes all the inherited ones.
"""

import os
import re
import sqlite3
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import lru_cache
from pathlib import Path
from types import MappingProxyType
from typing import Literal, Self, TypeVar
from weakref import WeakSet

import msgspec

from wellworn.base import forks
from wellworn.errors import StoreBusy, StoreError
from wellworn.store.transaction import Parameters, Row

T = TypeVar("T")

NO_PARAMETERS: Parameters = MappingProxyType({})
_LIST = re.compile(r"\bIN :(\w+)")
_ADVICE = {
    sqlite3.SQLITE_FULL: "The disk is full. Free some space and repeat the call",
    sqlite3.SQLITE_READONLY: "It is read-only. Make the file and its folder writable",
    sqlite3.SQLITE_CANTOPEN: "Check that the path is a file, in a folder that you can write to",
    sqlite3.SQLITE_CORRUPT: "It is damaged. Run `wellworn doctor`, or restore a backup",
    sqlite3.SQLITE_NOTADB: "It is not a Wellworn store and was left untouched. Choose another path",
    sqlite3.SQLITE_IOERR: "Check that the disk has space and is healthy, then repeat the call",
}

connecting = forks.Lock()
"""Held while a connection opens."""
_connections: "WeakSet[SqliteConnection]" = WeakSet()
_forked_mid_write: set[Path] = set()


class SqliteConnection:
    """`path=None` is a database in memory, of which a forked child gets its own copy."""

    dialect: Literal["sqlite", "postgresql"] = "sqlite"

    def __init__(self, path: Path | None, timeout: float, options: str = "") -> None:
        if path in _forked_mid_write:
            raise StoreError(
                f"This process was forked in the middle of a write to {path}, so it cannot lock "
                "that file. Fork outside Wellworn's calls, or use multiprocessing's 'spawn'."
            )
        self.path = path
        self._running = 0
        self._write: ExitStack | None = None
        self._has_written = False
        with forks.no_fork, connecting:
            self._raw: sqlite3.Connection | None = sqlite3.connect(
                f"{path.as_uri()}?{options}" if path else "file::memory:",
                uri=True,
                timeout=timeout,
                isolation_level=None,
                check_same_thread=False,
                cached_statements=256,
            )
            _connections.add(self)
            forks.in_child(self, SqliteConnection._disinherit)

    @property
    def is_open(self) -> bool:
        return self._raw is not None

    def prepared(self, pragmas: Iterable[str], statements: Iterable[str] = ()) -> Self:
        """Runs these first. If one fails, the connection is closed."""
        try:
            for statement in (*(f"PRAGMA {pragma}" for pragma in pragmas), *statements):
                self.rows(statement)
        except BaseException:
            self.close()
            raise
        return self

    def rows(self, sql: str, parameters: Parameters = NO_PARAMETERS) -> list[Row]:
        return self._call(lambda raw: raw.execute(*_bound(sql, parameters)).fetchall(), sql)

    def run(self, sql: str, parameters: Parameters = NO_PARAMETERS) -> int:
        return self._call(lambda raw: raw.execute(*_bound(sql, parameters)).rowcount, sql)

    def many(self, sql: str, rows: Iterable[Parameters]) -> None:
        self._call(lambda raw: raw.executemany(sql, rows).rowcount, sql)

    @contextmanager
    def transaction(self, begin: str) -> Iterator["SqliteConnection"]:
        # An in-memory store has one connection for nested reads.
        if self._raw and self._raw.in_transaction:
            yield self
            return
        with ExitStack() as held:
            try:
                self.run(begin)
                self._write = held if begin == "BEGIN IMMEDIATE" else None
                yield self
                self._call(sqlite3.Connection.commit)
            finally:
                self._write = None
                try:
                    if self._raw and self._raw.in_transaction:
                        self._call(sqlite3.Connection.rollback)
                finally:
                    self._has_written = False

    def close(self) -> None:
        with forks.no_fork:
            if self._raw:
                self._call(sqlite3.Connection.close)
                self._raw = None

    def _call(self, use: Callable[[sqlite3.Connection], T], sql: str = "") -> T:
        with forks.no_fork:
            if self._raw is None:
                raise StoreError("The store was closed, or the process forked, during this call.")
            if self._write and not self._has_written and not sql.lstrip().startswith("SELECT"):
                # A child that rolled this back would undo it in memory shared with the parent.
                self._write.enter_context(forks.no_fork)
                self._has_written = True
            self._running += 1
            try:
                return use(self._raw)
            finally:
                self._running -= 1

    def _disinherit(self) -> None:
        raw, is_unsafe = self._raw, self._running or (self.path and self._has_written)
        self._write, self._has_written = None, False
        if raw is None:
            return
        if is_unsafe:  # The fork came from within the write, or gave up waiting for it.
            self._raw = None
            forks.abandon(raw)
            _forked_mid_write.update([self.path] if self.path else [])
        elif self.path:
            self.close()
        else:
            raw.rollback()


def is_connected(path: Path) -> bool:
    with connecting:
        return any(connection.path == path and connection.is_open for connection in _connections)


def make_private_if_new(path: Path) -> None:
    with suppress(OSError):  # Some file systems have no modes.
        if path.stat().st_size == 0:
            path.chmod(0o600)


def is_writable(path: Path) -> bool:
    """Whether its folder can be written to, and the file too if there is one."""
    effective = os.access in os.supports_effective_ids
    places = (path, path.parent) if path.exists() else (path.parent,)
    return all(os.access(place, os.W_OK, effective_ids=effective) for place in places)


def _bound(sql: str, parameters: Parameters) -> tuple[str, Parameters]:
    sql, lists = _translated(sql)
    packed = {name: msgspec.json.encode(list(parameters[name])).decode() for name in lists}
    return sql, {**parameters, **packed}


@lru_cache(maxsize=1024)
def _translated(sql: str) -> tuple[str, list[str]]:
    return _LIST.sub(r"IN (SELECT value FROM json_each(:\1))", sql), _LIST.findall(sql)


@contextmanager
def translated_errors(place: str) -> Iterator[None]:
    try:
        yield
    except sqlite3.Error as error:
        code = getattr(error, "sqlite_errorcode", 0) & 0xFF
        if code in (sqlite3.SQLITE_BUSY, sqlite3.SQLITE_LOCKED):
            raise busy(place) from error
        advice = _ADVICE.get(code, "Run `wellworn doctor` to check it")
        raise StoreError(f"{place}: {error}. {advice}.") from error


def busy(place: str) -> StoreBusy:
    return StoreBusy(f"{place} is locked by another writer. Repeat the call when it has finished.")
