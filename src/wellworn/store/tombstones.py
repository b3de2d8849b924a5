"""Salted hashes of what was erased, which stop it from being imported again."""

import hashlib
import secrets
from collections.abc import Iterable

from wellworn.store import forgotten
from wellworn.store.transaction import Transaction


def _salts(tx: Transaction) -> list[bytes]:
    return tx.column("SELECT salt FROM salts WHERE scope = :scope ORDER BY salt")


def mark(salt: bytes, identity: bytes) -> bytes:
    return hashlib.blake2b(identity, key=salt, digest_size=12).digest()


def bury(tx: Transaction, identities: Iterable[bytes]) -> None:
    """An identity is an encoded id or an input's digest."""
    if not (salts := _salts(tx)):
        salts = [secrets.token_bytes(16)]
        tx.run("INSERT INTO salts (scope, salt) VALUES (:scope, :salt)", salt=salts[0])
    tx.many(
        "INSERT INTO tombstones (scope, mark) VALUES (:scope, :mark) ON CONFLICT DO NOTHING",
        ({"mark": mark(salts[0], identity)} for identity in identities),
    )


def is_buried(tx: Transaction, identity: bytes) -> bool:
    """Whether it was erased, or forgotten under a retention policy."""
    return forgotten.holds(tx, identity) or any(
        tx.rows(
            "SELECT 1 FROM tombstones WHERE scope = :scope AND mark = :mark",
            mark=mark(salt, identity),
        )
        for salt in _salts(tx)
    )
