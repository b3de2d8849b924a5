"""Which file each imported note came from."""

from collections.abc import Iterable
from typing import NamedTuple

from wellworn.store.transaction import Transaction


class Origin(NamedTuple):
    record: str
    path: tuple[str, ...]
    """A hash for each folder above the file, outermost first, then one for the file."""
    depth: int
    """How many parts of the path the import named. It found the rest by itself."""
    is_retired: bool = False
    """By an import, which may therefore restore it."""


def every(tx: Transaction) -> list[Origin]:
    rows = tx.rows(
        "SELECT record, file, folders, depth, is_retired FROM origins WHERE scope = :scope"
    )
    return [
        Origin(id_, (*folders.split(), file), depth, bool(is_retired))
        for id_, file, folders, depth, is_retired in rows
    ]


def put(tx: Transaction, origins: Iterable[Origin]) -> None:
    """Passes over a record that has been erased meanwhile."""
    tx.many(
        """
        INSERT INTO origins (scope, record, file, folders, depth, is_retired)
        SELECT scope, id, :file, :folders, :depth, :is_retired FROM records
        WHERE scope = :scope AND id = :id
        ON CONFLICT (scope, record, file)
        DO UPDATE SET depth = excluded.depth, is_retired = excluded.is_retired
        """,
        (
            {
                "id": origin.record,
                "file": origin.path[-1],
                "folders": " ".join(origin.path[:-1]),
                "depth": origin.depth,
                "is_retired": int(origin.is_retired),
            }
            for origin in origins
        ),
    )


def delete(tx: Transaction, origins: Iterable[Origin]) -> None:
    tx.many(
        "DELETE FROM origins WHERE scope = :scope AND record = :id AND file = :file",
        ({"id": origin.record, "file": origin.path[-1]} for origin in origins),
    )
