"""What the store needs from a database driver, and the transaction that binds it to a scope."""

from collections.abc import Iterable, Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, Protocol, TypeAlias

Row: TypeAlias = tuple[Any, ...]
Parameters: TypeAlias = Mapping[str, Any]


class Connection(Protocol):
    """An open transaction. SQL uses `:name` parameters, and `IN :name` for a list."""

    dialect: Literal["sqlite", "postgresql"]

    def rows(self, sql: str, parameters: Parameters = ...) -> list[Row]: ...

    def run(self, sql: str, parameters: Parameters = ...) -> int:
        """Returns the number of rows changed."""

    def many(self, sql: str, rows: Iterable[Parameters]) -> None: ...


class Database(Protocol):
    """A migrated database. Driver errors leave it as `StoreError`."""

    def read(self) -> AbstractContextManager[Connection]:
        """A snapshot, which never waits on a writer."""

    def write(self) -> AbstractContextManager[Connection]:
        """A transaction that is durable once the block ends."""

    def scratch(self) -> AbstractContextManager[Connection]:
        """Where the `served` table lives: quick, and not durable."""

    def scrub(self, *, wait: bool) -> bool:
        """Removes deleted text from the files. False if a reader prevents it for now."""

    def check(self) -> list[str]:
        """Damage that the database itself can find."""

    def rebuild_indexes(self) -> None: ...

    def files(self) -> list[Path]:
        """Files that nothing else in this process may open: closing one drops its locks."""

    def close(self) -> None: ...


@dataclass(eq=False)
class Transaction:
    """Binds `:scope` in every statement. Every scoped query runs through one."""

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
