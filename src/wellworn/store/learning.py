"""The look-ups behind skills and lessons."""

from collections.abc import Collection, Iterable, Mapping
from typing import NamedTuple

from wellworn.base.times import to_micros
from wellworn.records import Episode, Fact, Record
from wellworn.store import records, scopes
from wellworn.store.transaction import Transaction

_SELECT = (
    "SELECT record, seq, queued, skill, absorbed, origin FROM skill_evidence WHERE scope = :scope"
)

LESSON_ID_PREFIX = "lsn_"
_IS_LESSON = f"id > '{LESSON_ID_PREFIX}' AND id < '{LESSON_ID_PREFIX}~'"
_UNREAD = "lessons.unread"

# Skills: the queue of episodes to learn from, the skills that stand for them, and shared words


class Evidence(NamedTuple):
    record: str
    seq: int
    queued: int
    skill: str | None
    absorbed: int
    origin: str | None


class Arm(NamedTuple):
    """The trials in which a record was served, or those in which it was withheld."""

    trials: int = 0
    total: float = 0.0


def queue(tx: Transaction, episodes: Iterable[Episode], origin: str | None = None) -> None:
    tx.many(
        """
        INSERT INTO skill_evidence (scope, record, at, seq, succeeded, queued, origin)
        VALUES (
            :scope, :record, :at, (SELECT seq FROM records WHERE scope = :scope AND id = :record),
            :succeeded, :queued, :origin
        )
        ON CONFLICT (scope, record) DO UPDATE
        SET at = excluded.at, succeeded = excluded.succeeded, queued = excluded.queued
        """,
        (
            {
                "record": episode.id,
                "at": to_micros(episode.at),
                "succeeded": int(episode.result == "success"),
                "queued": tx.revision,
                "origin": origin,
            }
            for episode in episodes
        ),
    )


def requeue(tx: Transaction, ids: Collection[str]) -> None:
    tx.run(
        "UPDATE skill_evidence SET queued = :revision WHERE scope = :scope AND record IN :ids",
        revision=tx.revision,
        ids=ids,
    )


def dequeue(tx: Transaction, ids: Collection[str], revision: int) -> None:
    """An episode that changed after `revision` stays in the queue."""
    tx.run(
        """
        UPDATE skill_evidence SET queued = 0
        WHERE scope = :scope AND record IN :ids AND queued BETWEEN 1 AND :revision
        """,
        ids=ids,
        revision=revision,
    )


def assign(
    tx: Transaction, ids: Collection[str], skill: str | None, *, absorbed: bool = False
) -> None:
    tx.run(
        """
        UPDATE skill_evidence SET skill = :skill, absorbed = :absorbed
        WHERE scope = :scope AND record IN :ids
        """,
        skill=skill,
        absorbed=int(absorbed),
        ids=ids,
    )


def _evidence(tx: Transaction, condition: str, **parameters: object) -> list[Evidence]:
    return [Evidence(*row) for row in tx.rows(f"{_SELECT} AND {condition}", **parameters)]


def evidence(tx: Transaction, ids: Collection[str]) -> list[Evidence]:
    return _evidence(tx, "record IN :ids", ids=ids)


def queued(tx: Transaction) -> list[Evidence]:
    """Oldest first."""
    return _evidence(tx, "queued > 0 ORDER BY at, seq")


def newest_evidence(
    tx: Transaction, skill: str | None, succeeded: bool, limit: int
) -> list[Evidence]:
    """The latest episodes behind a skill, or behind none."""
    owner = "skill IS NULL" if skill is None else "skill = :skill"
    return _evidence(
        tx,
        f"{owner} AND succeeded = :succeeded ORDER BY at DESC, seq DESC LIMIT :limit",
        skill=skill,
        succeeded=int(succeeded),
        limit=limit,
    )


def episodes_behind(tx: Transaction, skill: str) -> list[Evidence]:
    return _evidence(tx, "skill = :skill", skill=skill)


def with_status(tx: Transaction, ids: Collection[str], status: str) -> list[str]:
    return tx.column(
        "SELECT id FROM records WHERE scope = :scope AND id IN :ids AND status || '' = :status",
        ids=ids,
        status=status,
    )


def support(tx: Transaction, skill: str) -> int:
    count: int = tx.value(
        """
        SELECT COUNT(*) FROM skill_evidence
        WHERE scope = :scope AND skill = :skill AND succeeded = 1 AND absorbed = 1
        """,
        skill=skill,
    )
    return count


def offered_by(tx: Transaction, origin: str) -> list[str]:
    return [row.record for row in _evidence(tx, "origin = :origin", origin=origin)]


def has_episode_besides(tx: Transaction, ids: Collection[str]) -> bool:
    found = tx.column(
        "SELECT id FROM records WHERE scope = :scope AND kind = 'episode' LIMIT :limit",
        limit=len(ids) + 1,
    )
    return not set(found).issubset(ids)


def skill_revisions(tx: Transaction) -> dict[int, int]:
    """The revision of each skill's latest change, by `seq`."""
    return dict(
        tx.rows("SELECT seq, revision FROM records WHERE scope = :scope AND kind = 'skill'")
    )


def newest_facts(tx: Transaction, limit: int) -> list[Fact]:
    """Those in service, without learned lessons."""
    condition = f"kind = 'fact' AND status || '' = 'active' AND NOT ({_IS_LESSON})"
    found = records.select(tx, f"{condition} ORDER BY at DESC, seq DESC LIMIT :limit", limit=limit)
    return [record for record in found.values() if isinstance(record, Fact)]


def add_words(tx: Transaction, record: str, origin: str, words: Iterable[str]) -> None:
    tx.many(
        """
        INSERT INTO shared_words (scope, record, word, origin)
        VALUES (:scope, :record, :word, :origin) ON CONFLICT DO NOTHING
        """,
        ({"record": record, "word": word, "origin": origin} for word in words),
    )


def offers_with(tx: Transaction, word: str, limit: int) -> list[str]:
    """One trace that has the word from each origin."""
    return tx.column(
        """
        SELECT MIN(record) FROM shared_words WHERE scope = :scope AND word = :word
        GROUP BY origin ORDER BY origin LIMIT :limit
        """,
        word=word,
        limit=limit,
    )


def is_used_by(tx: Transaction, word: str, count: int, besides: str = "") -> bool:
    """Whether `count` origins use a word. It takes one look-up each, however many traces do."""
    origin = ""
    for _ in range(count):
        origin = tx.value(
            """
            SELECT origin FROM shared_words
            WHERE scope = :scope AND word = :word AND origin > :after AND origin <> :besides
            ORDER BY origin LIMIT 1
            """,
            word=word,
            after=origin,
            besides=besides,
        )
        if origin is None:
            return False
    return True


def arms(tx: Transaction, record: str, ongoing: bool) -> tuple[Arm, Arm]:
    """The served and withheld trials since the first that was withheld.

    Unless the hold-out is `ongoing`, they end with the last that was.
    """
    first, last = tx.rows(
        """
        SELECT MIN(ordinal), MAX(ordinal) FROM credits
        WHERE scope = :scope AND record = :record AND withheld = 1
        """,
        record=record,
    )[0]
    rows = tx.rows(
        """
        SELECT withheld, COUNT(*), SUM(value) FROM credits
        WHERE scope = :scope AND record = :record AND ordinal BETWEEN :first AND :last
        GROUP BY withheld
        """,
        record=record,
        first=first or 0,
        last=last if last and not ongoing else 2**62,
    )
    found = {withheld: Arm(trials, total) for withheld, trials, total in rows}
    return found.get(0, Arm()), found.get(1, Arm())


# Lessons: by hashed key, and how each kind of step has gone lately


class FirstRun(NamedTuple):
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


def latest_runs(tx: Transaction, step: str, limit: int) -> list[FirstRun]:
    """Oldest first."""
    rows = tx.rows(
        """
        SELECT at, record, error FROM first_runs WHERE scope = :scope AND step = :step
        ORDER BY at DESC, seq DESC LIMIT :limit
        """,
        step=step,
        limit=limit,
    )
    return [FirstRun(*row) for row in reversed(rows)]


def put_lesson_keys(tx: Transaction, lesson_id: str, keys: Iterable[str]) -> None:
    tx.run("DELETE FROM lesson_keys WHERE scope = :scope AND record = :id", id=lesson_id)
    tx.many(
        "INSERT INTO lesson_keys (scope, record, key) VALUES (:scope, :id, :key)",
        ({"id": lesson_id, "key": key} for key in set(keys)),
    )


def lessons_with_keys(tx: Transaction, keys: Collection[str]) -> list[Fact]:
    ids = tx.column(
        "SELECT record FROM lesson_keys WHERE scope = :scope AND key IN :keys", keys=keys
    )
    return learned(records.by_id(tx, sorted(set(ids))).values()) if ids else []


def lessons_in_service(tx: Transaction, limit: int) -> list[Fact]:
    """Those that changed last."""
    order = "ORDER BY revision + 0 DESC LIMIT :limit"
    found = records.select(tx, f"{_IS_LESSON} AND status = 'active' {order}", limit=limit)
    return learned(found.values())


def learned(found: Iterable[Record]) -> list[Fact]:
    return [record for record in found if isinstance(record, Fact) and record.lesson]


def unread_episodes(tx: Transaction, limit: int) -> list[int]:
    """By `seq`, the oldest episodes that were stored in format 1 and have not been read since.

    The stripped traces that other scopes offered have no words to read.
    """
    after, before = scopes.get_state(tx, _UNREAD) or (0, tx.last_seq + 1)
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
    return bool(unread_episodes(tx, 1))


def begin_reading(tx: Transaction, first_read: int) -> None:
    """From this `seq` on, each episode is read as it is stored."""
    if scopes.get_state(tx, _UNREAD) is None:
        scopes.put_state(tx, _UNREAD, [0, first_read])
        mark_read(tx, 0)


def mark_read(tx: Transaction, through: int) -> None:
    _, before = scopes.get_state(tx, _UNREAD)
    scopes.put_state(tx, _UNREAD, [through, before])
    if not has_unread(tx):
        scopes.put_state(tx, _UNREAD, [0, 0])
