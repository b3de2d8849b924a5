"""An open store: picks the driver, and hands out transactions bound to a scope."""

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from wellworn.base import forks
from wellworn.base.addresses import is_server
from wellworn.errors import InvalidInput, StoreError
from wellworn.store import meta, scopes, served
from wellworn.store.database import Connection, Database
from wellworn.store.sqlite import SqliteDatabase
from wellworn.store.transaction import Transaction

_SCRUB_PENDING = "scrub pending"


class Store:
    def __init__(self, location: str | os.PathLike[str], timeout: float) -> None:
        self.database = _open_database(location, timeout)
        self._scrubbing = forks.Lock()
        with self.database.read() as connection:
            self._owes_scrub = meta.get(connection, _SCRUB_PENDING) is not None
        self.retry_scrub()

    @contextmanager
    def read(self, scope: str) -> Iterator[Transaction]:
        with self.database.read() as connection:
            yield scopes.begin_read(connection, scope, scopes.digest(scope))

    def begin_write(self, connection: Connection, scope: str) -> Transaction:
        return scopes.begin_write(connection, scope, scopes.digest(scope))

    def owns(self, path: Path) -> bool:
        """Whether this is one of the database's files, which nothing else here may open."""
        for own in self.database.files():
            with suppress(OSError):
                if own == path.resolve() or own.samefile(path):
                    return True
        return False

    def scope_names(self) -> list[str]:
        with self.database.read() as connection:
            return scopes.names(connection)

    def owe_scrub(self, connection: Connection) -> None:
        """Notes, in the erasing transaction, that old bytes must go even if we crash now."""
        meta.put(connection, _SCRUB_PENDING, secrets.token_hex(8))
        self._owes_scrub = True

    def scrub(self, *, wait: bool) -> bool:
        """Pays a scrub that is owed. False if it is still owed."""
        with self.database.read() as connection:
            debt = meta.get(connection, _SCRUB_PENDING)
        if debt is not None:
            if not self.database.scrub(wait=wait):
                return False
            with self.database.write() as connection:
                meta.delete_if_unchanged(connection, _SCRUB_PENDING, debt)
        self._owes_scrub = False
        return True

    def retry_scrub(self) -> None:
        if self._owes_scrub and self._scrubbing.acquire(timeout=0):
            try:
                with suppress(StoreError):  # The debt is durable, so a later call tries again.
                    self.scrub(wait=False)
            finally:
                self._scrubbing.release()

    def mend_served(self) -> bool:
        """Checks the log of served contexts. True if it was damaged, and has been replaced."""
        is_replaced = isinstance(self.database, SqliteDatabase) and self.database.served.mend()
        served.probe(self.database)
        return is_replaced

    def close_files(self) -> None:
        """Until the next use. The last connection to close folds the log into the file."""
        if isinstance(self.database, SqliteDatabase):
            self.database.close_files()

    def close(self) -> None:
        self.retry_scrub()
        self.database.close()


def is_missing(location: str | os.PathLike[str]) -> bool:
    """Whether opening this would create a SQLite file."""
    place = _checked_place(location)
    return place != ":memory:" and "://" not in place and not Path(place).expanduser().exists()


def _checked_place(location: str | os.PathLike[str]) -> str:
    if not isinstance(location, str | os.PathLike) or not (place := os.fspath(location)):
        raise InvalidInput("db must be a file's path, ':memory:' or a postgresql:// URL.")
    return place


def _open_database(location: str | os.PathLike[str], timeout: float) -> Database:
    place = _checked_place(location)
    if place == ":memory:":
        return SqliteDatabase(None, timeout)
    if place.startswith(("postgresql://", "postgres://")):
        return _open_postgres(place, timeout)
    if is_server(place):
        raise InvalidInput(
            "This cannot work through a server. "
            "Run it where the store is, with the store's path or postgresql:// URL."
        )
    if "://" in place or "\0" in place:
        raise InvalidInput(
            "db is not a path, or a postgresql:// or https:// URL. Other databases are not read."
        )
    return SqliteDatabase(Path(place).expanduser().resolve(), timeout)


def _open_postgres(url: str, timeout: float) -> Database:
    try:
        from wellworn.store.postgres import PostgresDatabase
    except ImportError as error:
        raise StoreError(
            f"PostgreSQL needs a driver ({error}). Install Wellworn with its `postgres` extra."
        ) from error
    return PostgresDatabase(url, timeout)
