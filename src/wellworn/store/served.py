"""The expiring, best-effort log of what each context showed. It holds ids, never the query."""

import logging
import random
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import datetime, timedelta

import msgspec

from wellworn.base.times import to_micros
from wellworn.errors import StoreError
from wellworn.results import Served
from wellworn.store import scopes
from wellworn.store.database import Connection, Database

# No migration reaches this table. Its rows expire, so a new layout takes a new name.
SCHEMA = (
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


def encode(served: Sequence[Served], own_scope: str) -> str:
    """The scope's own name is left out, so that the list survives a move to another scope."""
    rows = [("" if s.scope == own_scope else s.scope, s.id, s.version, s.withheld) for s in served]
    return msgspec.json.encode(rows).decode()


def decode(stored: str, own_scope: str) -> tuple[Served, ...]:
    return tuple(Served(scope or own_scope, *rest) for scope, *rest in msgspec.json.decode(stored))


def probe(database: Database) -> None:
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
        row = {"context": context, "at": to_micros(now), "served": encode(served, self.name)}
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
                lists.append(decode(stored, self.name))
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
