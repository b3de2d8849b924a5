"""Every table that a scope has rows in, and those rows as JSON, for backups and sync."""

import base64
import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cache
from typing import Any

from wellworn.errors import InvalidInput
from wellworn.store import facts, schema
from wellworn.store.transaction import Row, Transaction

_PAGE = 1_000
_TYPES: dict[str, tuple[type, ...]] = {
    "BIGINT": (int,),
    "TEXT": (str,),
    "DOUBLE PRECISION": (int, float),
    "BYTEA": (str,),
}


@dataclass(frozen=True)
class Table:
    """Its columns and key leave out `scope`."""

    name: str
    columns: dict[str, str]
    key: tuple[str, ...]
    required: frozenset[str]

    def to_json(self, row: Row) -> dict[str, Any]:
        return {
            name: base64.b64encode(value).decode() if isinstance(value, bytes) else value
            for name, value in zip(self.columns, row, strict=True)
        }

    def from_json(self, row: Mapping[str, Any]) -> dict[str, Any]:
        if not isinstance(row, Mapping) or not self.required <= row.keys() <= self.columns.keys():
            raise InvalidInput(f"A row of {self.name} does not have that table's columns.")
        return {name: self._cell(name, value) for name, value in row.items()}

    def _cell(self, name: str, value: Any) -> Any:
        declared = self.columns[name]
        if value is None and name not in self.required:
            return None
        problem = InvalidInput(f"A row of {self.name} has an invalid {name}.")
        if type(value) not in _TYPES[declared] or (type(value) is int and abs(value) >= 2**63):
            raise problem
        try:
            return base64.b64decode(value, validate=True) if declared == "BYTEA" else value
        except ValueError:
            raise problem from None


@cache
def scoped() -> dict[str, Table]:
    """In order of creation, so a table comes after those that it refers to."""
    tables = {}
    with schema.blank_store() as blank:
        for (name,) in blank.rows("SELECT name FROM sqlite_master WHERE type = 'table'"):
            described = blank.rows(f"PRAGMA table_info({name})")
            columns = [column for column in described if column[1] != "scope"]
            if len(columns) < len(described):
                tables[name] = _table(name, columns)
    return tables


def _table(name: str, columns: list[Row]) -> Table:
    """Each column is (position, name, type, not null, default, place in the key)."""
    return Table(
        name,
        {c[1]: re.sub(r"\s+", " ", c[2]) for c in columns},
        tuple(c[1] for c in sorted(columns, key=lambda c: c[5]) if c[5]),
        frozenset(c[1] for c in columns if c[3] and c[4] is None),
    )


def owned_by_records() -> list[Table]:
    """The tables whose rows name, in `record`, the record that they go with."""
    return [table for table in scoped().values() if "record" in table.columns]


def _select(table: Table) -> str:
    return f"SELECT {', '.join(table.columns)} FROM {table.name} WHERE scope = :scope"


def dump(tx: Transaction, table: Table) -> Iterator[dict[str, Any]]:
    """All of the scope's rows, in key order."""
    # With `scope` in the compared row too, SQLite would start each page from the scope's first.
    order = ", ".join(table.key)
    onwards = f" AND ({order}) > ({', '.join(f':{name}' for name in table.key)})"
    last: dict[str, Any] = {}
    while rows := tx.rows(
        f"{_select(table)}{onwards if last else ''} ORDER BY {order} LIMIT {_PAGE}", **last
    ):
        yield from map(table.to_json, rows)
        last = dict(zip(table.columns, rows[-1], strict=True))


def dump_for(tx: Transaction, table: Table, ids: Collection[str]) -> list[dict[str, Any]]:
    """The rows that belong to these records, in key order."""
    rows = tx.rows(f"{_select(table)} AND record IN :ids", ids=ids)
    return sorted(map(table.to_json, rows), key=lambda row: [row[name] for name in table.key])


def load(tx: Transaction, table: Table, rows: Iterable[Mapping[str, Any]]) -> None:
    """Checks and inserts dumped rows. A row whose key is already there is left as it is."""
    by_columns: dict[tuple[str, ...], list[dict[str, Any]]] = {}
    for row in map(table.from_json, rows):
        by_columns.setdefault(tuple(row), []).append(row)
    for names, group in by_columns.items():
        columns = ("scope", *names)
        tx.many(
            f"""
            INSERT INTO {table.name} ({", ".join(columns)})
            VALUES ({", ".join(f":{name}" for name in columns)}) ON CONFLICT DO NOTHING
            """,
            group,
        )
        if table.name == "assertions":  # Their facts' checkpoints know nothing of them.
            facts.drop_checkpoints(tx, {row["record"] for row in group})


def clear(tx: Transaction, keep: Collection[str] = ()) -> None:
    """Deletes the scope's rows from every table but those named in `keep`."""
    for name in reversed(scoped()):
        if name not in keep:
            tx.run(f"DELETE FROM {name} WHERE scope = :scope")


def replace_row(
    tx: Transaction, table: Table, old: Mapping[str, Any], new: Mapping[str, Any]
) -> None:
    """If the new row's key is another's, that one stands for both."""
    cells = table.from_json(old)
    key = {name: cells[name] for name in table.key}
    same_key = " AND ".join(f"{name} = :{name}" for name in key)
    tx.run(f"DELETE FROM {table.name} WHERE scope = :scope AND {same_key}", **key)
    load(tx, table, [new])
