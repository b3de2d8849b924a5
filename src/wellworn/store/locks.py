"""Locks the scopes that a write changes, in an order that cannot deadlock.

SQLite has one writer at a time. On PostgreSQL a write locks its own scope's row first, and the
rows of others as it comes to them, to credit an outcome, share a trace or erase one. Its *reach*
is the scopes that it might come to. Most writes have none, hold one row, and need no more care.
The others follow two rules:

1. Before any row, take a guard on each scope: exclusive on your own, shared on your reach. So
   two writes never run together if one might come to the other's own scope.
2. Before the first row of another scope, take the right to enter each scope of your reach. So two
   writes never hold different parts of a common reach.

Tenants who share one team's scope therefore wait for each other only when they change it.
"""

from collections.abc import Collection, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Protocol, runtime_checkable

from wellworn.store import meta, outcomes, scopes, state
from wellworn.store.database import Connection
from wellworn.store.handle import Store
from wellworn.store.transaction import Transaction

_WHOLE_STORE = "all"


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
            _take(connection, "enter", dict.fromkeys(self._not_entered, True))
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
                    _take(connection, "guard", guards)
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
    _take(connection, "guard", {_WHOLE_STORE: True})


def _key(name: str) -> str:
    return scopes.digest(name).hex()


def _take(connection: Connection, purpose: str, is_exclusive: Mapping[str, bool]) -> None:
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
    """The scopes that this one's writes have come to. A replaced outcome or an erasure returns."""
    if tx.connection.dialect != "postgresql":
        return set()
    if (saved := meta.get(tx.connection, f"links_{tx.scope}")) is not None:
        return set(saved.split())
    # No backup or older store holds the list, so it is worked out once.
    names = {name for serving in outcomes.all_servings(tx) for name in serving.scopes}
    names.update(state.get(tx, "skills.shared_with", []))
    linked = {_key(name) for name in names - {tx.name}}
    if tx.last_seq:  # An empty scope may yet be restored into.
        _save_links(tx, linked)
    return linked


def _save_links(tx: Transaction, linked: Collection[str]) -> None:
    meta.put(tx.connection, f"links_{tx.scope}", " ".join(sorted(linked)))
