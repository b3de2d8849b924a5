"""Numbered migrations. The number of the last one applied is the store's format version."""

import re
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from wellworn.errors import StoreError
from wellworn.store import meta
from wellworn.store.database import Connection
from wellworn.store.sqlite_connection import SqliteConnection

_MIGRATIONS = sorted((Path(__file__).parent / "migrations").glob("[0-9]*.sql"))
FORMAT_VERSION = len(_MIGRATIONS)


def format_version(connection: Connection) -> int:
    return int(meta.get(connection, "format") or 0)


def refuse_if_newer(version: int, place: str) -> None:
    if version > FORMAT_VERSION:
        raise StoreError(
            f"{place} has format version {version}, and this Wellworn reads up to "
            f"{FORMAT_VERSION}. It was left untouched; upgrade Wellworn to open it."
        )


def migrate(connection: Connection, version: int) -> None:
    """Brings a store at `version` (0 if new) up to date, inside the caller's transaction."""
    for path in _MIGRATIONS[version:]:
        script = _in_dialect(re.sub(r"--.*", "", path.read_text("utf-8")), connection.dialect)
        for statement in filter(str.strip, script.split(";")):
            connection.run(statement)
    meta.put(connection, "format", str(FORMAT_VERSION))


def _in_dialect(script: str, dialect: str) -> str:
    if dialect == "sqlite":
        return script.replace("/*compact*/", "WITHOUT ROWID")
    return re.sub(r"\bTEXT\b", 'TEXT COLLATE "C"', script)  # Text then sorts as on SQLite.


@contextmanager
def blank_store() -> Iterator[Connection]:
    """The current schema with no rows, in memory, for reading its structure."""
    with closing(SqliteConnection("file::memory:", 0)) as connection:
        migrate(connection, 0)
        yield connection
