"""A scope's cursors and counters, as JSON under a name. Never users' text."""

from typing import Any

import msgspec

from wellworn.store.transaction import Transaction


def get(tx: Transaction, name: str, default: Any = None) -> Any:
    stored = tx.value("SELECT value FROM state WHERE scope = :scope AND name = :name", name=name)
    return default if stored is None else msgspec.json.decode(stored)


def put(tx: Transaction, name: str, value: Any) -> None:
    tx.run(
        """
        INSERT INTO state (scope, name, value) VALUES (:scope, :name, :value)
        ON CONFLICT (scope, name) DO UPDATE SET value = excluded.value
        WHERE state.value <> excluded.value
        """,
        name=name,
        value=msgspec.json.encode(value).decode(),
    )
