"""What belongs to the whole store: its schema, and named values such as its embedder.

Migrations are numbered folders of SQL files. The last one applied is the format version.
"""

import re
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

from wellworn.base.values import Value
from wellworn.errors import StoreError
from wellworn.store.sqlite_connection import SqliteConnection
from wellworn.store.transaction import Connection

_MIGRATIONS = sorted((Path(__file__).parent / "migrations").glob("[0-9]*"))
FORMAT_VERSION = len(_MIGRATIONS)


def format_version(connection: Connection) -> int:
    return int(get_meta(connection, "format") or 0)


def refuse_if_newer(version: int, place: str) -> None:
    if version > FORMAT_VERSION:
        raise StoreError(
            f"{place} has format version {version}, and this Wellworn reads up to "
            f"{FORMAT_VERSION}. It was left untouched; upgrade Wellworn to open it."
        )


def migrate(connection: Connection, version: int, target: int = FORMAT_VERSION) -> None:
    """Brings a store at `version` (0 if new) to `target`, inside the caller's transaction."""
    steps = _MIGRATIONS[version:target]
    for path in (path for step in steps for path in sorted(step.glob("*.sql"))):
        script = _in_dialect(re.sub(r"--.*", "", path.read_text("utf-8")), connection.dialect)
        for statement in filter(str.strip, script.split(";")):
            connection.run(statement)
    if connection.dialect == "sqlite":
        _advise_planner(connection)
    put_meta(connection, "format", str(target))


def add_empty_stand_ins(connection: Connection) -> None:
    """For a read-only SQLite store of an older format: temporary tables for those that it lacks."""
    listing = "SELECT name FROM sqlite_master WHERE type = 'table' AND name NOT LIKE 'sqlite%'"
    with blank_store() as blank:
        for (table,) in set(blank.rows(listing)) - set(connection.rows(listing)):
            columns = ", ".join(row[1] for row in blank.rows(f"PRAGMA table_info({table})"))
            connection.run(f"CREATE TEMP TABLE {table} ({columns})")


def _advise_planner(connection: Connection) -> None:
    """Tells SQLite that `scope` alone narrows nothing, or it scans a scope to spare a lookup.

    The figures are fixed: a real ANALYZE would keep samples of text, which erasure cannot reach.
    """
    connection.run("ANALYZE sqlite_master")
    connection.run("DELETE FROM sqlite_stat1")
    indexes = connection.rows(
        """
        SELECT t.name, i.name, i."unique", i.partial, COUNT(*)
        FROM sqlite_master t, pragma_index_list(t.name) i, pragma_index_info(i.name) c
        WHERE t.type = 'table' GROUP BY i.name HAVING MAX(c.seqno = 0 AND c.name = 'scope')
        """
    )
    for table, index, is_unique, is_partial, width in indexes:
        size = 1_000 if is_partial else 1_000_000
        rows = [size, size, *range(10, 11 - width, -1)]
        stat = " ".join(map(str, [*rows[:-1], 1] if is_unique else rows))
        connection.run(
            "INSERT INTO sqlite_stat1 VALUES (:table, :index, :stat)",
            {"table": table, "index": index, "stat": stat},
        )
    connection.run("ANALYZE sqlite_master")  # Loads them.


def _in_dialect(script: str, dialect: str) -> str:
    if dialect == "sqlite":
        return script.replace("/*compact*/", "WITHOUT ROWID")
    return re.sub(r"\bTEXT\b", 'TEXT COLLATE "C"', script)  # Text then sorts as on SQLite.


@contextmanager
def blank_store() -> Iterator[Connection]:
    """The current schema with no rows, in memory, for reading its structure."""
    with closing(SqliteConnection(None, 0)) as connection:
        migrate(connection, 0)
        yield connection


@dataclass(frozen=True)
class EmbedderMark(Value):
    """Which embedder made the store's vectors. `name` is `None` in a keyword-only store."""

    name: str | None
    width: int = 0
    reindexing: bool = False


def get_meta(connection: Connection, name: str) -> str | None:
    rows = connection.rows("SELECT value FROM meta WHERE name = :name", {"name": name})
    return rows[0][0] if rows else None


def put_meta(connection: Connection, name: str, value: str) -> None:
    connection.run(
        """
        INSERT INTO meta (name, value) VALUES (:name, :value)
        ON CONFLICT (name) DO UPDATE SET value = excluded.value
        """,
        {"name": name, "value": value},
    )


def put_meta_if_absent(connection: Connection, name: str, value: str) -> str:
    """Returns the value that stands, which is another writer's if it was first."""
    connection.run(
        "INSERT INTO meta (name, value) VALUES (:name, :value) ON CONFLICT DO NOTHING",
        {"name": name, "value": value},
    )
    return get_meta(connection, name) or value


def delete_meta_if_unchanged(connection: Connection, name: str, value: str) -> None:
    connection.run(
        "DELETE FROM meta WHERE name = :name AND value = :value", {"name": name, "value": value}
    )


def embedder(connection: Connection) -> EmbedderMark | None:
    stored = get_meta(connection, "embedder")
    return EmbedderMark.from_json(stored) if stored else None
