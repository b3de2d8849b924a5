"""What a record's own history adds to its score, in the same units as the cues: log-odds."""

import math

from wellworn.core import lifecycle
from wellworn.learn.wording import is_noise
from wellworn.recall.hits import Hit
from wellworn.recall.request import Request
from wellworn.records import Fact, Record

# MemCryst multiplies a similarity by its factors. Here, their logarithms are added, times this.
_FACTOR_WEIGHT = 5.0
_SUPPORT_STEP, _MAX_SUPPORT = 0.05, 6
_PINNED = 1.0
_PRIMED = 0.1
_SAME_SESSION = 0.75
_HOT = 0.75


def is_servable(record: Record, request: Request) -> bool:
    if isinstance(record, Fact) and record.support < request.settings.min_fact_support:
        return False
    if is_noise(record):
        return False
    return is_hot(record, request) or not lifecycle.has_faded(record, request.now, request.settings)


def is_hot(record: Record, request: Request) -> bool:
    under_way = request.session is not None and record.session == request.session
    return under_way and lifecycle.is_hot(record.at, request.now, request.settings)


def add_standing(hit: Hit, request: Request) -> None:
    record = hit.record
    if record.used and request.settings.rank_by_outcomes:
        helpfulness = (record.helped + 1) / (record.used + 2)
        hit.add("outcomes", _FACTOR_WEIGHT * math.log(0.5 + helpfulness))
    if isinstance(record, Fact):
        repeats = min(record.support, _MAX_SUPPORT) - 1
        hit.add("support", _FACTOR_WEIGHT * math.log1p(_SUPPORT_STEP * max(repeats, 0)))
    if record.pinned:
        hit.add("pinned", _PINNED)
    if record.promoted:
        hit.add("priming", _PRIMED * lifecycle.priming(record, request.now))
    if request.session is not None and record.session == request.session:
        hit.add("under_way", _SAME_SESSION + _HOT * is_hot(record, request))


def put_hot_first(hits: list[Hit], request: Request) -> None:
    """Done after packing, so that a long session's faint matches cannot take the whole budget."""
    hot = [hit for hit in hits if is_hot(hit.record, request)]
    others = [hit.score for hit in hits if hit not in hot]
    if hot and others:
        gap = max(others) - min(hit.score for hit in hot)
        for hit in hot:
            hit.add("under_way", max(gap + _HOT, 0.0))
