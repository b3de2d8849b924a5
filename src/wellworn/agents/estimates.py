"""What to expect of each agent on a task, from how it did on others. These are pure functions.

Past tasks are sorted into rings, from the least like this one to the most. Each ring corrects the
estimate that the rings outside it gave, as a step of a Kalman filter would. How far agents differ
from one ring to the next is inferred from all of them together, so that a ring in which they rank
as before only sharpens the estimate, and one in which they clearly do not takes it over.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from wellworn.agents.evidence import Floats, Mask
from wellworn.agents.history import Past

# How far agents may differ in a ring, in standard deviations of one outcome.
_SPREADS = np.array([0.03, 0.15, 0.6])[:, None]
_COMMON_SPREAD = 0.3  # How much harder or easier a ring may be for all of them.
_TASKS_BEHIND_A_DIFFICULTY = 20
_TASKS_BEHIND_THE_NOISE = 10
_RELATED_SHARE = 0.2
_SIMILAR_SHARES = (0.4, 0.15, 0.04)
_FEWEST_IN_A_RING = 6

RINGS = ("overall", "related", "capability", *("similar",) * len(_SIMILAR_SHARES))
_CAPABILITY = RINGS.index("capability")
# The prior chance of each spread. Wording is less likely than a capability to set agents apart.
_CHANCES = {
    "overall": np.log([0.1, 0.7, 0.2]),
    "related": np.log([0.5, 0.48, 0.02]),
    "capability": np.log([0.1, 0.8, 0.1]),
    "similar": np.log([0.8, 0.19, 0.01]),
}


class Belief(NamedTuple):
    """The expected outcome of each agent, and the variance of that."""

    mean: Floats
    variance: Floats


@dataclass(frozen=True)
class Estimate:
    belief: Belief
    parts: dict[str, Floats]
    """What each kind of ring added to the mean."""
    tasks: NDArray[np.int64]
    successes: Floats
    """Like `tasks`, by ring and agent, and not discounted."""


def estimate(pasts: Sequence[Past], likeness: Floats, freshness: Floats) -> Estimate:
    """`likeness` and `freshness` have an entry for each result of each past in turn."""
    value, weight, same, capability = (
        np.concatenate([getattr(past, name) for past in pasts])
        for name in ("value", "weight", "same", "capability")
    )
    weight *= freshness
    agent = np.arange(len(pasts)).repeat([len(past.value) for past in pasts])
    cell = _rings(same, likeness) * len(pasts) + agent

    def by_cell(values: Floats | None) -> NDArray[Any]:
        return np.bincount(cell, values, len(RINGS) * len(pasts)).reshape(len(RINGS), -1)

    noise = _noise(value)
    counts = by_cell(weight)
    sums = by_cell(weight * _levelled(value, weight, capability, same))
    belief = Belief(np.full(len(pasts), 0.5), np.zeros(len(pasts)))
    parts = {name: np.zeros(len(pasts)) for name in RINGS}
    parts["overall"] += belief.mean
    for name, count, total in zip(RINGS, counts, sums, strict=True):
        if name in ("overall", "capability") or count.any():
            before, belief = belief, _refined(belief, count, total, noise, _CHANCES[name])
            parts[name] += belief.mean - before.mean
    return Estimate(belief, parts, by_cell(None), by_cell(value))


def _rings(same: Mask, likeness: Floats) -> NDArray[np.int64]:
    rings = np.where(same, _CAPABILITY, 0)
    rings[~same] += _nearness(likeness[~same], (_RELATED_SHARE,))
    rings[same] += _nearness(likeness[same], _SIMILAR_SHARES)
    return rings


def _nearness(likeness: Floats, shares: Sequence[float]) -> NDArray[np.int64]:
    """In how many of these top shares each task is. Ranks suit any embedder; cosines would not."""
    ordered = np.sort(likeness)
    nearness = np.zeros(len(likeness), np.int64)
    for share in shares:
        if (count := int(share * len(ordered))) >= _FEWEST_IN_A_RING:
            bar = ordered[-count]
            # Tasks that are worded alike stay together, inside if others are left outside.
            nearness += likeness >= bar if bar > ordered[0] else likeness > bar
    return nearness


def _noise(value: Floats) -> float:
    squares = float(value.var()) * len(value) if len(value) else 0.0
    return (squares + 0.25 * _TASKS_BEHIND_THE_NOISE) / (len(value) + _TASKS_BEHIND_THE_NOISE)


def _levelled(value: Floats, weight: Floats, capability: NDArray[np.int64], same: Mask) -> Floats:
    """Takes out how easy each other capability is, so that easy work flatters no one."""
    weight = weight * ~same
    mean = (weight @ value + 0.5) / (weight.sum() + 1)
    ease = np.bincount(capability, weight * (value - mean)) / (
        np.bincount(capability, weight) + _TASKS_BEHIND_A_DIFFICULTY
    )
    levelled: Floats = value - ease[capability]
    return levelled


def _refined(belief: Belief, count: Floats, total: Floats, noise: float, chances: Floats) -> Belief:
    """One step, averaged over the spreads by how well each explains the ring."""
    prior = belief.variance + noise * _SPREADS**2
    scatter = noise + count * prior
    precision = count / scatter
    surprise = total / np.maximum(count, 1e-12) - belief.mean

    common_precision = 1 / (noise * _COMMON_SPREAD**2) + precision.sum(axis=1, keepdims=True)
    common = (precision * surprise).sum(axis=1, keepdims=True) / common_precision
    misfit = (precision * surprise**2 + np.log(scatter)).sum(axis=1)
    misfit += (np.log(common_precision) - common**2 * common_precision)[:, 0]
    log_odds = chances - misfit / 2
    odds = np.exp(log_odds - log_odds.max())
    odds /= odds.sum()

    gain = prior * precision
    means = belief.mean + common + gain * (surprise - common)
    mean = odds @ means
    return Belief(mean.clip(0, 1), odds @ (prior * (1 - gain) + (means - mean) ** 2))
