"""Which records mention which entities."""

from collections.abc import Collection, Iterable, Iterator
from typing import NamedTuple

from wellworn.store.transaction import Transaction

_PAGE = 2_000


class Mention(NamedTuple):
    record: str
    entity: str
    name: str
    passing: int
    """0 in a fact, 1 in any other record."""


class Tally(NamedTuple):
    entity: str
    name: str
    facts: int
    passing: int


def replace(tx: Transaction, ids: Collection[str], mentions: Iterable[Mention]) -> None:
    tx.run("DELETE FROM mentions WHERE scope = :scope AND record IN :ids", ids=ids)
    tx.many(
        """
        INSERT INTO mentions (scope, record, entity, name, passing)
        VALUES (:scope, :record, :entity, :name, :passing)
        """,
        (mention._asdict() for mention in mentions),
    )


def in_records(tx: Transaction, ids: Collection[str]) -> list[tuple[str, str]]:
    """Pairs of a record and an entity."""
    return tx.rows(
        "SELECT record, entity FROM mentions WHERE scope = :scope AND record IN :ids", ids=ids
    )


def of_entity(tx: Transaction, entity: str, count: int) -> list[tuple[str, int]]:
    """Some records that mention the entity, facts first, each with its `passing`."""
    return tx.rows(
        """
        SELECT record, passing FROM mentions WHERE scope = :scope AND entity = :entity
        ORDER BY passing, record LIMIT :count
        """,
        entity=entity,
        count=count,
    )


def tallies(tx: Transaction, entities: Collection[str] | None = None) -> list[Tally]:
    rows = tx.rows(
        f"""
        SELECT entity, MIN(name), COUNT(*), CAST(SUM(passing) AS BIGINT) FROM mentions
        WHERE scope = :scope {"" if entities is None else "AND entity IN :entities"}
        GROUP BY entity
        """,
        entities=entities,
    )
    return [Tally(entity, name, count - passing, passing) for entity, name, count, passing in rows]


def contents(tx: Transaction) -> Iterator[tuple[str, list[str], str, list[str]]]:
    """Each record but the facts: its id, texts, metadata, and other JSON with old versions."""
    after = 0
    while rows := tx.rows(
        """
        SELECT seq, id, text, speaker, metadata, data, version FROM records
        WHERE scope = :scope AND seq > :after AND kind <> 'fact' ORDER BY seq LIMIT :size
        """,
        after=after,
        size=_PAGE,
    ):
        for _, id_, text, speaker, metadata, data, version in rows:
            earlier = _bodies(tx, id_) if version > 1 else []
            yield id_, [text, speaker or ""], metadata or "{}", [data or "{}", *earlier]
        after = rows[-1][0]


def _bodies(tx: Transaction, record: str) -> list[str]:
    return tx.column("SELECT body FROM versions WHERE scope = :scope AND record = :id", id=record)
