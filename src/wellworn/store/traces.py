"""Traces: what sleep has worked out about each message and episode."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, fields
from typing import Literal, TypeAlias

from wellworn.store import state
from wellworn.store.database import Row
from wellworn.store.transaction import Transaction

Verdict: TypeAlias = Literal["quarantined", "promoted", "retained", "pruned", "forgotten"]


@dataclass
class Trace:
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


_SIZE = "episodic size"
_COLUMNS = [column.name for column in fields(Trace)]
_SELECT = f"SELECT {', '.join(_COLUMNS)} FROM traces WHERE scope = :scope"
_PUT = f"""
    INSERT INTO traces (scope, revision, {", ".join(_COLUMNS)})
    VALUES (:scope, :revision, {", ".join(f":{c}" for c in _COLUMNS)})
    ON CONFLICT (scope, record) DO UPDATE
    SET revision = excluded.revision, {", ".join(f"{c} = excluded.{c}" for c in _COLUMNS[1:])}
"""


def get(tx: Transaction, ids: Collection[str]) -> dict[str, Trace]:
    return {row[0]: Trace(*row) for row in tx.rows(f"{_SELECT} AND record IN :ids", ids=ids)}


def put(tx: Transaction, traces: Iterable[Trace]) -> None:
    rows = [{**vars(trace), "revision": tx.revision} for trace in traces]
    with resizing(tx, [row["record"] for row in rows]):
        tx.many(_PUT, rows)


def size(tx: Transaction) -> tuple[int, int]:
    """The number of consolidated messages and episodes that are not forgotten, and their tokens."""
    count, tokens = state.get(tx, _SIZE, (0, 0))
    return count, tokens


@contextmanager
def resizing(tx: Transaction, ids: Collection[str]) -> Iterator[None]:
    """Keeps `size` true while these records' traces are written or deleted."""
    before = _size_of(tx, ids)
    yield
    if (after := _size_of(tx, ids)) != before:
        sizes = zip(size(tx), before, after, strict=True)
        state.put(tx, _SIZE, [total - old + new for total, old, new in sizes])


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
    """The records that stand for these wordings, each with its own."""
    query = "SELECT record, wording FROM traces WHERE scope = :scope AND wording IN :wordings"
    return dict(tx.rows(query, wordings=wordings))


def merged_with(tx: Transaction, ids: Collection[str]) -> list[Trace]:
    """The traces of the copies behind these records, and of those that are copies themselves."""
    behind = tx.rows(f"{_SELECT} AND merged_into IN :ids", ids=ids)
    own = (trace for trace in get(tx, ids).values() if trace.merged_into)
    return [*(Trace(*row) for row in behind), *own]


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
