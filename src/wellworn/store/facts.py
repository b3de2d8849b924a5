"""Assertions, the look-ups behind the profile, and the checkpoints of long timelines."""

from collections.abc import Collection, Iterable, Mapping
from datetime import datetime
from typing import Any, NamedTuple

import msgspec

from wellworn.base.times import from_micros, to_micros
from wellworn.records import Record
from wellworn.store import records
from wellworn.store.transaction import Transaction

_REACH = 500  # How many records may lie between a turn and the next.
_GENERAL = """
    pinned = 0 AND domain IS NULL AND agent IS NULL AND id NOT LIKE 'lsn%'
    AND data NOT LIKE '%"type":"rule"%' AND data NOT LIKE '%"type":"instruction"%'
    AND data NOT LIKE '%"type":"event"%"model_quote":%'
"""


class AssertionRow(NamedTuple):
    id: str
    record: str
    entity: str
    topic: str
    turn: int
    source: str | None
    session: str | None
    key: str | None
    alias: str | None
    means: str | None
    body: str


class SimilarFact(NamedTuple):
    """A current fact that a new statement may repeat."""

    id: str
    text: str
    vector: bytes | None


_COLUMNS = ", ".join(AssertionRow._fields)
_VALUES = ", ".join(f":{name}" for name in AssertionRow._fields)


def _select(tx: Transaction, condition: str, **parameters: Any) -> list[AssertionRow]:
    sql = f"SELECT {_COLUMNS} FROM assertions WHERE scope = :scope AND {condition}"
    rows = (AssertionRow(*row) for row in tx.rows(sql, **parameters))
    return sorted(rows, key=lambda row: (row.turn, row.id))


def of_facts(tx: Transaction, ids: Collection[str]) -> list[AssertionRow]:
    return _select(tx, "record IN :ids", ids=ids)


def by_id(tx: Transaction, ids: Collection[str]) -> list[AssertionRow]:
    return _select(tx, "id IN :ids", ids=ids) if ids else []


def last_of_fact(tx: Transaction, fact: str) -> AssertionRow:
    return _select(tx, "record = :fact ORDER BY turn DESC LIMIT 1", fact=fact)[0]


def from_sources(tx: Transaction, ids: Collection[str]) -> list[AssertionRow]:
    return _select(tx, "source IN :ids", ids=ids)


def borrowers(tx: Transaction, ids: Collection[str]) -> list[AssertionRow]:
    """Those that borrow words from any record, in the facts that derive from these records."""
    condition = """
        record IN (SELECT record FROM derivations WHERE scope = :scope AND source IN :ids)
        AND body LIKE :borrows
    """
    return _select(tx, condition, ids=ids, borrows='%"borrows":["%')


def about(tx: Transaction, entities: Collection[str]) -> list[AssertionRow]:
    return _select(tx, "entity IN :entities", entities=entities)


def latest_about(tx: Transaction, entities: Collection[str], count: int) -> list[AssertionRow]:
    condition = "entity IN :entities ORDER BY turn DESC LIMIT :count"
    return _select(tx, condition, entities=entities, count=count)


def with_key(tx: Transaction, key: str) -> list[AssertionRow]:
    return _select(tx, "key = :key", key=key)


def last_with_key(tx: Transaction, key: str) -> AssertionRow | None:
    return next(iter(_select(tx, "key = :key ORDER BY turn DESC LIMIT 1", key=key)), None)


def without_source(tx: Transaction) -> list[AssertionRow]:
    """What callers stated themselves."""
    return _select(tx, "source IS NULL")


def stated_in(tx: Transaction, session: str) -> list[AssertionRow]:
    return _select(tx, "source IS NULL AND session = :session", session=session)


def with_source(tx: Transaction) -> list[AssertionRow]:
    return _select(tx, "source IS NOT NULL")


def filing(tx: Transaction, fact: str) -> tuple[str, str]:
    """The entity, by one of its names, and the topic that a fact answers to."""
    (found,) = tx.rows(
        "SELECT entity, topic FROM assertions WHERE scope = :scope AND record = :fact LIMIT 1",
        fact=fact,
    )
    return found


def topic_of_fact(tx: Transaction, fact: str) -> str | None:
    """Nothing if the fact is gone."""
    query = "SELECT topic FROM assertions WHERE scope = :scope AND record = :fact LIMIT 1"
    topic: str | None = tx.value(query, fact=fact)
    return topic


def fact_with_key(tx: Transaction, key: str) -> str | None:
    return next(
        (row.record for row in _select(tx, "key = :key ORDER BY turn LIMIT 1", key=key)), None
    )


def fact_with_assertion(tx: Transaction, assertion_id: str) -> str | None:
    return next((row.record for row in _select(tx, "id = :id", id=assertion_id)), None)


def fact_on(tx: Transaction, entities: Collection[str], topic: str) -> str | None:
    found: str | None = tx.value(
        """
        SELECT record FROM assertions
        WHERE scope = :scope AND entity IN :entities AND topic = :topic LIMIT 1
        """,
        entities=entities,
        topic=topic,
    )
    return found


def candidates(
    tx: Transaction, entities: Collection[str], domain: str | None, count: int
) -> list[SimilarFact]:
    """The facts that were last asserted about these entities."""
    ids = tx.column(
        """
        SELECT record FROM assertions WHERE scope = :scope AND entity IN :entities
        ORDER BY turn DESC LIMIT :count
        """,
        entities=entities,
        count=count,
    )
    rows = tx.rows(
        """
        SELECT r.id, r.text, r.domain, r.key, (
            SELECT vector FROM passages p
            WHERE p.scope = r.scope AND p.seq = r.seq AND p.version = r.version AND p.start = 0
        ) FROM records r WHERE r.scope = :scope AND r.id IN :ids
        """,
        ids=set(ids),
    )
    return [SimilarFact(row[0], row[1], row[4]) for row in rows if row[2:4] == (domain, None)]


def meanings(tx: Transaction, aliases: Collection[str]) -> list[tuple[str, str]]:
    return tx.rows(
        "SELECT DISTINCT alias, means FROM assertions WHERE scope = :scope AND alias IN :aliases",
        aliases=aliases,
    )


def aliases_of(tx: Transaction, names: Collection[str]) -> list[str]:
    return tx.column(
        "SELECT alias FROM assertions WHERE scope = :scope AND means IN :names", names=names
    )


def introductions(tx: Transaction, name: str) -> list[str]:
    """The aliases of one name, in the order in which they were first given."""
    return tx.column(
        """
        SELECT alias FROM assertions WHERE scope = :scope AND means = :name
        GROUP BY alias ORDER BY MIN(turn), alias
        """,
        name=name,
    )


def insert(tx: Transaction, row: AssertionRow) -> None:
    tx.run(
        f"INSERT INTO assertions (scope, {_COLUMNS}) VALUES (:scope, {_VALUES})", **row._asdict()
    )


def delete(tx: Transaction, ids: Collection[str]) -> None:
    tx.run("DELETE FROM assertions WHERE scope = :scope AND id IN :ids", ids=ids)


def move(tx: Transaction, ids: Collection[str], fact: str) -> None:
    tx.run(
        "UPDATE assertions SET record = :fact WHERE scope = :scope AND id IN :ids",
        ids=ids,
        fact=fact,
    )


def refile(tx: Transaction, fact: str, topic: str, entity: str | None = None) -> None:
    """Changes what a fact answers to. Without an `entity`, each assertion keeps its own."""
    tx.run(
        """
        UPDATE assertions SET topic = :topic, entity = COALESCE(:entity, entity)
        WHERE scope = :scope AND record = :fact
        """,
        fact=fact,
        topic=topic,
        entity=entity,
    )


def outdated_by(
    tx: Transaction, fact: str, among: Collection[str] | None = None
) -> dict[str, datetime]:
    query = "SELECT record, fact, since FROM outdated WHERE scope = :scope"
    if among is None:
        rows = tx.rows(f"{query} AND fact = :fact", fact=fact)
    else:  # Given the fact too, a planner may go through all of its messages.
        rows = tx.rows(f"{query} AND record IN :ids", ids=among)
    return {message: from_micros(since) for message, by, since in rows if by == fact}


def outdated_by_facts(tx: Transaction, ids: Collection[str]) -> set[str]:
    """Those of these messages that state an earlier version of some fact."""
    query = "SELECT record FROM outdated WHERE scope = :scope AND record IN :ids"
    return set(tx.column(query, ids=ids))


def change_outdated_by(
    tx: Transaction, fact: str, before: Mapping[str, datetime], after: Mapping[str, datetime]
) -> None:
    tx.many(
        "DELETE FROM outdated WHERE scope = :scope AND record = :id AND fact = :fact",
        ({"id": id_, "fact": fact} for id_, _ in before.items() - after.items()),
    )
    tx.many(
        "INSERT INTO outdated (scope, record, fact, since) VALUES (:scope, :id, :fact, :since)",
        (
            {"id": id_, "fact": fact, "since": to_micros(at)}
            for id_, at in after.items() - before.items()
        ),
    )


def last_evidence(tx: Transaction) -> set[str]:
    """The newest source of each current fact, without which it could lapse or revert."""
    lists = tx.column(
        "SELECT sources FROM records WHERE scope = :scope AND kind = 'fact' AND sources IS NOT NULL"
    )
    return {msgspec.json.decode(sources)[-1] for sources in lists}


def skills_served_with(tx: Transaction, fact: str) -> tuple[str, ...]:
    """The skills that were shown beside the fact, to a task with an outcome."""
    skills = tx.column(
        """
        SELECT DISTINCT other.record FROM credits own
        JOIN credits other ON other.scope = own.scope AND other.trial = own.trial
        JOIN records r ON r.scope = other.scope AND r.id = other.record
        WHERE own.scope = :scope AND own.record = :fact AND other.withheld = 0 AND r.kind = 'skill'
        """,
        fact=fact,
    )
    return tuple(sorted(skills))


# The profile, and the signs of change that keep a fact out of it


class Moment(NamedTuple):
    """Orders messages, also those of one instant."""

    micros: int
    seq: int


class Saying(NamedTuple):
    moment: Moment
    speaker: str | None
    role: str | None
    length: int


def add_signs(tx: Transaction, signs: Iterable[tuple[str, int]]) -> None:
    """Takes pairs of a message's id and a sign."""
    tx.many(
        """
        INSERT INTO signs (scope, record, sign, at)
        SELECT scope, id, :sign, at FROM records WHERE scope = :scope AND id = :id
        ON CONFLICT DO NOTHING
        """,
        ({"id": id_, "sign": sign} for id_, sign in signs),
    )


def delete_signs(tx: Transaction, ids: Collection[str]) -> None:
    tx.run("DELETE FROM signs WHERE scope = :scope AND record IN :ids", ids=ids)


def latest_signs(tx: Transaction, signs: Collection[int]) -> dict[int, Moment]:
    rows = tx.rows(
        """
        SELECT s.sign, s.at, r.seq FROM (
            SELECT sign, MAX(at) AS at FROM signs WHERE scope = :scope AND sign IN :signs
            GROUP BY sign
        ) AS last CROSS JOIN signs s CROSS JOIN records r
        WHERE s.scope = :scope AND s.sign = last.sign AND s.at = last.at
        AND r.scope = :scope AND r.id = s.record
        """,
        signs=signs,
    )
    return {sign: Moment(at, seq) for sign, at, seq in sorted(rows)}


def signs_of(tx: Transaction, ids: Collection[str]) -> set[tuple[str, int]]:
    query = "SELECT record, sign FROM signs WHERE scope = :scope AND record IN :ids"
    return set(tx.rows(query, ids=ids))


def said(tx: Transaction, ids: Collection[str]) -> dict[str, Saying]:
    """When each of these records was said, by whom and at what length."""
    query = """
        SELECT id, at, seq, speaker, role, LENGTH(text) FROM records
        WHERE scope = :scope AND id IN :ids
    """
    return {id_: Saying(Moment(at, seq), *rest) for id_, at, seq, *rest in tx.rows(query, ids=ids)}


def turns_before(tx: Transaction, id_: str, count: int) -> list[Record]:
    """The records that arrived just before this one, the nearest first."""
    seq = records.seqs(tx, [id_])[id_]
    condition = "seq < :seq AND kind || '' = 'message' ORDER BY seq DESC LIMIT :count"
    return list(records.select(tx, condition, seq=seq, count=count).values())


def turns_beside(tx: Transaction, seq: int, session: str | None, count: int) -> dict[int, Record]:
    """By `seq`, people's and the assistant's turns on each side of one, `count` at most."""
    same = "session IS NULL" if session is None else "session = :session"
    found: dict[int, Record] = {}
    for side, order in (("<", "DESC"), (">", "ASC")):
        condition = f"""
            {same} AND seq {side} :seq AND seq BETWEEN :seq - :reach AND :seq + :reach
            AND role IN ('user', 'participant', 'assistant')
            AND status || '' IN ('active', 'outdated')
            ORDER BY seq {order} LIMIT :count
        """
        found |= records.select(tx, condition, seq=seq, session=session, count=count, reach=_REACH)
    return found


def short_turns(tx: Transaction, turns: int, longest: int) -> list[tuple[Moment, str]]:
    """The users' turns among the latest messages, the latest first, without the long ones."""
    rows = tx.rows(
        """
        SELECT at, seq, text FROM (
            SELECT at, seq, role, status, text FROM records
            WHERE scope = :scope AND kind = 'message' ORDER BY at DESC, seq DESC LIMIT :turns
        ) AS recent
        WHERE role = 'user' AND status IN ('active', 'outdated') AND LENGTH(text) <= :longest
        """,
        turns=turns,
        longest=longest,
    )
    return sorted(((Moment(at, seq), text) for at, seq, text in rows), reverse=True)


def recent_voices(tx: Transaction, turns: int) -> list[tuple[str | None, str, str | None]]:
    """Each distinct session, role and speaker of the latest messages."""
    return tx.rows(
        """
        SELECT DISTINCT session, role, speaker FROM (
            SELECT session, role, speaker FROM records WHERE scope = :scope AND kind = 'message'
            ORDER BY at DESC, seq DESC LIMIT :turns
        ) AS recent
        """,
        turns=turns,
    )


def facts_about(tx: Transaction, entities: Collection[str], limit: int) -> list[Record]:
    """Active facts, the newest first, and tastes only after all the others."""
    condition = f"""
        status = 'active' AND {_GENERAL}
        AND id IN (SELECT record FROM assertions WHERE scope = :scope AND entity IN :entities)
        ORDER BY data LIKE :taste, at DESC, id LIMIT :limit
    """
    taste = '%"type":"preference"%'
    return list(records.select(tx, condition, entities=entities, taste=taste, limit=limit).values())


def held_about(tx: Transaction, entities: Collection[str], count: int) -> dict[int, Record]:
    """By `seq`, the active facts behind these entities' latest assertions, of any type."""
    condition = """
        status || '' = 'active' AND id IN (
            SELECT record FROM assertions WHERE scope = :scope AND entity IN :entities
            ORDER BY turn DESC LIMIT :count
        )
    """
    return records.select(tx, condition, entities=entities, count=count)


def newest_facts(tx: Transaction, limit: int) -> list[Record]:
    condition = f"status = 'active' AND {_GENERAL} AND kind = 'fact' ORDER BY at DESC, id"
    return list(records.select(tx, f"{condition} LIMIT :limit", limit=limit).values())


# Checkpoints: where the derivation of each long fact stopped, and the claims behind it


class PastClaim(NamedTuple):
    assertion: str
    value: str
    version: int
    until: int


def checkpoint(tx: Transaction, fact: str) -> str | None:
    """Nothing if the fact was given another version or history since it was saved."""
    body: str | None = tx.value(
        """
        SELECT c.body FROM checkpoints c JOIN records r ON r.scope = c.scope AND r.id = c.fact
        WHERE c.scope = :scope AND c.fact = :fact AND c.revision = r.passages_revision
        """,
        fact=fact,
    )
    return body


def put_checkpoint(tx: Transaction, fact: str, body: str) -> None:
    tx.run(
        """
        INSERT INTO checkpoints (scope, fact, revision, body)
        SELECT scope, id, passages_revision, :body FROM records WHERE scope = :scope AND id = :fact
        ON CONFLICT (scope, fact) DO UPDATE SET revision = excluded.revision, body = excluded.body
        """,
        fact=fact,
        body=body,
    )


def drop_checkpoints(tx: Transaction, facts: Collection[str]) -> None:
    for table in ("checkpoints", "past_claims"):
        tx.run(f"DELETE FROM {table} WHERE scope = :scope AND fact IN :facts", facts=facts)


def put_past_claims(tx: Transaction, fact: str, claims: Iterable[PastClaim]) -> None:
    tx.many(
        """
        INSERT INTO past_claims (scope, assertion, value, fact, version, until)
        VALUES (:scope, :assertion, :value, :fact, :version, :until)
        ON CONFLICT (scope, assertion, value)
        DO UPDATE SET fact = excluded.fact, version = excluded.version, until = excluded.until
        """,
        ({"fact": fact, **claim._asdict()} for claim in claims),
    )


def past_claims(tx: Transaction, assertions: Collection[str]) -> list[PastClaim]:
    """Oldest first."""
    rows = tx.rows(
        """
        SELECT assertion, value, version, until FROM past_claims
        WHERE scope = :scope AND assertion IN :assertions
        """,
        assertions=assertions,
    )
    return sorted((PastClaim(*row) for row in rows), key=lambda claim: claim.version)


def past_assertions(tx: Transaction, fact: str, values: Collection[str] | None) -> list[str]:
    """Those with one of these values, or with `None`, all."""
    query = "SELECT assertion FROM past_claims WHERE scope = :scope AND fact = :fact"
    if values is None:
        return tx.column(query, fact=fact)
    return tx.column(f"{query} AND value IN :values", fact=fact, values=values)
