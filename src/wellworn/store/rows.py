"""Replaces one row of any table, for re-masking."""

from collections.abc import Mapping
from typing import Any

from wellworn.store import tables
from wellworn.store.tables import Table
from wellworn.store.transaction import Transaction


def replace(tx: Transaction, table: Table, old: Mapping[str, Any], new: Mapping[str, Any]) -> None:
    """If the new row's key is another's, that one stands for both."""
    cells = table.from_json(old)
    key = {name: cells[name] for name in table.key}
    same_key = " AND ".join(f"{name} = :{name}" for name in key)
    tx.run(f"DELETE FROM {table.name} WHERE scope = :scope AND {same_key}", **key)
    tables.load(tx, table, [new])
