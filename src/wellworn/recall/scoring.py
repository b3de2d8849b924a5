"""Scores rows of an index by their cues, and says what each group of cues added."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np

from wellworn.index.arrays import Array, Rows
from wellworn.recall import cues
from wellworn.recall.matching import Match
from wellworn.recall.query import Query
from wellworn.recall.weights import WEIGHTS
from wellworn.settings import Settings

_GROUPS = tuple(dict.fromkeys(name.partition(".")[0] for name in WEIGHTS))
_GROUP_OF = {name: _GROUPS.index(name.partition(".")[0]) for name in WEIGHTS}


@dataclass(frozen=True)
class Scored:
    rows: Rows
    parts: Array
    """For each row, what each group of cues adds."""

    @classmethod
    def of(cls, match: Match, query: Query, rows: Rows, weights: Mapping[str, float]) -> Self:
        measured = cues.measure(match, query, rows)
        by_group = np.zeros((len(measured), len(_GROUPS)))
        for position, name in enumerate(measured):
            by_group[position, _GROUP_OF[name]] = weights[name]
        values = np.array(list(measured.values()), np.float64)
        return cls(rows, values.T @ by_group)

    def whys(self, positions: Rows) -> list[dict[str, float]]:
        return [dict(zip(_GROUPS, own, strict=True)) for own in self.parts[positions].tolist()]


def weights_in(settings: Settings) -> Mapping[str, float]:
    return WEIGHTS | settings.cue_weights if settings.cue_weights else WEIGHTS
