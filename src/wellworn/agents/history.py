"""An agent's results as arrays, and how much each of them still counts."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from wellworn.agents.evidence import Floats, Mask

RESULT = np.dtype(
    [("at", "i8"), ("seq", "i8"), ("value", "f8"), ("capability", "i8"), ("domain", "i8")]
)
"""Labels are numbered, and 0 is none."""

_NEWEST = 2_000
_FEWEST_OF_A_CAPABILITY = 500  # A rare capability is followed further back than the rest.
# However many results one capability has, they say this much at most about the others.
_WORTH_ELSEWHERE = 50

_CHANGE_RATE = 1e-3
_CHANGES = np.array([-2.5, -1.0, 1.0, 2.5])[:, None]  # In log odds of success.
_SEARCHED_FOR_A_CHANGE = 200


@dataclass(frozen=True)
class Past:
    """The results that bear on one capability, newest first."""

    at: NDArray[np.int64]
    seq: NDArray[np.int64]
    value: Floats
    capability: NDArray[np.int64]
    same: Mask
    """Whether each was of the capability in question."""
    weight: Floats
    since_change: int | None
    """How many results have come since the agent became better or worse, if it probably did."""

    @classmethod
    def of(cls, results: NDArray[np.void], capability: int, domain: int) -> Self:
        if domain:  # As in recall, a domain leaves out what is labelled with another one.
            results = results[(results["domain"] == domain) | (results["domain"] == 0)]
        same = results["capability"] == capability
        kept = same & (same.cumsum() <= _FEWEST_OF_A_CAPABILITY)
        kept[:_NEWEST] = True
        at, seq, value, labels = (
            results[name][kept] for name in ("at", "seq", "value", "capability")
        )
        same = same[kept]

        counts = np.bincount(labels)[labels]
        usual = (np.bincount(labels, value)[labels] + 0.5) / (counts + 1)
        weight = _unchanged_since(value, usual)
        weight[same] = np.minimum(weight[same], _unchanged_since(value[same], usual[same]))
        outdated = np.flatnonzero(weight < 0.5)
        weight[~same] /= 1 + np.bincount(labels, weight)[labels[~same]] / _WORTH_ELSEWHERE
        return cls(
            at, seq, value, labels, same, weight, int(outdated[0]) if len(outdated) else None
        )


def _unchanged_since(values: Floats, usual: Floats) -> Floats:
    """The chance that the agent is still what it was at each result.

    This is Shiryaev's posterior for one change point: the newest k results came from a shifted
    rate, for any k, against all having come from the usual one.
    """
    recent = slice(min(max(len(values) - 1, 0), _SEARCHED_FOR_A_CHANGE))
    log_ratios = _CHANGES * values[recent] - np.log1p(usual[recent] * np.expm1(_CHANGES))
    odds = _CHANGE_RATE * np.exp(log_ratios.cumsum(axis=1)).mean(axis=0)
    # A result still counts if there was no change, or if the change came before it.
    standing = np.ones(len(values))
    standing[: len(odds)] += odds[::-1].cumsum()[::-1]
    return np.asarray(standing / (1 + odds.sum()))
