"""The look-ups behind lessons: by hashed key, and how each kind of step has gone lately."""

from collections.abc import Collection, Iterable, Mapping
from typing import NamedTuple

from wellworn.base.times import to_micros
from wellworn.records import Episode, Fact, Record
from wellworn.store import records, state
from wellworn.store.transaction import Transaction

ID_PREFIX = "lsn_"
_IS_LESSON = f"id > '{ID_PREFIX}' AND id < '{ID_PREFIX}~'"
_UNREAD = "lessons.unread"


class Run(NamedTuple):
    at: int
    episode: str
    error: str | None


def put_first_runs(tx: Transaction, episode: Episode, errors: Mapping[str, str | None]) -> None:
    """`errors` is by the key of each kind of step."""
    seq = records.seqs(tx, [episode.id])[episode.id]
    tx.many(
        """
        INSERT INTO first_runs (scope, record, step, at, seq, error)
        VALUES (:scope, :record, :step, :at, :seq, :error)
        """,
        (
            {"record": episode.id, "step": step, "at": to_micros(episode.at), "seq": seq}
            | {"error": error}
            for step, error in errors.items()
        ),
    )


def drop_first_runs(tx: Transaction, ids: Collection[str]) -> None:
    tx.run("DELETE FROM first_runs WHERE scope = :scope AND record IN :ids", ids=ids)


def latest_runs(tx: Transaction, step: str, limit: int) -> list[Run]:
    """Oldest first."""
    rows = tx.rows(
        """
        SELECT at, record, error FROM first_runs WHERE scope = :scope AND step = :step
        ORDER BY at DESC, seq DESC LIMIT :limit
        """,
        step=step,
        limit=limit,
    )
    return [Run(*row) for row in reversed(rows)]


def put_keys(tx: Transaction, lesson_id: str, keys: Iterable[str]) -> None:
    tx.run("DELETE FROM lesson_keys WHERE scope = :scope AND record = :id", id=lesson_id)
    tx.many(
        "INSERT INTO lesson_keys (scope, record, key) VALUES (:scope, :id, :key)",
        ({"id": lesson_id, "key": key} for key in set(keys)),
    )


def with_keys(tx: Transaction, keys: Collection[str]) -> list[Fact]:
    ids = tx.column(
        "SELECT record FROM lesson_keys WHERE scope = :scope AND key IN :keys", keys=keys
    )
    return learned(records.by_id(tx, sorted(set(ids))).values()) if ids else []


def in_service(tx: Transaction, limit: int) -> list[Fact]:
    """Those that changed last."""
    order = "ORDER BY revision + 0 DESC LIMIT :limit"
    found = records.select(tx, f"{_IS_LESSON} AND status = 'active' {order}", limit=limit)
    return learned(found.values())


def learned(found: Iterable[Record]) -> list[Fact]:
    return [record for record in found if isinstance(record, Fact) and record.lesson]


def unread(tx: Transaction, limit: int) -> list[int]:
    """By `seq`, the oldest episodes that were stored in format 1 and have not been read since.

    The stripped traces that other scopes offered have no words to read.
    """
    after, before = state.get(tx, _UNREAD) or (0, tx.last_seq + 1)
    if after + 1 >= before:
        return []
    return tx.column(
        """
        SELECT seq FROM records WHERE scope = :scope AND kind = 'episode'
        AND seq + 0 > :after AND seq + 0 < :before AND id NOT IN (
            SELECT record FROM skill_evidence WHERE scope = :scope AND origin IS NOT NULL
        )
        ORDER BY seq + 0 LIMIT :limit
        """,
        after=after,
        before=before,
        limit=limit,
    )


def has_unread(tx: Transaction) -> bool:
    return bool(unread(tx, 1))


def begin_reading(tx: Transaction, first_read: int) -> None:
    """From this `seq` on, each episode is read as it is stored."""
    if state.get(tx, _UNREAD) is None:
        state.put(tx, _UNREAD, [0, first_read])
        mark_read(tx, 0)


def mark_read(tx: Transaction, through: int) -> None:
    _, before = state.get(tx, _UNREAD)
    state.put(tx, _UNREAD, [through, before])
    if not has_unread(tx):
        state.put(tx, _UNREAD, [0, 0])
