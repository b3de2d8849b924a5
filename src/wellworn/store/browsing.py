"""The reads behind the inspector's lists, which go by time in either direction."""

from collections.abc import Collection
from dataclasses import asdict, dataclass
from typing import NamedTuple

from wellworn.api.internal import FactGroup
from wellworn.records import Kind, Status
from wellworn.store.records import Position
from wellworn.store.rules import IS_RULE
from wellworn.store.transaction import Transaction

# A quote inside a JSON string is escaped, so no stored text can match these.
_GROUPS = {
    "rule": IS_RULE,
    "lesson": """kind = 'fact' AND data LIKE '%"type":"lesson"%'""",
    "disputed": """kind = 'fact' AND status || '' = 'active' AND data LIKE '%"conflicts":["%'""",
}


@dataclass(frozen=True)
class Filter:
    kind: Kind | None = None
    group: FactGroup | None = None
    status: Status | None = None
    session: str | None = None
    """An empty one picks the records that have none."""
    agent: str | None = None
    entities: Collection[str] | None = None

    @property
    def sql(self) -> str:
        conditions = ["scope = :scope", "status <> 'forgotten'"]
        conditions += [f"{n} = :{n}" for n in ("kind", "status", "agent") if getattr(self, n)]
        if self.status not in (None, "active"):
            conditions.append("status <> 'active'")  # Lets the index `records_not_active` serve.
        if self.session is not None:
            conditions.append("session = :session" if self.session else "session IS NULL")
        if self.group:
            conditions.append(_GROUPS[self.group])
        if self.entities is not None:
            conditions.append(
                "id IN (SELECT record FROM mentions WHERE scope = :scope AND entity IN :entities)"
            )
        return " AND ".join(conditions)


class Line(NamedTuple):
    at: int
    seq: int
    id: str
    searched: str
    """Its text, speaker and key."""


def lines(
    tx: Transaction, wanted: Filter, start: Position | None, size: int, *, newer: bool
) -> list[Line]:
    """The records on one side of `start`, the nearest first."""
    side, order = (">", "ASC") if newer else ("<", "DESC")
    rows = tx.rows(
        f"""
        SELECT at, seq, id, text || ' ' || COALESCE(speaker, '') || ' ' || COALESCE(key, '')
        FROM records WHERE {wanted.sql} {f"AND (at, seq) {side} (:at, :seq)" if start else ""}
        ORDER BY at {order}, seq {order} LIMIT :size
        """,
        **asdict(wanted),
        **(start or Position())._asdict(),
        size=size,
    )
    return list(map(Line._make, rows))


def count(tx: Transaction, wanted: Filter) -> int:
    return int(tx.value(f"SELECT COUNT(*) FROM records WHERE {wanted.sql}", **asdict(wanted)))


def kinds(tx: Transaction) -> list[tuple[str, int, int]]:
    """Each kind's number of records, forgotten ones too, and its latest time. An index has all."""
    return tx.rows("SELECT kind, COUNT(*), MAX(at) FROM records WHERE scope = :scope GROUP BY kind")


def set_aside(tx: Transaction) -> list[tuple[str, str, int]]:
    """The number of pending and of forgotten records, for each kind and status."""
    return tx.rows(
        """
        SELECT kind || '', status, COUNT(*) FROM records
        WHERE scope = :scope AND status <> 'active' AND status IN ('pending', 'forgotten')
        GROUP BY 1, 2
        """
    )


def derived_ids(tx: Transaction, source: str) -> list[str]:
    return tx.column(
        "SELECT record FROM derivations WHERE scope = :scope AND source = :id ORDER BY record",
        id=source,
    )
