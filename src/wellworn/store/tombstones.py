"""Salted hashes of what was removed, which stop it from being imported again."""

import hashlib
import secrets
from collections.abc import Iterable
from datetime import datetime

from wellworn.store.transaction import Transaction
from wellworn.times import to_micros


def _salts(tx: Transaction) -> list[bytes]:
    return tx.column("SELECT salt FROM salts WHERE scope = :scope ORDER BY salt")


def _mark(salt: bytes, identity: bytes) -> bytes:
    return hashlib.blake2b(identity, key=salt, digest_size=12).digest()


def bury(tx: Transaction, identities: Iterable[bytes], until: datetime | None = None) -> None:
    """An identity is an encoded id or an input's digest. Without `until`, it stays for good."""
    if not (salts := _salts(tx)):
        salts = [secrets.token_bytes(16)]
        tx.run("INSERT INTO salts (scope, salt) VALUES (:scope, :salt)", salt=salts[0])
    expires = to_micros(until) if until else None
    tx.many(
        """
        INSERT INTO tombstones (scope, mark, expires) VALUES (:scope, :mark, :expires)
        ON CONFLICT (scope, mark) DO UPDATE SET expires = excluded.expires
        WHERE tombstones.expires IS NOT NULL
        """,
        ({"mark": _mark(salts[0], identity), "expires": expires} for identity in identities),
    )


def is_buried(tx: Transaction, identity: bytes) -> bool:
    return any(
        tx.rows(
            "SELECT 1 FROM tombstones WHERE scope = :scope AND mark = :mark",
            mark=_mark(salt, identity),
        )
        for salt in _salts(tx)
    )


def expire(tx: Transaction, now: datetime) -> None:
    tx.run("DELETE FROM tombstones WHERE scope = :scope AND expires < :now", now=to_micros(now))
