"""One PostgreSQL connection, speaking the store's SQL, with its errors translated."""

import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import lru_cache
from types import MappingProxyType
from typing import Any, Literal

import psycopg
from psycopg import errors
from psycopg.abc import Buffer
from psycopg.adapt import Loader

from wellworn.errors import StoreBusy, StoreError
from wellworn.store.database import Parameters, Row

_NONE: Parameters = MappingProxyType({})
_LIST = re.compile(r"\b(NOT )?IN :(\w+)")
_NAME = re.compile(r"(?<![:\w]):(\w+)")
_ADVICE: dict[type[Exception], str] = {
    errors.DiskFull: "The server's disk is full. Free some space and repeat the call",
    errors.ReadOnlySqlTransaction: "It is read-only. Connect to the primary server",
    errors.InsufficientPrivilege: "Grant this role the use of Wellworn's schema",
}


class NumberLoader(Loader):
    """SUM and AVG give decimals here, and plain numbers on SQLite."""

    def load(self, data: Buffer) -> int | float:
        text = bytes(data)
        return int(text) if text.lstrip(b"-").isdigit() else float(text)


class PostgresConnection:
    dialect: Literal["sqlite", "postgresql"] = "postgresql"

    def __init__(self, raw: psycopg.Connection[Any]) -> None:
        self._raw = raw

    def rows(self, sql: str, parameters: Parameters = _NONE) -> list[Row]:
        return self._execute(sql, parameters).fetchall()

    def run(self, sql: str, parameters: Parameters = _NONE) -> int:
        return self._execute(sql, parameters).rowcount

    def many(self, sql: str, rows: Iterable[Parameters]) -> None:
        listed = list(rows)
        if len(listed) == 1:  # A pipeline costs more than it saves.
            self.run(sql, listed[0])
            return
        with self._raw.cursor() as cursor:
            cursor.executemany(_translated(sql)[0], listed)

    def _execute(self, sql: str, parameters: Parameters) -> psycopg.Cursor[Any]:
        query, lists = _translated(sql)
        arrays = {name: list(parameters[name]) for name in lists}
        return self._raw.execute(query, {**parameters, **arrays})


@lru_cache(maxsize=1024)
def _translated(sql: str) -> tuple[bytes, list[str]]:
    def membership(match: re.Match[str]) -> str:
        return f"{'<> ALL' if match[1] else '= ANY'}(:{match[2]})"

    query = _NAME.sub(r"%(\1)s", _LIST.sub(membership, sql.replace("%", "%%")))
    return query.encode(), [name for _, name in _LIST.findall(sql)]


@contextmanager
def translated_errors(place: str) -> Iterator[None]:
    try:
        yield
    except psycopg.Error as error:
        # The first line only: the detail that follows can quote stored text.
        cause = str(error).strip().partition("\n")[0].rstrip(".")
        if advice := _ADVICE.get(type(error)):
            raise StoreError(f"{place}: {cause}. {advice}.") from error
        if isinstance(error, psycopg.OperationalError):
            raise StoreBusy(
                f"{place}: {cause}. Check that the server is up, and repeat the call. "
                "A write with a `key` is never stored twice."
            ) from error
        raise StoreError(f"{place}: {cause}. Run `wellworn doctor` to check it.") from error
