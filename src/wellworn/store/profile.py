"""Signs of change in users' messages, and the other look-ups behind the profile."""

from collections.abc import Collection, Iterable
from typing import NamedTuple

from wellworn.records import Record
from wellworn.store import records
from wellworn.store.transaction import Transaction

_GENERAL = """
    pinned = 0 AND domain IS NULL AND agent IS NULL AND id NOT LIKE 'lsn%'
    AND data NOT LIKE '%"type":"rule"%' AND data NOT LIKE '%"type":"instruction"%'
"""


class Moment(NamedTuple):
    """Orders messages, also those of one instant."""

    micros: int
    seq: int


class Saying(NamedTuple):
    moment: Moment
    speaker: str | None


def add(tx: Transaction, signs: Iterable[tuple[str, int]]) -> None:
    """Takes pairs of a message's id and a sign."""
    tx.many(
        """
        INSERT INTO signs (scope, record, sign, at)
        SELECT scope, id, :sign, at FROM records WHERE scope = :scope AND id = :id
        ON CONFLICT DO NOTHING
        """,
        ({"id": id_, "sign": sign} for id_, sign in signs),
    )


def delete(tx: Transaction, ids: Collection[str]) -> None:
    tx.run("DELETE FROM signs WHERE scope = :scope AND record IN :ids", ids=ids)


def latest(tx: Transaction, signs: Collection[int]) -> dict[int, Moment]:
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


def of_messages(tx: Transaction, ids: Collection[str]) -> set[tuple[str, int]]:
    query = "SELECT record, sign FROM signs WHERE scope = :scope AND record IN :ids"
    return set(tx.rows(query, ids=ids))


def said(tx: Transaction, ids: Collection[str]) -> dict[str, Saying]:
    """When each of these records was said, and by whom."""
    query = "SELECT id, at, seq, speaker FROM records WHERE scope = :scope AND id IN :ids"
    return {id_: Saying(Moment(at, seq), who) for id_, at, seq, who in tx.rows(query, ids=ids)}


def turns_before(tx: Transaction, id_: str, count: int) -> list[Record]:
    """The records that arrived just before this one, the nearest first."""
    seq = records.seqs(tx, [id_])[id_]
    condition = "seq < :seq AND kind || '' = 'message' ORDER BY seq DESC LIMIT :count"
    return list(records.select(tx, condition, seq=seq, count=count).values())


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


def newest_facts(tx: Transaction, limit: int) -> list[Record]:
    condition = f"status = 'active' AND {_GENERAL} AND kind = 'fact' ORDER BY at DESC, id"
    return list(records.select(tx, f"{condition} LIMIT :limit", limit=limit).values())
