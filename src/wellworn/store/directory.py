"""What `sync` keeps in the store, and the rows that it carries between stores."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from datetime import UTC, date, datetime
from functools import cache
from typing import Any, TypeAlias

import msgspec

from wellworn.base.times import to_micros
from wellworn.records import Kind, Record
from wellworn.store import records, sleep, tables, tombstones
from wellworn.store.transaction import Transaction

Rows: TypeAlias = dict[str, list[dict[str, Any]]]
"""One record's rows by table, without their `record` column."""

# The writer derives the first two from a record's history. The others are this store's business.
_NOT_CARRIED = ("versions", "derivations", "jobs", "sync_marks")
# Numbers that mean something in one store only. So does `queued`, which travels as 0 or 1.
_LOCAL_COLUMNS = ("revision", "seq")

_HISTORY = "kind IN ('message', 'episode')"
_LOCAL_TIME = "(at + utc_offset * 60000000)"
_DAY = 86_400_000_000


@dataclass(frozen=True)
class Mark:
    clock: dict[str, int]
    digest: str
    ordinal: int


def cursor(tx: Transaction, folder: bytes) -> str | None:
    body: str | None = tx.value(
        "SELECT body FROM sync_cursors WHERE scope = :scope AND folder = :folder", folder=folder
    )
    return body


def put_cursor(tx: Transaction, folder: bytes, body: str) -> None:
    tx.run(
        """
        INSERT INTO sync_cursors (scope, folder, body) VALUES (:scope, :folder, :body)
        ON CONFLICT (scope, folder) DO UPDATE SET body = excluded.body
        """,
        folder=folder,
        body=body,
    )


def is_anothers(tx: Transaction, folder: bytes) -> bool:
    """Whether another scope syncs this folder. Nothing else about that scope is read."""
    query = "SELECT 1 FROM sync_cursors WHERE folder = :folder AND scope <> :scope"
    return bool(tx.rows(query, folder=folder))


def marks(tx: Transaction, ids: Collection[str]) -> dict[str, Mark]:
    rows = tx.rows(
        """
        SELECT record, clock, digest, ordinal FROM sync_marks
        WHERE scope = :scope AND record IN :ids
        """,
        ids=ids,
    )
    return {id_: Mark(msgspec.json.decode(clock), *rest) for id_, clock, *rest in rows}


def marked(tx: Transaction) -> set[str]:
    """The ids of the records that have been in a folder."""
    return set(tx.column("SELECT record FROM sync_marks WHERE scope = :scope"))


def put_marks(tx: Transaction, changed: Mapping[str, Mark]) -> None:
    """A record that has been removed in the meantime gets none."""
    tx.many(
        """
        INSERT INTO sync_marks (scope, record, clock, digest, ordinal)
        SELECT scope, id, :clock, :digest, :ordinal FROM records WHERE scope = :scope AND id = :id
        ON CONFLICT (scope, record) DO UPDATE SET clock = excluded.clock, digest = excluded.digest
        """,
        (
            {**vars(mark), "id": id_, "clock": msgspec.json.encode(mark.clock).decode()}
            for id_, mark in changed.items()
        ),
    )


def ids_of_kinds(tx: Transaction, kinds: Collection[str]) -> set[str]:
    query = "SELECT id FROM records WHERE scope = :scope AND kind IN :kinds"
    return set(tx.column(query, kinds=kinds))


def ids_changed(tx: Transaction, revision: int) -> set[str]:
    query = "SELECT id FROM records WHERE scope = :scope AND revision > :revision"
    return set(tx.column(query, revision=revision))


def has_changed(tx: Transaction, revision: int) -> bool:
    """Whether any record was written or removed after `revision`."""
    later = "WHERE scope = :scope AND revision > :revision"
    query = f"SELECT 1 FROM records {later} UNION ALL SELECT 1 FROM removals {later} LIMIT 1"
    return not tx.horizon <= revision <= tx.revision or bool(tx.rows(query, revision=revision))


def pinned(tx: Transaction, limit: int) -> list[Record]:
    """The active ones, and pending skills, of which an earlier version may be in service."""
    is_live = "(status = 'active' OR (status = 'pending' AND kind = 'skill'))"
    condition = f"pinned = 1 AND {is_live} ORDER BY seq LIMIT :limit"
    return list(records.select(tx, condition, limit=limit).values())


def of_kind(tx: Transaction, kind: Kind) -> dict[int, Record]:
    return records.select(tx, "kind = :kind", kind=kind)


def fact_entities(tx: Transaction) -> dict[str, str]:
    """By id, without loading the facts."""
    rows = tx.rows("SELECT id, data FROM records WHERE scope = :scope AND kind = 'fact'")
    return {id_: msgspec.json.decode(data)["entity"] for id_, data in rows}


def history_between(tx: Transaction, start: datetime, stop: datetime) -> dict[int, Record]:
    """The messages and episodes of these days, each by the calendar of its own time zone."""
    condition = f"""
        {_HISTORY} AND at BETWEEN :earliest AND :latest
        AND {_LOCAL_TIME} >= :start AND {_LOCAL_TIME} < :stop
    """
    first, last = to_micros(start), to_micros(stop)
    bounds = {"earliest": first - _DAY, "latest": last + _DAY}
    return records.select(tx, condition, start=first, stop=last, **bounds)


def days_with_history(tx: Transaction) -> list[date]:
    # Counted from the year 1, since dividing a negative time would round it the wrong way.
    days = tx.column(
        f"""
        SELECT DISTINCT ({_LOCAL_TIME} - :origin) / {_DAY} FROM records
        WHERE scope = :scope AND {_HISTORY} AND text <> '' AND status <> 'retired'
        """,
        origin=to_micros(datetime(1, 1, 1, tzinfo=UTC)),
    )
    return [date.fromordinal(day + 1) for day in days]


def with_seqs(tx: Transaction, ids: Collection[str]) -> dict[int, Record]:
    return records.select(tx, "id IN :ids", ids=ids)


def count_active(tx: Transaction, kind: Kind, most: int) -> int:
    """It stops counting at `most`."""
    count: int = tx.value(
        """
        SELECT COUNT(*) FROM (
            SELECT 1 FROM records WHERE scope = :scope AND kind = :kind AND status = 'active'
            LIMIT :most
        ) AS some_records
        """,
        kind=kind,
        most=most,
    )
    return count


def input_digests(tx: Transaction, ids: Collection[str]) -> dict[str, dict[int, str]]:
    """By record and version, the digest by which a rerun import is recognised."""
    found: dict[str, dict[int, str]] = defaultdict(dict)
    for id_, version, digest in tx.rows(
        """
        SELECT id, version, digest FROM records WHERE scope = :scope AND id IN :ids
        UNION ALL
        SELECT record, version, digest FROM versions WHERE scope = :scope AND record IN :ids
        ORDER BY 2
        """,
        ids=ids,
    ):
        if digest:
            found[id_][version] = digest.hex()
    return found


def put_input_digests(tx: Transaction, record_id: str, digests: Mapping[int, str]) -> None:
    rows = [
        {"id": record_id, "version": version, "digest": bytes.fromhex(digest)}
        for version, digest in digests.items()
    ]
    for table, column in (("records", "id"), ("versions", "record")):
        tx.many(
            f"""
            UPDATE {table} SET digest = :digest
            WHERE scope = :scope AND {column} = :id AND version = :version
            """,
            rows,
        )


@cache
def carried() -> dict[str, tables.Table]:
    return {t.name: t for t in tables.owned_by_records() if t.name not in _NOT_CARRIED}


def dump_rows(tx: Transaction, ids: Collection[str]) -> dict[str, Rows]:
    found: dict[str, Rows] = defaultdict(dict)
    for name, table in carried().items():
        for row in tables.dump_for(tx, table, ids):
            for column in _LOCAL_COLUMNS:
                row.pop(column, None)
            if row.get("queued"):
                row["queued"] = 1
            found[row.pop("record")].setdefault(name, []).append(row)
    return found


def whole_row(
    table: tables.Table, row: Mapping[str, Any], id_: str, revision: int = 0, seq: int = 0
) -> Any:
    """A dumped row with this store's numbers in the columns that did not travel."""
    local = {"revision": revision, "seq": seq, "queued": revision if row.get("queued") else 0}
    return {**row, "record": id_, **{c: local[c] for c in local if c in table.columns}}


def load_rows(tx: Transaction, rows: Mapping[str, Rows]) -> None:
    """Adds the rows that are not there yet."""
    seqs = records.seqs(tx, rows)
    with sleep.resizing(tx, rows):
        for name, table in carried().items():
            owned = ((id_, row) for id_, each in rows.items() for row in each.get(name, ()))
            whole = (whole_row(table, row, id_, tx.revision, seqs[id_]) for id_, row in owned)
            tables.load(tx, table, whole)


def delete_rows(tx: Transaction, record_id: str) -> None:
    with sleep.resizing(tx, [record_id]):
        for name in reversed(carried()):
            tx.run(f"DELETE FROM {name} WHERE scope = :scope AND record = :id", id=record_id)


def erasures(tx: Transaction) -> tuple[set[bytes], set[bytes]]:
    """The salts and the tombstones. What was only forgotten is no other store's concern."""
    buried = tx.column("SELECT mark FROM tombstones WHERE scope = :scope")
    salts = tx.column("SELECT salt FROM salts WHERE scope = :scope") if buried else []
    return set(salts), set(buried)


def buried_among(ids: Iterable[str], salts: Collection[bytes], buried: set[bytes]) -> set[str]:
    return {
        id_ for id_ in ids if any(tombstones.mark(salt, id_.encode()) in buried for salt in salts)
    }


def add_erasures(tx: Transaction, salts: Iterable[bytes], buried: Iterable[bytes]) -> None:
    tx.many(
        "INSERT INTO salts (scope, salt) VALUES (:scope, :salt) ON CONFLICT DO NOTHING",
        ({"salt": salt} for salt in salts),
    )
    tx.many(
        """
        INSERT INTO tombstones (scope, mark) VALUES (:scope, :mark)
        ON CONFLICT DO NOTHING
        """,
        ({"mark": mark} for mark in buried),
    )
