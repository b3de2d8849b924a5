"""Loads scopes' indexes, brings them up to date, and keeps the latest within a bound on memory.

An index loads quickly from *blocks*: packed copies of the cues and postings of runs of records.
Vectors are not packed, since they are most of a store's size and quick to read as they are.
"""

import io
import threading
import zlib
from collections import OrderedDict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from wellworn.index.columns import ROW, Array, Batch, Columns, Mask, Threads, is_among
from wellworn.index.scope_index import (
    GONE,
    STATUS_CODES,
    Embeddings,
    MetadataIndex,
    Postings,
    ScopeIndex,
    Segment,
)
from wellworn.records import KINDS
from wellworn.store import passages, pgvector
from wellworn.store.schema import EmbedderMark
from wellworn.store.transaction import Transaction

_MAX_BYTES = 256 * 2**20
_MAX_SCOPES = 2048
"""Past either, the least recently used go. The scope in use stays, however large it is."""
_OVERHEAD_BYTES = 16 * 2**10

_MAX_GONE_SHARE = 0.25

_BLOCK_RECORDS = 4096
# A discarded block waits this many writes, so that a run of changes to it packs it only once.
_COOLING_REVISIONS = 64
_CHECKSUM_BYTES = 4


@dataclass
class _Entry:
    index: ScopeIndex | None = None
    size: int = 0
    updating: threading.Lock = field(default_factory=threading.Lock)


class IndexCache:
    """The indexes of the scopes that were searched most recently."""

    def __init__(self) -> None:
        self._entries: OrderedDict[int, _Entry] = OrderedDict()
        self._size = 0
        self._lock = threading.Lock()

    def get(self, tx: Transaction) -> ScopeIndex:
        """The scope's index as the reader `tx` sees it, or newer if another reader was first."""
        with self._lock:
            entry = self._entries.setdefault(tx.scope, _Entry())
            self._entries.move_to_end(tx.scope)
        with entry.updating:
            index = entry.index
            if index is None or index.revision < tx.revision or index.embedder != tx.embedder:
                index = entry.index = _load(tx) if index is None else _catch_up(index, tx)
                self._account(tx.scope, entry, index.size_in_bytes + _OVERHEAD_BYTES)
        return index

    def _account(self, scope: int, entry: _Entry, size: int) -> None:
        """Records an index's new size, and evicts the least recently used that no longer fit."""
        with self._lock:
            if self._entries.get(scope) is entry:
                self._size += size - entry.size
                entry.size = size
            # The scope in use stays, however large it is.
            while len(self._entries) > (1 if self._size > _MAX_BYTES else _MAX_SCOPES):
                self._size -= self._entries.popitem(last=False)[1].size


# Loading an index, and catching up from the change log


def _load(tx: Transaction) -> ScopeIndex:
    numbers = range(tx.last_seq // _BLOCK_RECORDS + 1)
    parts = [_read_block(tx, number) for number in numbers]
    columns = Columns.empty().extended(np.concatenate([part.table for part in parts]))
    segments, size = [], 0
    for table, segment in parts:
        segments.append(segment._replace(rows=segment.rows + size))
        size += len(table)

    width = EmbedderMark.from_json(tx.embedder).width if tx.embedder else 0
    if pgvector.revision(tx) is not None:
        width = 0
    embeddings = Embeddings.empty(width, capacity=size + size // 2)
    for number, part in zip(numbers, parts, strict=True):
        blank = [None] * len(part.table)
        embeddings = embeddings.extended(
            passages.vectors_in(tx, _seqs_of(number)) if width else blank
        )

    status = np.full(size, STATUS_CODES["active"], np.uint8)
    _set_statuses(status, columns.seq, passages.inactive(tx))
    threads = Threads.of(columns, _linkable(columns, status))
    postings = Postings(tuple(segments))
    return ScopeIndex(
        tx.revision, tx.embedder, columns, status, embeddings, postings, threads, MetadataIndex()
    )


def _catch_up(index: ScopeIndex, tx: Transaction) -> ScopeIndex:
    """The index at the transaction's revision. Only the latest index of a scope may be given."""
    if index.revision < tx.horizon or index.embedder != tx.embedder or not len(index):
        return _load(tx)
    changed = passages.changed_since(tx, index.revision)
    indexed_again = [seq for seq, _, revision in changed if revision > index.revision]
    stale = indexed_again + passages.removed_since(tx, index.revision)
    newest = index.columns.seq.max()
    gone = is_among(index.columns.seq, [seq for seq in stale if seq <= newest])
    wasted = np.count_nonzero(gone | (index.status == GONE))
    if len(changed) > _BLOCK_RECORDS or wasted > _MAX_GONE_SHARE * len(index):
        return _load(tx)

    added = passages.passages_of(tx, indexed_again) if indexed_again else []
    batch = Batch.of(added)
    columns = index.columns.extended(batch.table)
    status = np.concatenate([index.status, np.zeros(len(added), np.uint8)])
    status[: len(index)][gone] = GONE
    _set_statuses(status, columns.seq, {seq: name for seq, name, _ in changed})

    linkable = _linkable(columns, status)
    reordered = (gone & _linkable(index.columns, index.status)).any()
    return ScopeIndex(
        tx.revision,
        tx.embedder,
        columns,
        status,
        index.embeddings.extended([passage[-1] for passage in added]),
        index.postings.extended(batch.terms, batch.rows + len(index)),
        Threads.of(columns, linkable) if reordered else index.threads.extended(columns, linkable),
        index.metadata,
    )


def _set_statuses(status: Array, seqs: Array, by_seq: Mapping[int, str]) -> None:
    if by_seq:
        rows = np.flatnonzero(seqs >= min(by_seq))
        rows = rows[is_among(seqs[rows], by_seq) & (status[rows] != GONE)]
        status[rows] = [STATUS_CODES[by_seq[seq]] for seq in seqs[rows].tolist()]


def _linkable(columns: Columns, status: Array) -> Mask:
    """The current passages of messages: only they have neighbours."""
    current: Mask = (columns.until == passages.FOREVER) & (status != GONE)
    current &= columns.kind == KINDS.index("message")
    return current


# Blocks


class _Block(NamedTuple):
    table: Array
    postings: Segment


def _seqs_of(number: int) -> range:
    return range(number * _BLOCK_RECORDS, (number + 1) * _BLOCK_RECORDS)


def _read_block(tx: Transaction, number: int) -> _Block:
    """A block from its packed copy, or from its passages if the copy is missing or damaged."""
    body = passages.block(tx, number)
    return (_unpack(body) if body else None) or _block_from_passages(tx, number)


def pack_due_blocks(tx: Transaction) -> None:
    """Packs the blocks that have filled up, and one that was discarded a while ago."""
    full = range(tx.last_seq // _BLOCK_RECORDS)
    if not full:
        return
    known = passages.blocks(tx)
    cooled_by = tx.revision - _COOLING_REVISIONS
    cooled = [number for number, discarded in known.items() if discarded and discarded <= cooled_by]
    for number in [number for number in full if number not in known] + cooled[:1]:
        passages.put_block(tx, number, _pack(_block_from_passages(tx, number)))


def discard_blocks(tx: Transaction, seqs: Iterable[int]) -> None:
    """Empties the blocks of records whose passages are being changed or removed."""
    if tx.last_seq >= _BLOCK_RECORDS:
        passages.discard_blocks(tx, {seq // _BLOCK_RECORDS for seq in seqs})


def discard_all_blocks(tx: Transaction) -> None:
    """Has every block packed afresh when this write ends."""
    passages.delete_blocks(tx)


def count_damaged_blocks(tx: Transaction) -> int:
    bodies = (passages.block(tx, number) for number in passages.blocks(tx))
    return sum(_unpack(body) is None for body in bodies if body)


def _block_from_passages(tx: Transaction, number: int) -> _Block:
    batch = Batch.of(passages.passages_in(tx, _seqs_of(number)))
    return _Block(batch.table, Segment.of(batch.terms, batch.rows))


def _pack(block: _Block) -> bytes:
    terms, offsets, rows = block.postings
    stream = io.BytesIO()
    for array in (block.table, terms, offsets, rows.astype(np.min_scalar_type(len(block.table)))):
        np.save(stream, array)
    return _checksum(stream.getvalue()) + stream.getvalue()


def _unpack(body: bytes) -> _Block | None:
    """`None` if the packed copy is damaged, or has another layout."""
    checksum, content = body[:_CHECKSUM_BYTES], body[_CHECKSUM_BYTES:]
    if not isinstance(content, bytes) or not content or checksum != _checksum(content):
        return None
    stream = io.BytesIO(content)
    table, terms, offsets, rows = (np.load(stream) for _ in range(4))
    return (
        _Block(table, Segment(terms, offsets, rows.astype(np.int32)))
        if table.dtype == ROW
        else None
    )


def _checksum(content: bytes) -> bytes:
    return zlib.crc32(content).to_bytes(_CHECKSUM_BYTES)
