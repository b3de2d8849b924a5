"""The embedded store: one SQLite file in WAL mode, and a second for the log of what was served."""

import logging
import sqlite3
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, closing, contextmanager, nullcontext, suppress
from pathlib import Path
from typing import Literal, TypeVar

from wellworn.base import forks
from wellworn.errors import StoreBusy, StoreError
from wellworn.store import outcomes, schema, sqlite_scrub
from wellworn.store.sqlite_connection import (
    NO_PARAMETERS,
    SqliteConnection,
    busy,
    is_writable,
    make_private_if_new,
    translated_errors,
)
from wellworn.store.transaction import Connection, Parameters, Row

_APPLICATION_ID = 0x57_57_52_4E  # "WWRN"
_IDLE_CONNECTIONS = 4
_SCRUB_SECONDS = 5.0
_PRAGMAS = (
    "synchronous = FULL",
    "foreign_keys = ON",
    "secure_delete = ON",
    "temp_store = MEMORY",
    "cache_size = -8192",  # KiB
    "journal_size_limit = 16777216",
)

T = TypeVar("T")

_TIMEOUT = 0.25
_SERVED_PRAGMAS = ("synchronous = OFF", "journal_mode = WAL", "secure_delete = ON")
# Our statements are valid, so a plain error means a garbled schema or header.
_DAMAGE = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_ERROR)

_log = logging.getLogger("wellworn")


class _Pool:
    """Lends each connection to one thread at a time."""

    def __init__(self, connect: Callable[[], SqliteConnection], place: str) -> None:
        self._connect, self._place = connect, place
        self._idle: list[SqliteConnection] = []
        self._lock = forks.Lock()
        self._closed = False
        forks.in_child(self, lambda pool: pool._idle.clear())

    @contextmanager
    def lend(self) -> Iterator[SqliteConnection]:
        if self._closed:
            raise _closed(self._place)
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
        self.close_idle()

    def close_idle(self) -> None:
        with self._lock:
            while self._idle:
                self._idle.pop().close()

    def _take_back(self, connection: SqliteConnection) -> None:
        with self._lock:
            if connection.is_open and not self._closed and len(self._idle) < _IDLE_CONNECTIONS:
                self._idle.append(connection)
                return
        connection.close()


class SqliteDatabase:
    """`path=None` keeps everything in memory, on one connection that threads take in turn."""

    def __init__(self, path: Path | None, timeout: float) -> None:
        self._path, self._timeout = path, timeout
        self._place = f"The store {path}" if path else "The in-memory store"
        self._write_lock = forks.Lock()
        self._options = self._locate(path) if path else ""
        self._main = _Pool(self._connect, self._place)
        self._only = None if path else self._connect()
        self.served = ServedFile(path, self._place)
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

    def scratch(self) -> AbstractContextManager[Connection]:
        return nullcontext(self.served)

    def scrub(self, *, wait: bool) -> bool:
        if self._path is None:
            return True
        patience = min(_SCRUB_SECONDS, self._timeout) if wait else 0
        try:
            with translated_errors(self._place), closing(self._connect()) as connection:
                return sqlite_scrub.Scrubber(self._path, connection, self._turn).run(patience)
        except OSError as error:
            raise StoreError(f"{self._place} cannot be scrubbed: {error}.") from error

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

    def close_files(self) -> None:
        if self._path:
            self.served.close_file()
            self._main.close_idle()
            sqlite_scrub.close_files(self._path)

    def close(self) -> None:
        self.served.close()
        with self._write_lock:
            self._main.close()
            if self._only:
                self._only.close()
        if self._path:
            sqlite_scrub.close_files(self._path)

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
        with self._write_lock, translated_errors(self._place):
            if not (self._only and self._only.is_open):
                raise _closed(self._place)
            yield self._only

    def _connect(self) -> SqliteConnection:
        connection = SqliteConnection(self._path, self._timeout, self._options).prepared(_PRAGMAS)
        if "mode=ro" in self._options:
            schema.add_empty_stand_ins(connection)
        return connection

    def _locate(self, path: Path) -> str:
        """Makes the folder, and returns the URI options that the file must be opened with."""
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            is_frozen = path.is_file() and not is_writable(path)
        except OSError as error:
            raise StoreError(f"{self._place} cannot be opened: {error}. Check the path.") from error
        has_log = Path(f"{path}-wal").exists()
        if has_log and path.exists():
            # Closing a writable connection would fold a foreign file's log into it.
            with (
                translated_errors(self._place),
                closing(SqliteConnection(path, self._timeout, "mode=ro")) as connection,
                connection.transaction("BEGIN"),
            ):
                self._version(connection)
        if is_frozen:
            return "mode=ro" + ("" if has_log else "&immutable=1")
        return ""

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
            version = self._version(connection)
        # A read-only store cannot be migrated, so it is read in the format that it has.
        if version == schema.FORMAT_VERSION or (version and "mode=ro" in self._options):
            return
        if self._path:
            self._enter_wal_mode(self._path)
        with self.write() as connection:
            version = self._version(connection)  # Another process may have been first.
            connection.run(f"PRAGMA application_id = {_APPLICATION_ID}")
            schema.migrate(connection, version)

    def _enter_wal_mode(self, path: Path) -> None:
        make_private_if_new(path)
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


def _closed(place: str) -> StoreError:
    return StoreError(f"{place} is closed. Open a new Memory.")


class ServedFile:
    """The `-served` file, on which each statement commits. `store=None` keeps it in memory.

    It is never synced, so a power cut can damage it, and it is then replaced.
    """

    dialect: Literal["sqlite", "postgresql"] = "sqlite"

    def __init__(self, store: Path | None, place: str) -> None:
        self._path = Path(f"{store}-served") if store and is_writable(store) else None
        self._place = f"The file {self._path}" if self._path else place
        self._lock = forks.Lock()
        self._connection: SqliteConnection | None = None
        self._inode: int | None = None
        self._closed = False
        self._was_replaced = False

    def rows(self, sql: str, parameters: Parameters = NO_PARAMETERS) -> list[Row]:
        return self._mending(lambda connection: connection.rows(sql, parameters))

    def run(self, sql: str, parameters: Parameters = NO_PARAMETERS) -> int:
        return self._mending(lambda connection: connection.run(sql, parameters))

    def many(self, sql: str, rows: Iterable[Parameters]) -> None:
        listed = list(rows)
        self._mending(lambda connection: connection.many(sql, listed))

    def mend(self) -> bool:
        """Checks every page. True if damage was found, here or earlier, and the file replaced."""
        with self._lock:
            if self.rows("PRAGMA integrity_check(1)") != [("ok",)]:
                self._replace()
            return self._was_replaced

    def close_file(self) -> None:
        with self._lock:
            self._disconnect()

    def close(self) -> None:
        with self._lock:
            self._closed = True
            self._disconnect()

    def _mending(self, use: Callable[[SqliteConnection], T]) -> T:
        with self._lock, translated_errors(self._place):
            if self._closed:
                raise StoreError(f"{self._place} is closed. Open a new Memory.")
            try:
                return use(self._connected())
            except (sqlite3.DatabaseError, UnicodeDecodeError) as error:
                if not self._is_damage(error):
                    raise
            self._replace()
            return use(self._connected())

    def _is_damage(self, error: Exception) -> bool:
        code = getattr(error, "sqlite_errorcode", sqlite3.SQLITE_CORRUPT)  # Bad UTF-8 has none.
        if self._path is None:
            return False
        # One byte of the header can mark the file as read-only.
        is_marked = code == sqlite3.SQLITE_READONLY and is_writable(self._path)
        return is_marked or code & 0xFF in _DAMAGE

    def _connected(self) -> SqliteConnection:
        """Another process may have replaced the file, and a fork closes the connection."""
        if self._connection and self._connection.is_open and self._inode == self._current_inode():
            return self._connection
        self._disconnect()
        connection = SqliteConnection(self._path, _TIMEOUT)
        self._inode = self._current_inode()
        if self._path:
            make_private_if_new(self._path)
        self._connection = connection.prepared(_SERVED_PRAGMAS, outcomes.SERVED_SCHEMA)
        return connection

    def _replace(self) -> None:
        self._disconnect()
        if self._inode == self._current_inode():  # Or another process was first.
            try:
                for ending in ("-wal", "-shm", ""):
                    Path(f"{self._path}{ending}").unlink(missing_ok=True)
            except OSError as error:
                raise StoreError(f"{self._place} is damaged: {error}. Delete it.") from error
        self._was_replaced = True
        _log.warning("%s was damaged, and has been replaced by an empty one.", self._place)

    def _disconnect(self) -> None:
        connection, self._connection = self._connection, None
        if connection:
            connection.close()

    def _current_inode(self) -> int | None:
        with suppress(OSError):
            return self._path.stat().st_ino if self._path else None
        return None
