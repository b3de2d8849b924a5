"""A transaction bound to one scope. Every scoped query runs through one."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from wellworn.store.database import Connection, Parameters, Row


@dataclass(eq=False)
class Transaction:
    """Binds `:scope` in every statement."""

    connection: Connection
    name: str
    scope: int
    """The scope's number. It is 0, which matches no row, if the scope was never written to."""
    revision: int
    """The revision that a read sees, or that a write will have."""
    horizon: int
    last_seq: int
    settings: str
    """What `configure` stored, as JSON."""
    embedder: str | None
    """The store's embedder mark, as JSON."""
    changed: bool = False

    def rows(self, sql: str, /, **parameters: Any) -> list[Row]:
        return self.connection.rows(sql, {**parameters, "scope": self.scope})

    def column(self, sql: str, /, **parameters: Any) -> list[Any]:
        return [row[0] for row in self.rows(sql, **parameters)]

    def value(self, sql: str, /, **parameters: Any) -> Any:
        """The first column of the first row, or `None`."""
        rows = self.rows(sql, **parameters)
        return rows[0][0] if rows else None

    def run(self, sql: str, /, **parameters: Any) -> int:
        """Runs a statement that changes rows, and returns how many."""
        count = self.connection.run(sql, {**parameters, "scope": self.scope})
        self.changed |= count > 0
        return count

    def many(self, sql: str, rows: Iterable[Parameters]) -> None:
        if bound := [{**row, "scope": self.scope} for row in rows]:
            self.connection.many(sql, bound)
            self.changed = True
