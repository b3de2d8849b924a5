"""How close passages are to the periods that a query names."""

import numpy as np

from wellworn.index.arrays import Array, Rows, Scores
from wellworn.index.columns import Columns
from wellworn.recall.query import Query

_DAY_SECONDS = 86_400
_EPOCH_ORDINAL = 719_163
_HALVING_DAYS = 3  # People recall a date loosely, and tell of an event some days after it.
_MAX_PERIODS = 4


def said_near(query: Query, columns: Columns, rows: Rows | slice) -> Scores:
    """1 for a passage said within one of the periods, falling towards 0 with the days between."""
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
