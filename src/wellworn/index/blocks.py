"""Packed copies of the cues and postings of runs of records, from which an index loads quickly.

Vectors are not packed: they are most of a store's size, and quick to read as they are.
"""

import io
import zlib
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from wellworn.index.arrays import Array
from wellworn.index.columns import ROW, Batch
from wellworn.index.postings import Segment
from wellworn.store import indexing
from wellworn.store.transaction import Transaction

BLOCK_RECORDS = 4096
# A discarded block waits this many writes, so that a run of changes to it packs it only once.
_COOLING_REVISIONS = 64
_CHECKSUM_BYTES = 4


class Block(NamedTuple):
    table: Array
    postings: Segment


def seqs_of(number: int) -> range:
    return range(number * BLOCK_RECORDS, (number + 1) * BLOCK_RECORDS)


def read(tx: Transaction, number: int) -> Block:
    """A block from its packed copy, or from its passages if the copy is missing or damaged."""
    body = indexing.block(tx, number)
    return (_unpack(body) if body else None) or _gather(tx, number)


def pack_due(tx: Transaction) -> None:
    """Packs the blocks that have filled up, and one that was discarded a while ago."""
    full = range(tx.last_seq // BLOCK_RECORDS)
    if not full:
        return
    known = indexing.blocks(tx)
    cooled_by = tx.revision - _COOLING_REVISIONS
    cooled = [number for number, discarded in known.items() if discarded and discarded <= cooled_by]
    for number in [number for number in full if number not in known] + cooled[:1]:
        indexing.put_block(tx, number, _pack(_gather(tx, number)))


def discard(tx: Transaction, seqs: Iterable[int]) -> None:
    """Empties the blocks of records whose passages are being changed or removed."""
    if tx.last_seq >= BLOCK_RECORDS:
        indexing.discard_blocks(tx, {seq // BLOCK_RECORDS for seq in seqs})


def discard_all(tx: Transaction) -> None:
    """Has every block packed afresh when this write ends."""
    indexing.delete_blocks(tx)


def count_damaged(tx: Transaction) -> int:
    bodies = (indexing.block(tx, number) for number in indexing.blocks(tx))
    return sum(_unpack(body) is None for body in bodies if body)


def _gather(tx: Transaction, number: int) -> Block:
    batch = Batch.of(indexing.passages_in(tx, seqs_of(number)))
    return Block(batch.table, Segment.of(batch.terms, batch.rows))


def _pack(block: Block) -> bytes:
    terms, offsets, rows = block.postings
    stream = io.BytesIO()
    for array in (block.table, terms, offsets, rows.astype(np.min_scalar_type(len(block.table)))):
        np.save(stream, array)
    return _checksum(stream.getvalue()) + stream.getvalue()


def _unpack(body: bytes) -> Block | None:
    checksum, content = body[:_CHECKSUM_BYTES], body[_CHECKSUM_BYTES:]
    if not isinstance(content, bytes) or not content or checksum != _checksum(content):
        return None
    stream = io.BytesIO(content)
    table, terms, offsets, rows = (np.load(stream) for _ in range(4))
    return (
        Block(table, Segment(terms, offsets, rows.astype(np.int32))) if table.dtype == ROW else None
    )


def _checksum(content: bytes) -> bytes:
    return zlib.crc32(content).to_bytes(_CHECKSUM_BYTES)
