"""The row that heads each scope: its number, revision and settings."""

import hashlib

from wellworn.store.database import Connection, Row
from wellworn.store.transaction import Transaction

_HEAD = """
    SELECT s.id, s.revision, s.horizon, s.last_seq, s.settings,
           (SELECT value FROM meta WHERE name = 'embedder')
    FROM scopes s WHERE s.digest = :digest
"""
_NEXT_NUMBER = "(SELECT COALESCE(MAX(id), 0) + 1 FROM scopes)"
_MICROSECONDS = "CAST(EXTRACT(EPOCH FROM clock_timestamp()) * 1000000 AS BIGINT)"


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


def strike(tx: Transaction) -> None:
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
