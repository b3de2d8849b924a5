"""An open store: picks the driver, and hands out transactions with their scopes locked."""

import os
import secrets
from collections.abc import Collection, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from pathlib import Path
from typing import Protocol, runtime_checkable

from wellworn.base import forks
from wellworn.base.checks import is_server
from wellworn.errors import InvalidInput, StoreError
from wellworn.store import outcomes, schema, scopes
from wellworn.store.sqlite import SqliteDatabase
from wellworn.store.transaction import Connection, Database, Transaction

_SCRUB_PENDING = "scrub pending"

_WHOLE_STORE = "all"


class Store:
    """An open database, and the scrub that it may be owed after an erasure."""

    def __init__(self, location: str | os.PathLike[str], timeout: float) -> None:
        self.database = _open_database(location, timeout)
        self._scrubbing = forks.Lock()
        with self.database.read() as connection:
            self._owes_scrub = schema.get_meta(connection, _SCRUB_PENDING) is not None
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
        schema.put_meta(connection, _SCRUB_PENDING, secrets.token_hex(8))
        self._owes_scrub = True

    def scrub(self, *, wait: bool) -> bool:
        """Pays a scrub that is owed. False if it is still owed."""
        with self.database.read() as connection:
            debt = schema.get_meta(connection, _SCRUB_PENDING)
        if debt is not None:
            if not self.database.scrub(wait=wait):
                return False
            with self.database.write() as connection:
                schema.delete_meta_if_unchanged(connection, _SCRUB_PENDING, debt)
        self._owes_scrub = False
        return True

    def retry_scrub(self) -> None:
        """Tries an owed scrub without waiting, unless another thread is at it."""
        if self._owes_scrub and self._scrubbing.acquire(timeout=0):
            try:
                with suppress(StoreError):  # The debt is durable, so a later call tries again.
                    self.scrub(wait=False)
            finally:
                self._scrubbing.release()

    def mend_served(self) -> bool:
        """Checks the log of served contexts. True if it was damaged, and has been replaced."""
        is_replaced = isinstance(self.database, SqliteDatabase) and self.database.served.mend()
        outcomes.probe_served_log(self.database)
        return is_replaced

    def close_files(self) -> None:
        """Closes a SQLite store's files until the next use, which folds the log into the file."""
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


# Locks the scopes that a write changes, in an order that cannot deadlock.
#
# SQLite has one writer at a time. On PostgreSQL a write locks its own scope's row first, and the
# rows of others as it comes to them, to credit an outcome, share a trace or erase one. Its *reach*
# is the scopes that it might come to. Most writes have none, hold one row, and need no more care.
# The others follow two rules:
#
# 1. Before any row, take a guard on each scope: exclusive on your own, shared on your reach. So
#    two writes never run together if one might come to the other's own scope.
# 2. Before the first row of another scope, take the right to enter each scope of your reach. So two
#    writes never hold different parts of a common reach.
#
# Tenants who share one team's scope therefore wait for each other only when they change it.


@runtime_checkable
class _TakesTurns(Protocol):
    def turn(self, scope: str) -> AbstractContextManager[None]: ...

    def embedding_turn(self, scope: str) -> AbstractContextManager[object]: ...


class HeldScopes:
    """A write's transaction, with its own scope locked."""

    def __init__(self, store: Store, own: Transaction, reach: set[str], linked: set[str]) -> None:
        self.own = own
        self._store, self._linked = store, linked
        self._not_entered = reach

    def lock(self, name: str) -> Transaction:
        if name == self.own.name:
            return self.own
        connection = self.own.connection
        if connection.dialect == "postgresql":
            _take_locks(connection, "enter", dict.fromkeys(self._not_entered, True))
            self._not_entered = set()
            if _key(name) not in self._linked:
                self._linked.add(_key(name))
                _save_links(self.own, self._linked)
        return self._store.begin_write(connection, name)


@contextmanager
def writing(store: Store, name: str, others: Collection[str]) -> Iterator[HeldScopes]:
    """A write to `name`. Its reach is `others`, and every scope that an earlier one came to."""
    database = store.database
    reach = {_key(other) for other in others if other != name}
    with database.turn(name) if isinstance(database, _TakesTurns) else nullcontext():
        while True:
            with database.write() as connection:
                if reach:
                    guards = {**dict.fromkeys([_WHOLE_STORE, *reach], False), _key(name): True}
                    _take_locks(connection, "guard", guards)
                own = store.begin_write(connection, name)
                linked = _links(own)
                if linked <= reach:
                    yield HeldScopes(store, own, reach, linked)
                    return
            reach |= linked  # Guards come before rows, so start again.


def embedding_turn(store: Store, name: str) -> AbstractContextManager[object]:
    """On PostgreSQL a scope embeds one large batch at a time, to leave the cores to others."""
    database = store.database
    return database.embedding_turn(name) if isinstance(database, _TakesTurns) else nullcontext()


def guard_whole_store(connection: Connection) -> None:
    """For a write that locks every scope in turn. It must be the transaction's first lock."""
    _take_locks(connection, "guard", {_WHOLE_STORE: True})


def _key(name: str) -> str:
    return scopes.digest(name).hex()


def _take_locks(connection: Connection, purpose: str, is_exclusive: Mapping[str, bool]) -> None:
    """Advisory locks, in one order for everyone, until the transaction ends."""
    if connection.dialect != "postgresql" or not is_exclusive:
        return
    keys = sorted(is_exclusive)
    connection.rows(
        """
        SELECT CASE WHEN is_exclusive THEN pg_advisory_xact_lock(number)
                    ELSE pg_advisory_xact_lock_shared(number) END
        FROM (
            SELECT hashtextextended(current_schema() || ' ' || name, 0) AS number, is_exclusive
            FROM unnest(CAST(:names AS text[]), CAST(:modes AS boolean[])) t (name, is_exclusive)
        ) locks
        """,
        {"names": [f"{purpose} {key}" for key in keys], "modes": [is_exclusive[k] for k in keys]},
    )


def _links(tx: Transaction) -> set[str]:
    """The scopes that this one's writes have reached. A later outcome or erasure may go back."""
    if tx.connection.dialect != "postgresql":
        return set()
    if (saved := schema.get_meta(tx.connection, f"links_{tx.scope}")) is not None:
        return set(saved.split())
    # No backup or older store holds the list, so it is worked out once.
    names = {name for serving in outcomes.all_servings(tx) for name in serving.scopes}
    names.update(scopes.get_state(tx, "skills.shared_with", []))
    linked = {_key(name) for name in names - {tx.name}}
    if tx.last_seq:  # An empty scope may yet be restored into.
        _save_links(tx, linked)
    return linked


def _save_links(tx: Transaction, linked: Collection[str]) -> None:
    schema.put_meta(tx.connection, f"links_{tx.scope}", " ".join(sorted(linked)))
