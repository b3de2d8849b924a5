"""What a scope has besides records: its head row, its named state and its change log."""

import hashlib
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import msgspec

from wellworn.api.results import ModelUsage
from wellworn.store.transaction import Connection, Row, Transaction

_HEAD = """
    SELECT s.id, s.revision, s.horizon, s.last_seq, s.settings,
           (SELECT value FROM meta WHERE name = 'embedder')
    FROM scopes s WHERE s.digest = :digest
"""
_NEXT_NUMBER = "(SELECT COALESCE(MAX(id), 0) + 1 FROM scopes)"
_MICROSECONDS = "CAST(EXTRACT(EPOCH FROM clock_timestamp()) * 1000000 AS BIGINT)"

_MODEL_USAGE = "model usage"

_REMOVALS_KEPT = 5_000


def digest(name: str) -> bytes:
    """Stands for a scope's name where the name itself must not stay."""
    return hashlib.blake2b(name.encode(), person=b"wellworn scope", digest_size=16).digest()


def begin_read(connection: Connection, name: str, digest: bytes) -> Transaction:
    rows = connection.rows(_HEAD, {"digest": digest})
    return Transaction(connection, name, *(rows[0] if rows else (0, 0, 0, 0, "{}", None)))


def begin_write(connection: Connection, name: str, digest: bytes) -> Transaction:
    """Locks the scope, creating it if need be. Its writers then commit in revision order."""
    tx = Transaction(connection, name, *_locked_head(connection, digest))
    tx.revision += 1
    return tx


def _locked_head(connection: Connection, digest: bytes) -> Row:
    lock, number = "", _NEXT_NUMBER
    if connection.dialect == "postgresql":
        # Two new scopes that chose one number would wait for each other. The clock parts them.
        lock, number = " FOR UPDATE OF s", f"GREATEST({_NEXT_NUMBER}, {_MICROSECONDS})"
    while not (rows := connection.rows(_HEAD + lock, {"digest": digest})):
        connection.run(
            f"INSERT INTO scopes (id, digest) VALUES ({number}, :digest) ON CONFLICT DO NOTHING",
            {"digest": digest},
        )
    return rows[0]


def finish_write(tx: Transaction) -> None:
    if tx.changed:
        tx.run(
            """
            UPDATE scopes SET name = :name, revision = :revision, horizon = :horizon,
                              last_seq = :last_seq, settings = :settings
            WHERE id = :scope
            """,
            name=tx.name or None,
            revision=tx.revision,
            horizon=tx.horizon,
            last_seq=tx.last_seq,
            settings=tx.settings,
        )


def set_settings(tx: Transaction, settings: str) -> None:
    tx.changed |= settings != tx.settings
    tx.settings = settings


def expire_caches(tx: Transaction) -> None:
    """For a change that the log does not list: whatever follows the log must start afresh."""
    tx.horizon, tx.changed = tx.revision, True


def clear_name(tx: Transaction) -> None:
    """Takes an emptied scope's name and settings off its row."""
    tx.name, tx.settings = "", "{}"
    expire_caches(tx)


def heads(connection: Connection) -> list[tuple[str | None, bytes]]:
    """The name and digest of every scope, erased ones too."""
    return connection.rows("SELECT name, digest FROM scopes WHERE revision > 0 ORDER BY id")


def names(connection: Connection) -> list[str]:
    """The scopes that hold anything."""
    rows = connection.rows("SELECT name FROM scopes WHERE name IS NOT NULL")
    return sorted(name for (name,) in rows)


# Cursors and counters, as JSON under a name. Never users' text.


def get_state(tx: Transaction, name: str, default: Any = None) -> Any:
    stored = tx.value("SELECT value FROM state WHERE scope = :scope AND name = :name", name=name)
    return default if stored is None else msgspec.json.decode(stored)


def put_state(tx: Transaction, name: str, value: Any) -> None:
    tx.run(
        """
        INSERT INTO state (scope, name, value) VALUES (:scope, :name, :value)
        ON CONFLICT (scope, name) DO UPDATE SET value = excluded.value
        WHERE state.value <> excluded.value
        """,
        name=name,
        value=msgspec.json.encode(value).decode(),
    )


def model_usage(tx: Transaction) -> ModelUsage:
    return ModelUsage.from_dict(get_state(tx, _MODEL_USAGE, {}))


def add_model_usage(tx: Transaction, counts: Mapping[str, int]) -> None:
    # A scope that was erased during the call must not come back for the sake of a counter.
    if tx.value("SELECT name FROM scopes WHERE id = :scope") is not None:
        put_state(tx, _MODEL_USAGE, Counter(get_state(tx, _MODEL_USAGE, {})) + Counter(counts))


# The change log, from which caches, sync and sleep catch up. It holds no text.


@dataclass(frozen=True)
class Changes:
    changed: list[int]
    """The `seq` of each record that was added or changed."""
    removed: dict[int, str]
    """The id of each record that was removed, by `seq`."""


def changes_since(tx: Transaction, revision: int) -> Changes | None:
    """What happened after `revision`; `None` if the log is too short to say, so start afresh."""
    if 0 < revision < tx.horizon or revision > tx.revision:
        return None
    changed = tx.column(
        "SELECT seq FROM records WHERE scope = :scope AND revision > :revision", revision=revision
    )
    removed = tx.rows(
        "SELECT seq, id FROM removals WHERE scope = :scope AND revision > :revision",
        revision=revision,
    )
    return Changes(sorted(changed), dict(removed))


def trim_changes(tx: Transaction) -> None:
    """Drops the oldest removals, so that the log stays bounded."""
    horizon = tx.value(
        """
        SELECT revision FROM removals WHERE scope = :scope
        ORDER BY revision DESC LIMIT 1 OFFSET :kept
        """,
        kept=_REMOVALS_KEPT,
    )
    if horizon is not None:
        tx.run("DELETE FROM removals WHERE scope = :scope AND revision <= :last", last=horizon)
        tx.horizon = max(tx.horizon, horizon)
