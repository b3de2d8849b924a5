"""What the store needs from a database driver."""

from collections.abc import Iterable, Mapping
from contextlib import AbstractContextManager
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
