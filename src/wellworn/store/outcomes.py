"""What each context showed, and the credit that its outcome gives to those records.

Until a context has an outcome it is only in the served log, which expires and is best-effort. That
log holds ids, never the query.
"""

import logging
import random
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import datetime, timedelta

import msgspec

from wellworn.api.results import Served
from wellworn.base.times import to_micros
from wellworn.errors import StoreError
from wellworn.store import scopes
from wellworn.store.transaction import Connection, Database, Transaction

# No migration reaches this table. Its rows expire, so a new layout takes a new name.
SERVED_SCHEMA = (
    """
    CREATE TABLE IF NOT EXISTS served (
        scope   BYTEA  NOT NULL,
        context TEXT   NOT NULL,
        at      BIGINT NOT NULL,
        served  TEXT   NOT NULL,
        PRIMARY KEY (scope, context)
    )
    """,
    "CREATE INDEX IF NOT EXISTS served_by_time ON served (scope, at)",
)
_EXPIRY_CHANCE = 1 / 64

_log = logging.getLogger("wellworn")
_draw = random.Random()


@dataclass(frozen=True)
class Serving:
    context: str
    served: tuple[Served, ...]
    episode: str | None = None
    outcome: float | None = None

    @property
    def trial(self) -> str:
        return self.episode or self.context

    @property
    def scopes(self) -> set[str]:
        return {entry.scope for entry in self.served}


@dataclass(frozen=True)
class Credit:
    record: str
    version: int
    withheld: bool
    value: float


def _servings(tx: Transaction, condition: str, **parameters: object) -> list[Serving]:
    rows = tx.rows(
        f"""
        SELECT context, served, record, outcome FROM servings WHERE scope = :scope AND {condition}
        """,
        **parameters,
    )
    return [Serving(row[0], decode_served(row[1], tx.name), *row[2:]) for row in rows]


def serving(tx: Transaction, context: str) -> Serving | None:
    return next(iter(_servings(tx, "context = :context", context=context)), None)


def servings_of(tx: Transaction, episodes: Collection[str]) -> list[Serving]:
    return _servings(tx, "record IN :episodes", episodes=episodes)


def all_servings(tx: Transaction) -> list[Serving]:
    return _servings(tx, "1 = 1")


def put_serving(tx: Transaction, entry: Serving) -> None:
    tx.run(
        """
        INSERT INTO servings (scope, context, record, outcome, served)
        VALUES (:scope, :context, :episode, :outcome, :served)
        ON CONFLICT (scope, context) DO UPDATE
        SET record = excluded.record, outcome = excluded.outcome
        """,
        context=entry.context,
        episode=entry.episode,
        outcome=entry.outcome,
        served=encode_served(entry.served, tx.name),
    )


def credits_of_trial(tx: Transaction, trial: str) -> dict[str, Credit]:
    rows = tx.rows(
        """
        SELECT record, version, withheld, value FROM credits
        WHERE scope = :scope AND trial = :trial
        """,
        trial=trial,
    )
    return {row[0]: Credit(row[0], row[1], bool(row[2]), row[3]) for row in rows}


def put_credit(tx: Transaction, trial: str, credit: Credit) -> None:
    tx.run(
        """
        INSERT INTO credits (scope, record, trial, version, withheld, value, ordinal)
        VALUES (:scope, :record, :trial, :version, :withheld, :value, 1 + COALESCE(
            (SELECT MAX(ordinal) FROM credits WHERE scope = :scope AND record = :record), 0
        ))
        ON CONFLICT (scope, record, trial) DO UPDATE
        SET version = excluded.version, withheld = excluded.withheld, value = excluded.value
        """,
        record=credit.record,
        trial=trial,
        version=credit.version,
        withheld=int(credit.withheld),
        value=credit.value,
    )


def delete_credit(tx: Transaction, trial: str, record: str) -> None:
    tx.run(
        "DELETE FROM credits WHERE scope = :scope AND record = :record AND trial = :trial",
        record=record,
        trial=trial,
    )


def latest_values(tx: Transaction, record: str, count: int) -> list[float]:
    """The outcomes of the last tasks that were shown this record, oldest first."""
    values = tx.column(
        """
        SELECT value FROM credits WHERE scope = :scope AND record = :record AND withheld = 0
        ORDER BY ordinal DESC LIMIT :count
        """,
        record=record,
        count=count,
    )
    return values[::-1]


# The served log


def encode_served(served: Sequence[Served], own_scope: str) -> str:
    """The scope's own name is left out, so that the list survives a move to another scope."""
    rows = [("" if s.scope == own_scope else s.scope, s.id, s.version, s.withheld) for s in served]
    return msgspec.json.encode(rows).decode()


def decode_served(stored: str, own_scope: str) -> tuple[Served, ...]:
    return tuple(Served(scope or own_scope, *rest) for scope, *rest in msgspec.json.decode(stored))


def probe_served_log(database: Database) -> None:
    """Raises `StoreError` unless the log can be written to."""
    with database.scratch() as connection:
        connection.run("DELETE FROM served WHERE scope = :scope", {"scope": b""})


@dataclass(frozen=True)
class ServedLog:
    """One scope's part of the log."""

    database: Database
    name: str

    @property
    def digest(self) -> bytes:
        return scopes.digest(self.name)

    def add(self, context: str, served: Sequence[Served], now: datetime, ttl: timedelta) -> None:
        row = {"context": context, "at": to_micros(now), "served": encode_served(served, self.name)}
        with self._best_effort(), self.database.scratch() as connection:
            connection.run(
                """
                INSERT INTO served (scope, context, at, served)
                VALUES (:scope, :context, :at, :served)
                """,
                {**row, "scope": self.digest},
            )
            if _draw.random() < _EXPIRY_CHANCE:
                self._delete_before(connection, to_micros(now - ttl))

    def get(self, context: str, since: datetime) -> tuple[Served, ...] | None:
        found = self._lists("context = :context AND at >= :at", since, context)
        return found[0] if found else None

    def ids_since(self, since: datetime) -> set[str]:
        """The records that were shown from `since` on."""
        lists = self._lists("at >= :at", since)
        return {entry.id for served in lists for entry in served if not entry.withheld}

    def latest(self, since: datetime, limit: int) -> list[tuple[str, int, tuple[Served, ...]]]:
        """The id, time and content of the last contexts that were not empty, newest first."""
        rows, found = [], []
        with self._best_effort(), self.database.scratch() as connection:
            rows = connection.rows(
                """
                SELECT context, at, served FROM served
                WHERE scope = :scope AND at >= :at AND served <> '[]' ORDER BY at DESC LIMIT :limit
                """,
                {"scope": self.digest, "at": to_micros(since), "limit": limit},
            )
        for context, at, stored in rows:
            with suppress(ValueError, TypeError):  # A damaged row.
                found.append((context, at, decode_served(stored, self.name)))
        return found

    def clear(self) -> None:
        with self._best_effort(), self.database.scratch() as connection:
            self._delete_before(connection, 2**62)

    def _lists(
        self, condition: str, since: datetime, context: str = ""
    ) -> list[tuple[Served, ...]]:
        rows = []
        with self._best_effort(), self.database.scratch() as connection:
            rows = connection.rows(
                f"SELECT served FROM served WHERE scope = :scope AND {condition}",
                {"scope": self.digest, "at": to_micros(since), "context": context},
            )
        lists = []
        for (stored,) in rows:
            with suppress(ValueError, TypeError):  # Damage inside a row, which SQLite cannot see.
                lists.append(decode_served(stored, self.name))
        return lists

    def _delete_before(self, connection: Connection, micros: int) -> None:
        connection.run(
            "DELETE FROM served WHERE scope = :scope AND at < :at",
            {"scope": self.digest, "at": micros},
        )

    @contextmanager
    def _best_effort(self) -> Iterator[None]:
        try:
            yield
        except StoreError as error:
            _log.warning("The log of served contexts is unavailable. %s", error)
