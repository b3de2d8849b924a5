"""The `-served` file. It is never synced, so a power cut can damage it, and it is then replaced."""

import logging
import sqlite3
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path
from typing import Literal, TypeVar

from wellworn.base import forks
from wellworn.errors import StoreError
from wellworn.store import served
from wellworn.store.database import Parameters, Row
from wellworn.store.sqlite_connection import (
    NO_PARAMETERS,
    SqliteConnection,
    is_writable,
    make_private_if_new,
    translated_errors,
)

T = TypeVar("T")

_TIMEOUT = 0.25
_PRAGMAS = ("synchronous = OFF", "journal_mode = WAL", "secure_delete = ON")
# Our statements are valid, so a plain error means a garbled schema or header.
_DAMAGE = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_ERROR)

_log = logging.getLogger("wellworn")


class ServedFile:
    """A connection on which each statement commits. `store=None` keeps the log in memory."""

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
        self._connection = connection.prepared(_PRAGMAS, served.SCHEMA)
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
