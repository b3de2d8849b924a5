"""What belongs to the whole store: its format, its embedder, and whether a scrub is owed."""

from dataclasses import dataclass

from wellworn.base.values import Value
from wellworn.store.database import Connection


@dataclass(frozen=True)
class EmbedderMark(Value):
    """Which embedder made the store's vectors. `name` is `None` in a keyword-only store."""

    name: str | None
    width: int = 0
    reindexing: bool = False


def get(connection: Connection, name: str) -> str | None:
    rows = connection.rows("SELECT value FROM meta WHERE name = :name", {"name": name})
    return rows[0][0] if rows else None


def put(connection: Connection, name: str, value: str) -> None:
    connection.run(
        """
        INSERT INTO meta (name, value) VALUES (:name, :value)
        ON CONFLICT (name) DO UPDATE SET value = excluded.value
        """,
        {"name": name, "value": value},
    )


def put_if_absent(connection: Connection, name: str, value: str) -> str:
    """Returns the value that stands, which is another writer's if it was first."""
    connection.run(
        "INSERT INTO meta (name, value) VALUES (:name, :value) ON CONFLICT DO NOTHING",
        {"name": name, "value": value},
    )
    return get(connection, name) or value


def delete_if_unchanged(connection: Connection, name: str, value: str) -> None:
    connection.run(
        "DELETE FROM meta WHERE name = :name AND value = :value", {"name": name, "value": value}
    )


def embedder(connection: Connection) -> EmbedderMark | None:
    stored = get(connection, "embedder")
    return EmbedderMark.from_json(stored) if stored else None
