"""Scores rows of an index by their cues, and says what each group of cues added."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np

from wellworn.index.arrays import Array, Rows
from wellworn.recall import cues, restated
from wellworn.recall.weights import WEIGHTS
from wellworn.settings import Settings

_GROUPS = tuple(dict.fromkeys(name.partition(".")[0] for name in WEIGHTS))
_GROUP_OF = {name: _GROUPS.index(name.partition(".")[0]) for name in WEIGHTS}
_RESTATED = "recency.restated"


@dataclass(frozen=True)
class Scored:
    rows: Rows
    parts: Array
    """For each row, what each group of cues adds."""
    cues: Mapping[str, Array]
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
