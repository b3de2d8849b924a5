"""One SQLite connection, speaking the store's SQL, with its errors translated."""

import re
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import lru_cache
from types import MappingProxyType
from typing import Literal

import msgspec

from wellworn.errors import StoreBusy, StoreError
from wellworn.store.database import Parameters, Row

_NONE: Parameters = MappingProxyType({})
_LIST = re.compile(r"\bIN :(\w+)")
_ADVICE = {
    sqlite3.SQLITE_FULL: "The disk is full. Free some space and repeat the call",
    sqlite3.SQLITE_READONLY: "It is read-only. Make the file and its folder writable",
    sqlite3.SQLITE_CANTOPEN: "Check that the path is a file, in a folder that you can write to",
    sqlite3.SQLITE_CORRUPT: "It is damaged. Run `wellworn doctor`, or restore a backup",
    sqlite3.SQLITE_NOTADB: "It is not a Wellworn store and was left untouched. Choose another path",
    sqlite3.SQLITE_IOERR: "Check that the disk has space and is healthy, then repeat the call",
}


class SqliteConnection:
    dialect: Literal["sqlite", "postgresql"] = "sqlite"

    def __init__(self, uri: str, timeout: float) -> None:
        self._raw = sqlite3.connect(
            uri,
            uri=True,
            timeout=timeout,
            isolation_level=None,
            check_same_thread=False,
            cached_statements=256,
        )

    def rows(self, sql: str, parameters: Parameters = _NONE) -> list[Row]:
        return self._execute(sql, parameters).fetchall()

    def run(self, sql: str, parameters: Parameters = _NONE) -> int:
        return self._execute(sql, parameters).rowcount

    def many(self, sql: str, rows: Iterable[Parameters]) -> None:
        self._raw.executemany(sql, rows)

    @contextmanager
    def transaction(self, begin: str) -> Iterator["SqliteConnection"]:
        if self._raw.in_transaction:  # An in-memory store has one connection for nested reads.
            yield self
            return
        try:
            self._raw.execute(begin)
            yield self
            self._raw.commit()
        finally:
            self._raw.rollback()

    def close(self) -> None:
        self._raw.close()

    def _execute(self, sql: str, parameters: Parameters) -> sqlite3.Cursor:
        sql, lists = _translated(sql)
        packed = {name: msgspec.json.encode(list(parameters[name])).decode() for name in lists}
        return self._raw.execute(sql, {**parameters, **packed})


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
