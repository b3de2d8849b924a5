"""Which record replaced which."""

from collections.abc import Collection, Iterable
from typing import Literal, NamedTuple

from wellworn.store.transaction import Transaction

_SELECT = "SELECT record, origin, successor, since FROM replacements WHERE scope = :scope"


class Link(NamedTuple):
    record: str
    origin: Literal["read", "given", "undone"]
    successor: str
    since: int
    """In microseconds."""


def of(tx: Transaction, ids: Collection[str]) -> list[Link]:
    return [Link(*row) for row in tx.rows(f"{_SELECT} AND record IN :ids", ids=ids)]


def to(tx: Transaction, successors: Collection[str]) -> list[Link]:
    return [Link(*row) for row in tx.rows(f"{_SELECT} AND successor IN :ids", ids=successors)]


def add(tx: Transaction, links: Iterable[Link]) -> None:
    tx.many(
        """
        INSERT INTO replacements (scope, record, origin, successor, since)
        VALUES (:scope, :record, :origin, :successor, :since)
        ON CONFLICT (scope, record, origin, successor) DO UPDATE SET since = excluded.since
        """,
        (link._asdict() for link in links),
    )


def delete(tx: Transaction, links: Iterable[Link]) -> None:
    tx.many(
        """
        DELETE FROM replacements
        WHERE scope = :scope AND record = :record AND origin = :origin AND successor = :successor
        """,
        (link._asdict() for link in links),
    )


def marks(tx: Transaction, ids: Collection[str]) -> dict[str, tuple[str, int]]:
    """For each of these records that is outdated: what first superseded it, and when.

    That is a fact's timeline, or a replacement that is in service, unless the user undid it.
    """
    rows = tx.rows(
        """
        SELECT record, 'timeline', fact, since FROM outdated WHERE scope = :scope AND record IN :ids
        UNION ALL
        SELECT l.record, l.origin, l.successor, l.since FROM replacements l
        WHERE l.scope = :scope AND l.record IN :ids AND (l.origin = 'undone' OR EXISTS (
            SELECT 1 FROM records r WHERE r.scope = :scope AND r.id = l.successor
            AND r.status IN ('active', 'outdated', 'archived')
        ))
        """,
        ids=ids,
    )
    links = sorted(map(Link._make, rows), key=lambda link: (link.since, link.successor))
    undone = {link.record: link.since for link in links if link.origin == "undone"}
    return {
        record: (successor, since)
        for record, origin, successor, since in reversed(links)
        if origin == "given" or record not in undone or since > undone[record]
    }


def latest_time(tx: Transaction) -> int:
    """Of any record in the scope."""
    return tx.value("SELECT MAX(at) FROM records WHERE scope = :scope") or 0
