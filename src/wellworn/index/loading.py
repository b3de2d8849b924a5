"""Builds a scope's index from the store, and brings one up to date from the change log."""

from collections.abc import Mapping

import numpy as np

from wellworn.index import blocks
from wellworn.index.arrays import Array, Mask
from wellworn.index.columns import Batch, Columns
from wellworn.index.directions import Directions
from wellworn.index.metadata import MetadataIndex
from wellworn.index.postings import Postings
from wellworn.index.scope_index import GONE, STATUS_CODES, ScopeIndex
from wellworn.index.threads import Threads
from wellworn.records import KINDS
from wellworn.store import indexing, nearest
from wellworn.store.meta import EmbedderMark
from wellworn.store.transaction import Transaction

_MAX_GONE_SHARE = 0.25


def load(tx: Transaction) -> ScopeIndex:
    numbers = range(tx.last_seq // blocks.BLOCK_RECORDS + 1)
    parts = [blocks.read(tx, number) for number in numbers]
    columns = Columns.empty().extended(np.concatenate([part.table for part in parts]))
    segments, size = [], 0
    for table, segment in parts:
        segments.append(segment._replace(rows=segment.rows + size))
        size += len(table)

    width = EmbedderMark.from_json(tx.embedder).width if tx.embedder else 0
    if nearest.revision(tx) is not None:
        width = 0
    directions = Directions.empty(width, capacity=size + size // 2)
    for number, part in zip(numbers, parts, strict=True):
        blank = [None] * len(part.table)
        directions = directions.extended(
            indexing.vectors_in(tx, blocks.seqs_of(number)) if width else blank
        )

    status = np.full(size, STATUS_CODES["active"], np.uint8)
    _set_statuses(status, columns.seq, indexing.inactive(tx))
    threads = Threads.of(columns, _linkable(columns, status))
    postings = Postings(tuple(segments))
    return ScopeIndex(
        tx.revision, tx.embedder, columns, status, directions, postings, threads, MetadataIndex()
    )


def catch_up(index: ScopeIndex, tx: Transaction) -> ScopeIndex:
    """The index at the transaction's revision. Only the latest index of a scope may be given."""
    if index.revision < tx.horizon or index.embedder != tx.embedder or not len(index):
        return load(tx)
    changed = indexing.changed_since(tx, index.revision)
    indexed_again = [seq for seq, _, revision in changed if revision > index.revision]
    stale = indexed_again + indexing.removed_since(tx, index.revision)
    newest = index.columns.seq.max()
    gone = np.isin(index.columns.seq, [seq for seq in stale if seq <= newest])
    wasted = np.count_nonzero(gone | (index.status == GONE))
    if len(changed) > blocks.BLOCK_RECORDS or wasted > _MAX_GONE_SHARE * len(index):
        return load(tx)

    passages = indexing.passages_of(tx, indexed_again) if indexed_again else []
    batch = Batch.of(passages)
    columns = index.columns.extended(batch.table)
    status = np.concatenate([index.status, np.zeros(len(passages), np.uint8)])
    status[: len(index)][gone] = GONE
    _set_statuses(status, columns.seq, {seq: name for seq, name, _ in changed})

    linkable = _linkable(columns, status)
    reordered = (gone & _linkable(index.columns, index.status)).any()
    return ScopeIndex(
        tx.revision,
        tx.embedder,
        columns,
        status,
        index.directions.extended([passage[-1] for passage in passages]),
        index.postings.extended(batch.terms, batch.rows + len(index)),
        Threads.of(columns, linkable) if reordered else index.threads.extended(columns, linkable),
        index.metadata,
    )


def _set_statuses(status: Array, seqs: Array, by_seq: Mapping[int, str]) -> None:
    if by_seq:
        rows = np.flatnonzero(seqs >= min(by_seq))
        rows = rows[np.isin(seqs[rows], list(by_seq)) & (status[rows] != GONE)]
        status[rows] = [STATUS_CODES[by_seq[seq]] for seq in seqs[rows].tolist()]


def _linkable(columns: Columns, status: Array) -> Mask:
    """The current passages of messages: only they have neighbours."""
    current: Mask = (columns.until == indexing.FOREVER) & (status != GONE)
    current &= columns.kind == KINDS.index("message")
    return current
