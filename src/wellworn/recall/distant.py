"""Similarities for an index that holds no vectors: they are read for the likely rows alone."""

from collections.abc import Sequence

import numpy as np

from wellworn.index.arrays import Mask, Rows, Scores, largest
from wellworn.index.directions import Directions
from wellworn.index.scope_index import ScopeIndex
from wellworn.recall.candidates import with_neighbours
from wellworn.recall.matching import Source, match
from wellworn.store import nearest
from wellworn.store.transaction import Transaction

_BY_MEANING, _BY_TERMS, _SAMPLE = 200, 200, 200
_FEW = 1_000


def likely_rows(
    tx: Transaction, index: ScopeIndex, allowed: Mask, vector: Scores, terms: Sequence[int]
) -> Rows:
    """pgvector's nearest, the best by terms, what it has yet to index, and their neighbours."""
    (found,) = match([Source(index, allowed, np.zeros(len(index), np.float32))], terms)
    since = nearest.revision(tx)
    seqs = [] if since is None else nearest.search(tx, vector.tolist(), _BY_MEANING)
    seqs += nearest.indexed_since(tx, since or 0)
    picked = np.isin(index.columns.seq, seqs)
    picked[largest(found.terms[:-1], _BY_TERMS)] = True
    # The nearest are mostly messages, and know nothing of filters.
    for group in (allowed, allowed & ~index.has_kind(["message"])):
        if np.count_nonzero(group) <= _FEW:
            picked |= group
    return with_neighbours(found, np.flatnonzero(picked & allowed), allowed)


def sample_rows(index: ScopeIndex) -> Rows:
    """Evenly spaced rows, which show how the similarities of all of them spread."""
    return np.linspace(0, len(index) - 1, min(_SAMPLE, len(index))).astype(np.intp)


def directions_of(tx: Transaction, index: ScopeIndex, rows: Rows, width: int) -> Directions:
    columns = index.columns
    seqs = columns.seq[rows].tolist()
    vectors = nearest.vectors_of(tx, seqs)
    keys = zip(seqs, columns.version[rows].tolist(), columns.start[rows].tolist(), strict=True)
    return Directions.empty(width, len(rows)).extended([vectors.get(key) for key in keys])
