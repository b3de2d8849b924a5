"""Where to stop reading a ranking: reading records costs more than scoring rows."""

import math

import numpy as np

from wellworn.index.arrays import Array, Mask, Rows, first_equal, is_among
from wellworn.index.columns import Columns
from wellworn.recall.request import Request, shares
from wellworn.records import KINDS
from wellworn.store import indexing
from wellworn.store.transaction import Transaction

_MESSAGE = KINDS.index("message")
_SPARE_RECORDS = 8  # Outcomes and decay, known only from records, may rearrange the last places.
_CHARACTERS_PER_TOKEN = 4
_LINE_TOKENS = 8


def enough(tx: Transaction, columns: Columns, rows: Rows, sayings: Array, request: Request) -> Mask:
    """Of rows that are best first, those of the records to read, and of their repeats."""
    kinds, places = columns.kind[rows], np.arange(len(rows))
    same_record, same_saying = first_equal(columns.seq[rows]), first_equal(sayings)
    is_new = (same_record == places) & (same_saying == places)
    cost = _LINE_TOKENS + (columns.stop[rows] - columns.start[rows]) / _CHARACTERS_PER_TOKEN
    budget = math.inf if request.budget is None else request.budget

    def leading(kind: int, room: float) -> Rows:
        own = np.flatnonzero(is_new & (kinds == kind))
        fitting = int(cost[own].cumsum().searchsorted(room, "right"))
        return own[: min(fitting, request.limit or fitting) + _SPARE_RECORDS]

    # When messages alone can fill the budget, no other kind gets more than its share.
    message_cost = cost * (is_new & (kinds == _MESSAGE))
    is_crowded = message_cost.sum() > budget
    share, kept = shares(request.settings), np.zeros(len(rows), bool)
    for kind in set(kinds.tolist()):
        kept[leading(kind, budget * share[KINDS[kind]] if is_crowded else budget)] = True
    if is_crowded:
        trailing = np.flatnonzero(kept & (places > places[kept & (kinds == _MESSAGE)][-1]))
        kept[trailing] = _may_rise(tx, columns, rows[trailing], request)
    wanted: Mask = kept[same_record] | kept[same_saying]
    return wanted


def _may_rise(tx: Transaction, columns: Columns, rows: Rows, request: Request) -> Mask:
    """Below the last message that can fit, only a record's own standing could win it a place."""
    seqs = columns.seq[rows]
    favoured = indexing.with_standing(tx, seqs.tolist(), request.session) if len(rows) else []
    return is_among(seqs, favoured)
