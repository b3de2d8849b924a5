"""A hit's score, in log-odds: its passage's weighted cues, plus its record's standing."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np

from wellworn.core import lifecycle
from wellworn.index.arrays import Array, Rows
from wellworn.learn.wording import is_noise
from wellworn.recall import cues, restated
from wellworn.recall.hits import Hit
from wellworn.recall.request import Request
from wellworn.recall.weights import WEIGHTS
from wellworn.records import Fact, Record
from wellworn.settings import Settings

_GROUPS = tuple(dict.fromkeys(name.partition(".")[0] for name in WEIGHTS))
_GROUP_OF = {name: _GROUPS.index(name.partition(".")[0]) for name in WEIGHTS}
_RESTATED = "recency.restated"

# MemCryst multiplies a similarity by its factors. Here, their logarithms are added, times this.
_FACTOR_WEIGHT = 5.0
_SUPPORT_STEP, _MAX_SUPPORT = 0.05, 6
_PINNED = 1.0
_PRIMED = 0.1
_SAME_SESSION = 0.75
_HOT = 0.75


@dataclass(frozen=True)
class Scored:
    rows: Rows
    parts: Array
    """For each row, what each group of cues adds."""
    measured: Mapping[str, Array]
    """The unweighted cues, from which weights are fitted."""

    @classmethod
    def of(cls, pool: cues.Pool, weights: Mapping[str, float], *, compare: bool = True) -> Self:
        """With `compare`, the rows are all the candidates, and are judged by the leaders too."""
        if not len(pool.rows):
            return cls(pool.rows, np.zeros((0, len(_GROUPS))), {})
        measured = cues.measure(pool)
        parts = _parts(measured, weights)
        if compare:
            compared = dict(cues.compare(pool, parts.sum(axis=1)))
            parts += _parts(compared, weights)
            measured |= compared
            lifts = restated.lifts(pool, parts.sum(axis=1))
            parts[:, _GROUP_OF[_RESTATED]] += weights[_RESTATED] * lifts
        return cls(pool.rows, parts, measured)

    def whys(self, positions: Rows) -> list[dict[str, float]]:
        return [dict(zip(_GROUPS, own, strict=True)) for own in self.parts[positions].tolist()]


def weights_in(settings: Settings) -> Mapping[str, float]:
    return WEIGHTS | settings.cue_weights if settings.cue_weights else WEIGHTS


def _parts(measured: Mapping[str, Array], weights: Mapping[str, float]) -> Array:
    by_group = np.zeros((len(measured), len(_GROUPS)))
    for position, name in enumerate(measured):
        by_group[position, _GROUP_OF[name]] = weights[name]
    return np.array(list(measured.values()), np.float64).T @ by_group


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
