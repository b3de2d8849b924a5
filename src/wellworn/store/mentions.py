"""Which records mention which entities, and every stored text in which a name can stand."""

from collections.abc import Collection, Iterable, Iterator
from typing import Any, NamedTuple

import msgspec

from wellworn.store.transaction import Transaction

_PAGE = 2_000
_TEXTS = ("text", "speaker", "role", "session", "key", "domain", "agent")


class Mention(NamedTuple):
    record: str
    entity: str
    name: str
    passing: int
    """0 in a fact, 1 in any other record."""


class MentionCount(NamedTuple):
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


def promoted(tx: Transaction, entity: str, until: int, searched: int) -> list[str]:
    """Of the first `searched` records that mention the entity, those promoted by that time."""
    return tx.column(
        """
        SELECT m.record FROM (
            SELECT record FROM mentions WHERE scope = :scope AND entity = :entity AND passing = 1
            ORDER BY record LIMIT :searched
        ) m CROSS JOIN traces t
        WHERE t.scope = :scope AND t.record = m.record AND t.promoted <= :until
        """,
        entity=entity,
        until=until,
        searched=searched,
    )


def tallies(tx: Transaction, entities: Collection[str] | None = None) -> list[MentionCount]:
    rows = tx.rows(
        f"""
        SELECT entity, MIN(name), COUNT(*), CAST(SUM(passing) AS BIGINT) FROM mentions
        WHERE scope = :scope {"" if entities is None else "AND entity IN :entities"}
        GROUP BY entity
        """,
        entities=entities,
    )
    return [
        MentionCount(entity, name, count - passing, passing)
        for entity, name, count, passing in rows
    ]


def known_names(tx: Transaction) -> list[str]:
    """Of the speakers, the entities that facts are about, and their aliases."""
    return tx.column(
        """
        SELECT speaker FROM records WHERE scope = :scope AND speaker IS NOT NULL
        UNION SELECT entity FROM assertions WHERE scope = :scope
        UNION SELECT alias FROM assertions WHERE scope = :scope AND alias IS NOT NULL
        UNION SELECT means FROM assertions WHERE scope = :scope AND means IS NOT NULL
        """
    )


def indexed_names(tx: Transaction) -> list[tuple[str, str]]:
    """For records that retention has shortened: each id, with a name that it is indexed under."""
    return tx.rows(
        """
        SELECT r.id, m.name FROM records r CROSS JOIN mentions m
        WHERE r.scope = :scope AND r.fidelity > 0 AND m.scope = r.scope AND m.record = r.id
        UNION ALL SELECT r.id, e.domain || ' / ' || e.capability
        FROM records r CROSS JOIN experiences e
        WHERE r.scope = :scope AND r.fidelity > 0 AND e.scope = r.scope AND e.seq = r.seq
        """
    )


def versions(tx: Transaction, *, facts: bool) -> Iterator[tuple[str, dict[str, Any]]]:
    """Each version of each fact, or of each other record: its id, and the fields with text."""
    after = 0
    while rows := tx.rows(
        f"""
        SELECT seq, id, version, metadata, data, {", ".join(_TEXTS)} FROM records
        WHERE scope = :scope AND seq > :after AND kind {"=" if facts else "<>"} 'fact'
        ORDER BY seq LIMIT :size
        """,
        after=after,
        size=_PAGE,
    ):
        for _, id_, version, metadata, data, *texts in rows:
            fields = msgspec.json.decode(data) if data else {}
            fields.update(pair for pair in zip(_TEXTS, texts, strict=True) if pair[1])
            if metadata:
                fields["metadata"] = msgspec.json.decode(metadata)
            yield id_, fields
            if version > 1:
                yield from ((id_, msgspec.json.decode(body)) for body in _bodies(tx, id_))
        after = rows[-1][0]


def job_errors(tx: Transaction) -> list[str]:
    """A model's failure can quote what it was sent."""
    return tx.column("SELECT DISTINCT error FROM jobs WHERE scope = :scope AND error IS NOT NULL")


def replace_job_error(tx: Transaction, old: str, new: str) -> None:
    tx.run("UPDATE jobs SET error = :new WHERE scope = :scope AND error = :old", old=old, new=new)


def _bodies(tx: Transaction, record: str) -> list[str]:
    return tx.column("SELECT body FROM versions WHERE scope = :scope AND record = :id", id=record)
