"""Hashes of what was erased or forgotten, which stop it from being imported again.

An erasure leaves a salted hash for good. What a retention policy forgot leaves a mark of a few
bytes, and a scope keeps about its last million of those: an older input can be imported again.
"""

import hashlib
import secrets
from collections import defaultdict
from collections.abc import Iterable

from wellworn.store.transaction import Transaction

_BUCKETS = 1024
_MARKS_IN_A_BUCKET = 1024
_MARK_BYTES = 6


def _salts(tx: Transaction) -> list[bytes]:
    return tx.column("SELECT salt FROM salts WHERE scope = :scope ORDER BY salt")


def mark(salt: bytes, identity: bytes) -> bytes:
    return hashlib.blake2b(identity, key=salt, digest_size=12).digest()


def bury(tx: Transaction, identities: Iterable[bytes]) -> None:
    """Leaves a tombstone for each identity: an encoded id or an input's digest."""
    if not (salts := _salts(tx)):
        salts = [secrets.token_bytes(16)]
        tx.run("INSERT INTO salts (scope, salt) VALUES (:scope, :salt)", salt=salts[0])
    tx.many(
        "INSERT INTO tombstones (scope, mark) VALUES (:scope, :mark) ON CONFLICT DO NOTHING",
        ({"mark": mark(salts[0], identity)} for identity in identities),
    )


def is_buried(tx: Transaction, identity: bytes) -> bool:
    """Whether it was erased, or forgotten under a retention policy."""
    return _was_forgotten(tx, identity) or any(
        tx.rows(
            "SELECT 1 FROM tombstones WHERE scope = :scope AND mark = :mark",
            mark=mark(salt, identity),
        )
        for salt in _salts(tx)
    )


def is_any_erased(tx: Transaction, identities: Iterable[bytes]) -> bool:
    """It does not iterate `identities` in a scope from which nothing was ever erased."""
    salts = _salts(tx)
    query = "SELECT 1 FROM tombstones WHERE scope = :scope AND mark = :mark"
    return bool(salts) and any(
        tx.rows(query, mark=mark(salt, identity)) for identity in identities for salt in salts
    )


def _locate(identity: bytes) -> tuple[int, bytes]:
    digest = hashlib.blake2b(identity, digest_size=_MARK_BYTES + 2).digest()
    return int.from_bytes(digest[:2]) % _BUCKETS, digest[2:]


def _marks(tx: Transaction, bucket: int) -> bytes:
    query = "SELECT marks FROM forgotten_marks WHERE scope = :scope AND bucket = :bucket"
    return tx.value(query, bucket=bucket) or b""


def _was_forgotten(tx: Transaction, identity: bytes) -> bool:
    bucket, mark = _locate(identity)
    return mark in _marks(tx, bucket)


def add_forgotten(tx: Transaction, identities: Iterable[bytes]) -> None:
    """Marks these identities as forgotten. A full bucket drops its oldest marks."""
    added: dict[int, bytes] = defaultdict(bytes)
    for bucket, mark in map(_locate, identities):
        added[bucket] += mark
    room = _MARKS_IN_A_BUCKET * _MARK_BYTES
    tx.many(
        """
        INSERT INTO forgotten_marks (scope, bucket, marks) VALUES (:scope, :bucket, :marks)
        ON CONFLICT (scope, bucket) DO UPDATE SET marks = excluded.marks
        """,
        ({"bucket": b, "marks": (_marks(tx, b) + marks)[-room:]} for b, marks in added.items()),
    )
