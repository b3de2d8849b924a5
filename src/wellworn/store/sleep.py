"""What sleep reads of a scope, what it works out about each record, and its reports."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, fields
from datetime import datetime
from typing import Literal, NamedTuple, TypeAlias

from wellworn.base.times import from_micros
from wellworn.records import Kind
from wellworn.store import scopes
from wellworn.store.transaction import Row, Transaction

_WITH_RETENTION = (
    "records r JOIN traces t ON t.scope = r.scope AND t.record = r.id WHERE r.scope = :scope"
)
_TURNS_COUNTED = 32
_REPORTS_KEPT = 200

Verdict: TypeAlias = Literal["quarantined", "promoted", "retained", "pruned", "forgotten"]

_SIZE = "episodic size"


class StoredPassage(NamedTuple):
    terms: bytes
    vector: bytes | None


class Precedent(NamedTuple):
    """What arrived before a record in its session."""

    turns: int = 0
    at: datetime | None = None
    """This and the rest describe the record just before."""
    role: str | None = None
    asks: bool = False


class Standing(NamedTuple):
    """What a retention policy needs to know of a message or episode. Times are microseconds."""

    id: str
    kind: Kind
    version: int
    status: str
    pinned: int
    session: str | None
    at: int
    recorded: int
    fidelity: int
    verdict: str
    importance: float
    interference: float
    tokens: int
    promoted: int | None


def unsettled(tx: Transaction, since: int) -> list[int]:
    """By `seq`: the messages and episodes that are new, changed or in quarantine."""
    # Comparing an expression keeps SQLite on the index of revisions, and off that of kinds.
    changed = tx.column(
        """
        SELECT r.seq FROM records r LEFT JOIN traces t ON t.scope = r.scope AND t.record = r.id
        WHERE r.scope = :scope AND r.revision > :since AND r.kind || '' IN ('message', 'episode')
        AND r.status <> 'forgotten' AND (t.record IS NULL OR t.revision < r.revision)
        """,
        since=since,
    )
    waiting = tx.column(
        """
        SELECT (SELECT seq FROM records r WHERE r.scope = t.scope AND r.id = t.record)
        FROM traces t WHERE scope = :scope AND verdict = 'quarantined'
        """
    )
    return sorted({*changed, *waiting})


def stored_chars(tx: Transaction, keys: Sequence[str] | Sequence[int]) -> dict[str | int, int]:
    """How much each record holds, steps included. `keys` are all ids or all seqs."""
    column = "seq" if keys and isinstance(keys[0], int) else "id"
    rows = tx.rows(
        f"""
        SELECT {column}, LENGTH(text) + COALESCE(LENGTH(data), 0) FROM records
        WHERE scope = :scope AND {column} IN :keys
        """,
        keys=keys,
    )
    return dict(rows)


def latest_consolidated(tx: Transaction, count: int) -> list[tuple[int, str, float]]:
    """The `seq`, id and importance of the last records to be consolidated, oldest first."""
    rows = tx.rows(
        f"""
        SELECT r.seq, r.id, t.importance FROM {_WITH_RETENTION}
        AND r.status IN ('active', 'outdated') AND t.verdict <> 'quarantined'
        AND t.version = r.version ORDER BY r.seq DESC LIMIT :count
        """,
        count=count,
    )
    return rows[::-1]


def current_passages(tx: Transaction, seqs: Collection[int]) -> dict[int, list[StoredPassage]]:
    """The passages of each record's current version."""
    found = defaultdict(list)
    for seq, terms, vector in tx.rows(
        """
        SELECT seq, terms, vector FROM passages WHERE scope = :scope AND seq IN :seqs
        AND until IS NULL
        """,
        seqs=seqs,
    ):
        found[seq].append(StoredPassage(terms, vector))
    return found


def precedent(tx: Transaction, session: str, seq: int) -> Precedent:
    earlier = """
        FROM records WHERE scope = :scope AND session = :session AND seq < :seq
        AND kind IN ('message', 'episode') ORDER BY seq DESC LIMIT
    """
    rows = tx.rows(
        f"""
        SELECT (SELECT COUNT(*) FROM (SELECT 1 {earlier} {_TURNS_COUNTED}) AS turns),
            at, role, SUBSTR(text, 1, 2000) {earlier} 1
        """,
        session=session,
        seq=seq,
    )
    if not rows:
        return Precedent()
    ((turns, at, role, text),) = rows
    return Precedent(turns, from_micros(at), role, "?" in text or "？" in text)


def standings(tx: Transaction) -> list[Standing]:
    rows = tx.rows(
        f"""
        SELECT r.id, r.kind, r.version, r.status, r.pinned, r.session, r.at, r.recorded, r.fidelity,
            t.verdict, t.importance, t.interference, t.tokens, t.promoted
        FROM {_WITH_RETENTION} AND r.status <> 'forgotten'
        """
    )
    return [Standing(*row) for row in rows]


def latest_whole(tx: Transaction, ids: Collection[str]) -> str | None:
    """Of these records, the latest that has not been degraded."""
    latest: str | None = tx.value(
        """
        SELECT id FROM records WHERE scope = :scope AND id IN :ids AND fidelity = 0
        ORDER BY at DESC, seq DESC LIMIT 1
        """,
        ids=ids,
    )
    return latest


def lasting_size(tx: Transaction) -> tuple[int, int]:
    """The number of facts, skills, reflections and notes, and their tokens."""
    ((count, tokens),) = tx.rows(
        """
        SELECT COUNT(*), CAST(COALESCE(SUM(tokens), 0) AS BIGINT) FROM records
        WHERE scope = :scope AND kind IN ('fact', 'skill', 'reflection', 'note')
        """
    )
    return count, tokens


def longest_forgotten(tx: Transaction, kept: int) -> list[str]:
    """The ids of all forgotten records but the last `kept` to be forgotten."""
    ids = tx.column(
        """
        SELECT record FROM traces WHERE scope = :scope AND verdict = 'forgotten'
        ORDER BY revision DESC
        """
    )
    return ids[kept:]


def add_report(tx: Transaction, body: str) -> None:
    tx.run(
        "INSERT INTO sleep_reports (scope, revision, body) VALUES (:scope, :revision, :body) "
        "ON CONFLICT DO NOTHING",
        revision=tx.revision,
        body=body,
    )
    tx.run(
        """
        DELETE FROM sleep_reports WHERE scope = :scope AND revision <= (
            SELECT revision FROM sleep_reports WHERE scope = :scope
            ORDER BY revision DESC LIMIT 1 OFFSET :kept
        )
        """,
        kept=_REPORTS_KEPT,
    )


def reports(tx: Transaction) -> list[str]:
    """Oldest first."""
    return tx.column("SELECT body FROM sleep_reports WHERE scope = :scope ORDER BY revision")


@dataclass
class Retention:
    """What sleep has worked out about one message or episode: a row of the `traces` table."""

    record: str
    version: int
    verdict: Verdict
    base: float
    """Its importance before outcomes."""
    stated: int
    """1 if the caller gave that importance."""
    importance: float
    tokens: int
    interference: float = 0.0
    promoted: int | None = None
    wording: bytes | None = None
    merged_into: str | None = None


_COLUMNS = [column.name for column in fields(Retention)]
_SELECT = f"SELECT {', '.join(_COLUMNS)} FROM traces WHERE scope = :scope"
_PUT = f"""
    INSERT INTO traces (scope, revision, {", ".join(_COLUMNS)})
    VALUES (:scope, :revision, {", ".join(f":{c}" for c in _COLUMNS)})
    ON CONFLICT (scope, record) DO UPDATE
    SET revision = excluded.revision, {", ".join(f"{c} = excluded.{c}" for c in _COLUMNS[1:])}
"""


def retentions(tx: Transaction, ids: Collection[str]) -> dict[str, Retention]:
    return {row[0]: Retention(*row) for row in tx.rows(f"{_SELECT} AND record IN :ids", ids=ids)}


def put_retentions(tx: Transaction, values: Iterable[Retention]) -> None:
    rows = [{**vars(retention), "revision": tx.revision} for retention in values]
    with resizing(tx, [row["record"] for row in rows]):
        tx.many(_PUT, rows)


def consolidated_size(tx: Transaction) -> tuple[int, int]:
    """The number of consolidated messages and episodes that are not forgotten, and their tokens."""
    count, tokens = scopes.get_state(tx, _SIZE, (0, 0))
    return count, tokens


@contextmanager
def resizing(tx: Transaction, ids: Collection[str]) -> Iterator[None]:
    """Keeps `consolidated_size` true while these records' retentions change."""
    before = _size_of(tx, ids)
    yield
    if (after := _size_of(tx, ids)) != before:
        sizes = zip(consolidated_size(tx), before, after, strict=True)
        scopes.put_state(tx, _SIZE, [total - old + new for total, old, new in sizes])


def _size_of(tx: Transaction, ids: Collection[str]) -> Row:
    query = """
        SELECT COUNT(*), CAST(COALESCE(SUM(tokens), 0) AS BIGINT) FROM traces
        WHERE scope = :scope AND record IN :ids AND verdict <> 'forgotten'
    """
    return tx.rows(query, ids=ids)[0]


def add_interference(tx: Transaction, amounts: Mapping[str, float]) -> None:
    tx.many(
        """
        UPDATE traces SET interference = interference + :amount
        WHERE scope = :scope AND record = :record
        """,
        ({"record": record, "amount": amount} for record, amount in amounts.items()),
    )


def with_wording(tx: Transaction, wordings: Collection[bytes]) -> dict[str, bytes]:
    """By id, the records that have one of these duplicate keys, each with its key."""
    query = "SELECT record, wording FROM traces WHERE scope = :scope AND wording IN :wordings"
    return dict(tx.rows(query, wordings=wordings))


def merged_with(tx: Transaction, ids: Collection[str]) -> list[Retention]:
    """Those of the copies behind these records, and of the records that are copies."""
    behind = tx.rows(f"{_SELECT} AND merged_into IN :ids", ids=ids)
    own = (retention for retention in retentions(tx, ids).values() if retention.merged_into)
    return [*(Retention(*row) for row in behind), *own]


def set_survivor(tx: Transaction, copies: Collection[str], survivor: str | None) -> None:
    tx.run(
        """
        UPDATE traces SET merged_into = :survivor, wording = NULL
        WHERE scope = :scope AND record IN :copies
        """,
        copies=copies,
        survivor=survivor,
    )


def reopen(tx: Transaction, ids: Collection[str]) -> None:
    """Has the next sleep consolidate these records again."""
    with resizing(tx, ids):
        tx.run("DELETE FROM traces WHERE scope = :scope AND record IN :ids", ids=ids)
