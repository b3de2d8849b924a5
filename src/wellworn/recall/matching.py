"""How well each passage matches a query: by meaning, by terms, and by the days that it names.

Statistics are pooled over the scopes that are read together, so that their scores compare.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from wellworn.index.arrays import Array, Mask, Rows, Scores, largest
from wellworn.index.columns import Columns
from wellworn.index.directions import Directions
from wellworn.index.postings import Occurrences
from wellworn.index.scope_index import ScopeIndex
from wellworn.recall.query import Query
from wellworn.store import nearest
from wellworn.store.transaction import Transaction

_K1, _B = 1.2, 0.5  # BM25's saturation and length normalisation.
_TELLING_TERMS = 5  # A passage with a long query's five rarest terms covers the query.
# A few passages cannot show how similarities spread, so this many typical ones are assumed.
_PRIOR_PASSAGES, _PRIOR_SPREAD = 30, 0.1
_NO_SCORE = np.zeros(1, np.float32)

_DAY_SECONDS = 86_400
_EPOCH_ORDINAL = 719_163
_HALVING_DAYS = 3  # People recall a date loosely, and tell of an event some days after it.
_MAX_PERIODS = 4

# An index that leaves its vectors in PostgreSQL reads this many, and all of a group of few rows.
_BY_MEANING, _BY_TERMS, _SAMPLE = 200, 200, 200
_FEW = 1_000


@dataclass(frozen=True)
class Source:
    """One scope's index, the rows of it that count, and how similar each is to the query."""

    index: ScopeIndex
    held: Mask
    similarity: Scores
    """0 for an unrelated passage and 1 for the query itself, whatever the embedder."""
    sample: Scores | None = None
    """Typical similarities, when only the likely rows have theirs."""


@dataclass(frozen=True)
class Match:
    """Scores for each row of an index, followed by a 0 for `threads.NONE`."""

    index: ScopeIndex
    similarity: Scores
    meaning: Scores
    """The similarity, in standard deviations from that of the average passage."""
    terms: Scores
    """BM25, as a share of the best passage's."""
    coverage: Scores
    """How much of the query's terms the passage holds, each weighted by its rarity."""
    occurrences: Occurrences
    shares: Array
    """Each query term's part of a full coverage."""


def match(sources: Sequence[Source], terms: Sequence[int]) -> list[Match]:
    found = [_held_occurrences(source, terms) for source in sources]
    size = sum(int(np.count_nonzero(source.held)) for source in sources)
    holders = sum(np.bincount(occurrences.term, minlength=len(terms)) for occurrences in found)
    rarity = np.log1p((size - holders + 0.5) / (holders + 0.5))
    shares = rarity / np.sort(rarity)[-_TELLING_TERMS:].sum()

    total_length = sum(int((s.index.columns.length * s.held).sum(dtype=np.int64)) for s in sources)
    usual_length = max(total_length / max(size, 1), 1)
    bm25 = [_bm25(s.index, o, rarity, usual_length) for s, o in zip(sources, found, strict=True)]
    best = max(float(scores.max()) for scores in bm25) or 1.0

    similarities = [_padded(source.similarity * source.held) for source in sources]
    mean, spread = _distribution(sources, similarities, size)
    return [
        Match(
            index=source.index,
            similarity=similarity,
            meaning=_padded((similarity[:-1] - mean) / spread * source.held),
            terms=scores / best,
            coverage=_by_row(source.index, occurrences, shares[occurrences.term]).clip(max=1),
            occurrences=occurrences,
            shares=shares,
        )
        for source, similarity, scores, occurrences in zip(
            sources, similarities, bm25, found, strict=True
        )
    ]


def _held_occurrences(source: Source, terms: Sequence[int]) -> Occurrences:
    occurrences = source.index.postings.find(terms)
    held = source.held[occurrences.row]
    return Occurrences(*(column[held] for column in occurrences))


def _bm25(index: ScopeIndex, found: Occurrences, rarity: Array, usual_length: float) -> Scores:
    damping = _K1 * (1 - _B + _B * index.columns.length[found.row] / usual_length)
    return _by_row(index, found, rarity[found.term] * found.times / (found.times + damping))


def _by_row(index: ScopeIndex, found: Occurrences, values: Array) -> Scores:
    sums = np.zeros(len(index) + 1, np.float32)
    np.add.at(sums, found.row, values.astype(np.float32))
    return sums


def _distribution(
    sources: Sequence[Source], similarities: Sequence[Scores], size: int
) -> tuple[float, float]:
    weighted = [
        (own, 1.0) if s.sample is None else (s.sample, int(s.held.sum()) / len(s.sample))
        for s, own in zip(sources, similarities, strict=True)
    ]
    size += _PRIOR_PASSAGES
    mean = sum(weight * float(values.sum()) for values, weight in weighted) / size
    squares = sum(weight * float(np.square(values).sum()) for values, weight in weighted)
    return mean, ((squares + _PRIOR_PASSAGES * _PRIOR_SPREAD**2) / size - mean**2) ** 0.5


def _padded(scores: Scores) -> Scores:
    return np.concatenate([scores, _NO_SCORE])


def said_near(query: Query, columns: Columns, rows: Rows | slice) -> Scores:
    """1 for a passage said in a period that the query names, less with each day outside it."""
    offset = query.now.utcoffset()
    seconds = columns.at[rows] + (int(offset.total_seconds()) if offset else 0)
    day = seconds // _DAY_SECONDS + _EPOCH_ORDINAL
    return _closeness(query, day, day)


def speaks_of(query: Query, columns: Columns, rows: Rows | slice) -> Scores:
    """The same for the days that a passage mentions. "Last year" says little about one day."""
    first, last = columns.first_day[rows], columns.last_day[rows]
    asked = max(stop - start + 1 for start, stop in query.days)
    precision = np.sqrt(np.minimum(asked / (last - first + 1), 1), dtype=np.float32)
    scores: Scores = _closeness(query, first, last) * precision
    return scores


def named_alone(query: Query, columns: Columns, rows: Rows | slice) -> Scores:
    """1 for a passage of the very period, if the query asks nothing else; less the more it asks."""
    said = (said_near(query, columns, rows) == 1) * np.where(columns.first_day[rows], 0.75, 1)
    within = np.maximum(said, speaks_of(query, columns, rows) == 1)
    scores: Scores = (within / (1 + query.topic_size) ** 2).astype(np.float32)
    return scores


def _closeness(query: Query, first: Array, last: Array) -> Scores:
    gaps = [np.maximum(start - last, first - stop) for start, stop in query.days[:_MAX_PERIODS]]
    gap = np.minimum.reduce(gaps).clip(min=0).astype(np.float32)
    closeness: Scores = 1 / (1 + np.square(gap / _HALVING_DAYS))
    return closeness


def likely_rows(
    tx: Transaction, index: ScopeIndex, allowed: Mask, vector: Scores, terms: Sequence[int]
) -> Rows:
    """The rows whose vectors are worth reading, for an index that holds none.

    They are pgvector's nearest, what it has yet to index, the best by terms, and their neighbours.
    """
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
    return index.threads.around(np.flatnonzero(picked & allowed), allowed)


def sample_rows(index: ScopeIndex) -> Rows:
    """Evenly spaced rows, which show how the similarities of all of them spread."""
    return np.linspace(0, len(index) - 1, min(_SAMPLE, len(index))).astype(np.intp)


def directions_of(tx: Transaction, index: ScopeIndex, rows: Rows, width: int) -> Directions:
    columns = index.columns
    seqs = columns.seq[rows].tolist()
    vectors = nearest.vectors_of(tx, seqs)
    keys = zip(seqs, columns.version[rows].tolist(), columns.start[rows].tolist(), strict=True)
    return Directions.empty(width, len(rows)).extended([vectors.get(key) for key in keys])
