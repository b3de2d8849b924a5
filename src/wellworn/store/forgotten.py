"""Recognises inputs that were forgotten long ago, in a few bytes each and in bounded space.

A scope keeps about its last million marks. An input older than those can be imported again.
"""

import hashlib
from collections import defaultdict
from collections.abc import Iterable

from wellworn.store.transaction import Transaction

_BUCKETS = 1024
_MARKS_IN_A_BUCKET = 1024
_MARK_BYTES = 6


def _locate(identity: bytes) -> tuple[int, bytes]:
    digest = hashlib.blake2b(identity, digest_size=_MARK_BYTES + 2).digest()
    return int.from_bytes(digest[:2]) % _BUCKETS, digest[2:]


def _marks(tx: Transaction, bucket: int) -> bytes:
    query = "SELECT marks FROM forgotten_marks WHERE scope = :scope AND bucket = :bucket"
    return tx.value(query, bucket=bucket) or b""


def holds(tx: Transaction, identity: bytes) -> bool:
    bucket, mark = _locate(identity)
    return mark in _marks(tx, bucket)


def add(tx: Transaction, identities: Iterable[bytes]) -> None:
    """An identity is an encoded id or an input's digest, as for tombstones."""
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
