"""Which record replaced which, and the statements that are about one subject."""

from collections.abc import Collection, Iterable
from typing import Literal, NamedTuple, TypeAlias

from wellworn.records import Record
from wellworn.store import records, scopes
from wellworn.store.records import Position
from wellworn.store.transaction import Transaction

_SELECT = "SELECT record, origin, successor, since FROM replacements WHERE scope = :scope"
_IN_FORCE = """EXISTS (
    SELECT 1 FROM records r WHERE r.scope = :scope AND r.id = l.successor
    AND r.status IN ('active', 'outdated', 'archived')
)"""
_UNREAD = "unread statements"

Origin: TypeAlias = Literal[
    "given",  # A caller said so.
    "read",  # The wording says so.
    "doubt",  # The successor may replace it, so the two are shown together.
    "corrected",  # The next turn corrects it, and makes sense only beside it.
    "undone",  # The user took a mark back.
]


class Link(NamedTuple):
    record: str
    origin: Origin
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
        f"""
        SELECT record, 'timeline', fact, since FROM outdated WHERE scope = :scope AND record IN :ids
        UNION ALL
        SELECT l.record, l.origin, l.successor, l.since FROM replacements l
        WHERE l.scope = :scope AND l.record IN :ids
        AND (l.origin = 'undone' OR l.origin IN ('given', 'read') AND {_IN_FORCE})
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


def onward(tx: Transaction, ids: Collection[str], steps: int | None = None) -> list[Link]:
    """The links in force from these records, from their successors, and so on, for `steps`."""
    # Without a bound all steps count as the first, so that each link is reached only once.
    rows = tx.rows(
        f"""
        WITH RECURSIVE reached (record, origin, successor, since, step) AS (
            SELECT record, origin, successor, since, 1 FROM replacements l
            WHERE scope = :scope AND record IN :ids AND origin <> 'undone' AND {_IN_FORCE}
            UNION
            SELECT l.record, l.origin, l.successor, l.since, step + {int(steps is not None)}
            FROM reached JOIN replacements l ON l.scope = :scope AND l.record = reached.successor
            WHERE step < :steps AND l.origin <> 'undone' AND {_IN_FORCE}
        )
        SELECT DISTINCT record, origin, successor, since FROM reached
        """,
        ids=ids,
        steps=steps or 2,
    )
    return [Link(*row) for row in rows]


def latest_time(tx: Transaction) -> int:
    """Of any record in the scope."""
    return tx.value("SELECT MAX(at) FROM records WHERE scope = :scope") or 0


class Said(NamedTuple):
    """What comparing statements needs of a record."""

    at: int
    seq: int
    id: str
    text: str
    role: str | None
    """`None` for a fact."""
    speaker: str | None


def file_under(tx: Transaction, said: Said, subjects: Iterable[int]) -> None:
    tx.many(
        "INSERT INTO subjects (scope, subject, at, seq) VALUES (:scope, :subject, :at, :seq)",
        ({"subject": subject, "at": said.at, "seq": said.seq} for subject in subjects),
    )


def filed_times(tx: Transaction, seqs: Collection[int]) -> dict[int, int]:
    query = "SELECT seq, at FROM subjects WHERE scope = :scope AND seq IN :seqs"
    return dict(tx.rows(query, seqs=seqs))


def latest_misdated(tx: Transaction, subjects: Collection[int], now: int) -> int | None:
    """The last time on these subjects that came from a clock far ahead, or followed such a one."""
    latest: int | None = tx.value(
        """
        SELECT MAX(s.at) FROM subjects s JOIN records r ON r.scope = s.scope AND r.seq = s.seq
        WHERE s.scope = :scope AND s.subject IN :subjects AND s.at > :now
        AND (r.recorded > :now OR s.at > r.at)
        """,
        subjects=subjects,
        now=now,
    )
    return latest


def unfile(tx: Transaction, seqs: Collection[int]) -> None:
    tx.run("DELETE FROM subjects WHERE scope = :scope AND seq IN :seqs", seqs=seqs)


def beside(tx: Transaction, subject: int, said: Said, count: int, *, later: bool) -> list[Said]:
    """The statements on a subject that come just before or after this one, nearest first."""
    side, order = (">", "") if later else ("<", "DESC")
    rows = tx.rows(
        f"""
        SELECT s.at, s.seq, r.id, r.text, r.role, r.speaker FROM subjects s
        JOIN records r ON r.scope = s.scope AND r.seq = s.seq
        WHERE s.scope = :scope AND s.subject = :subject AND (s.at, s.seq) {side} (:at, :seq)
        ORDER BY s.at {order}, s.seq {order} LIMIT :count
        """,
        subject=subject,
        at=said.at,
        seq=said.seq,
        count=count,
    )
    return [Said(*row) for row in rows]


def filed_from(tx: Transaction, subject: int, first: Position, until: int) -> list[Position]:
    rows = tx.rows(
        """
        SELECT at, seq FROM subjects
        WHERE scope = :scope AND subject = :subject AND (at, seq) >= (:at, :seq) AND at <= :until
        """,
        subject=subject,
        **first._asdict(),
        until=until,
    )
    return [Position(*row) for row in rows]


def messages_before(tx: Transaction, place: Position, earliest: int, count: int) -> list[Record]:
    """Nearest first."""
    found = records.select(
        tx,
        """kind = 'message' AND at >= :earliest AND (at, seq) < (:at, :seq)
        ORDER BY at DESC, seq DESC LIMIT :count""",
        **place._asdict(),
        earliest=earliest,
        count=count,
    )
    return list(found.values())


def with_seqs(tx: Transaction, ids: Collection[str]) -> dict[int, Record]:
    return records.select(tx, "id IN :ids", ids=ids)


def unread(tx: Transaction) -> range:
    """The `seq`s that were given out in format 1, and have not been read for statements since."""
    return range(*scopes.get_state(tx, _UNREAD) or (1, tx.last_seq + 1))


def statement_ids(tx: Transaction, seqs: range) -> list[str]:
    """The messages and facts among these. Episodes can be large, so no body is read."""
    rows = tx.rows(
        "SELECT id FROM records WHERE scope = :scope AND seq >= :start AND seq < :stop "
        "AND kind IN ('message', 'fact') ORDER BY seq",
        start=seqs.start,
        stop=seqs.stop,
    )
    return [id_ for (id_,) in rows]


def begin_reading(tx: Transaction, first_read: int) -> None:
    """From this `seq` on, each record is read as it is stored."""
    if scopes.get_state(tx, _UNREAD) is None:
        leave_unread(tx, range(1, first_read))


def leave_unread(tx: Transaction, seqs: range) -> None:
    scopes.put_state(tx, _UNREAD, [seqs.start, seqs.stop])
