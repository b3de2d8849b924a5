"""The statistics of agents' results: what to expect of each agent, and what counts as evidence.

`estimate` sorts past tasks into rings, from the least like the new task to the most. Each ring
corrects the estimate that the rings outside it gave, as a step of a Kalman filter would. How far
agents differ from one ring to the next is inferred from all of them together, so a ring in which
they rank as before only sharpens the estimate, and one in which they clearly do not takes it over.
All of these are pure functions.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Mask = NDArray[np.bool_]

# The effects looked for, as log odds ratios: from 60% against 40% to 93% against 7%.
_EFFECTS = np.array([0.8, 1.6, 2.4, 4.0, -0.8, -1.6, -2.4, -4.0])
_EFFECT_WEIGHTS = np.array([0.1, 0.3, 0.45, 0.15] * 2) / 2

_FEWEST_SINCE_A_REVERSAL = 10
_LOG_ODDS_OF_A_REVERSAL = np.log(200)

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
_LOG_PRIORS = {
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
    usual: Floats
    """Each agent's mean outcome on the capability, in similar tasks and others alike."""


@dataclass(frozen=True)
class AgentHistory:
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


def estimate(histories: Sequence[AgentHistory], similarity: Floats, freshness: Floats) -> Estimate:
    """The expected outcome of each agent on a task, from their histories.

    `similarity` and `freshness` have an entry for each result of each history in turn.
    """
    value, weight, same, capability = (
        np.concatenate([getattr(history, name) for history in histories])
        for name in ("value", "weight", "same", "capability")
    )
    weight *= freshness
    agent = np.arange(len(histories)).repeat([len(history.value) for history in histories])
    cell = _rings(same, similarity) * len(histories) + agent

    def by_cell(values: Floats | None) -> NDArray[Any]:
        return np.bincount(cell, values, len(RINGS) * len(histories)).reshape(len(RINGS), -1)

    noise = _noise(value)
    counts = by_cell(weight)
    sums = by_cell(weight * _adjusted_for_difficulty(value, weight, capability, same))
    belief = Belief(np.full(len(histories), 0.5), np.zeros(len(histories)))
    parts = {name: np.zeros(len(histories)) for name in RINGS}
    parts["overall"] += belief.mean
    for name, count, total in zip(RINGS, counts, sums, strict=True):
        if name in ("overall", "capability") or count.any():
            before, belief = belief, _kalman_step(belief, count, total, noise, _LOG_PRIORS[name])
            parts[name] += belief.mean - before.mean
    usual = (sums[_CAPABILITY:].sum(axis=0) + 0.5) / (counts[_CAPABILITY:].sum(axis=0) + 1)
    return Estimate(belief, parts, by_cell(None), by_cell(value), usual)


def _rings(same: Mask, similarity: Floats) -> NDArray[np.int64]:
    """Each result's ring, as a position in `RINGS`."""
    rings = np.where(same, _CAPABILITY, 0)
    rings[~same] += _nearness(similarity[~same], (_RELATED_SHARE,))
    rings[same] += _nearness(similarity[same], _SIMILAR_SHARES)
    return rings


def _nearness(similarity: Floats, shares: Sequence[float]) -> NDArray[np.int64]:
    """In how many of these top shares each task is. Ranks suit any embedder; cosines would not."""
    ordered = np.sort(similarity)
    nearness = np.zeros(len(similarity), np.int64)
    for share in shares:
        if (count := int(share * len(ordered))) >= _FEWEST_IN_A_RING:
            threshold = ordered[-count]
            # Tasks that are worded alike stay together, inside if others are left outside.
            nearness += (
                similarity >= threshold if threshold > ordered[0] else similarity > threshold
            )
    return nearness


def _noise(value: Floats) -> float:
    """The variance of one outcome, shrunk towards 0.25 while there are few."""
    squares = float(value.var()) * len(value) if len(value) else 0.0
    return (squares + 0.25 * _TASKS_BEHIND_THE_NOISE) / (len(value) + _TASKS_BEHIND_THE_NOISE)


def _adjusted_for_difficulty(
    value: Floats, weight: Floats, capability: NDArray[np.int64], same: Mask
) -> Floats:
    """Takes out how easy each other capability is, so that easy work flatters no one."""
    weight = weight * ~same
    mean = (weight @ value + 0.5) / (weight.sum() + 1)
    ease = np.bincount(capability, weight * (value - mean)) / (
        np.bincount(capability, weight) + _TASKS_BEHIND_A_DIFFICULTY
    )
    adjusted: Floats = value - ease[capability]
    return adjusted


def _kalman_step(
    belief: Belief, count: Floats, total: Floats, noise: float, log_priors: Floats
) -> Belief:
    """Updates the belief with one ring, averaging over the spreads by how well each fits it."""
    prior = belief.variance + noise * _SPREADS**2
    scatter = noise + count * prior
    precision = count / scatter
    innovation = total / np.maximum(count, 1e-12) - belief.mean

    common_precision = 1 / (noise * _COMMON_SPREAD**2) + precision.sum(axis=1, keepdims=True)
    common = (precision * innovation).sum(axis=1, keepdims=True) / common_precision
    misfit = (precision * innovation**2 + np.log(scatter)).sum(axis=1)
    misfit += (np.log(common_precision) - common**2 * common_precision)[:, 0]
    log_odds = log_priors - misfit / 2
    odds = np.exp(log_odds - log_odds.max())
    odds /= odds.sum()

    gain = prior * precision
    means = belief.mean + common + gain * (innovation - common)
    mean = odds @ means
    return Belief(mean.clip(0, 1), odds @ (prior * (1 - gain) + (means - mean) ** 2))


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


# How strongly a split of tasks separates good results from bad ones. The measure is an e-value: the
# Bayes factor of a two-by-two table given its margins. Its mean is 1 when the split is irrelevant,
# and unlike a p-value it does not wear out by being looked at again.


def above_average(values: Floats) -> Mask:
    """Which results count as good. Graded outcomes are split at their mean."""
    return np.asarray(values > values.mean())


def log_e_value(split: Mask, good: Mask) -> float:
    """The log of the evidence against "`split` has nothing to do with `good`"."""
    total, inside, good_total = len(good), int(split.sum()), int(good.sum())
    log_factorial = np.concatenate([[0.0], np.log(np.arange(1, total + 1)).cumsum()])

    # The hypergeometric chance of each possible number of good results inside the split.
    hits = np.arange(max(0, inside + good_total - total), min(inside, good_total) + 1)
    cells = [hits, inside - hits, good_total - hits, total - inside - good_total + hits]
    log_chance = -log_factorial[np.array(cells)].sum(axis=0)
    log_chance -= logsumexp(log_chance)

    surplus = hits - (split & good).sum()
    log_ratios = -logsumexp(log_chance + surplus * _EFFECTS[:, None])
    return float(logsumexp(log_ratios + np.log(_EFFECT_WEIGHTS)))


def results_since_reversal(split: Mask, good: Mask) -> int | None:
    """How many of the newest results contradict the gap that the older ones showed, if any do.

    Results come newest first. A stretch contradicts the gap when one rate for both sides, or
    a gap the other way round, explains it far better than the two earlier rates do.
    """
    sides = np.array([split, ~split])
    recent, recent_good = sides.cumsum(axis=1), (sides & good).cumsum(axis=1)
    older, older_good = recent[:, -1:] - recent, recent_good[:, -1:] - recent_good
    before, after = (older_good + 1) / (older + 2), (recent_good + 1) / (recent + 2)
    pooled = (recent_good.sum(axis=0) + 1) / (recent.sum(axis=0) + 2)
    gap_before, gap_after = before[0] - before[1], after[0] - after[1]
    rival = np.where(gap_before * gap_after < 0, after, pooled)

    log_odds = (
        recent_good * np.log(rival / before)
        + (recent - recent_good) * np.log((1 - rival) / (1 - before))
    ).sum(axis=0)
    overall_gap = good[split].mean() - good[~split].mean()
    narrowed = gap_after * np.sign(gap_before) < np.abs(gap_before) / 2
    comparable = (recent.sum(axis=0) >= _FEWEST_SINCE_A_REVERSAL) & (older.min(axis=0) >= 5)
    # Either stretch may dominate the whole, so only a gap that is fading counts as reversed.
    fading = narrowed & (np.abs(gap_before) > np.abs(overall_gap))
    log_odds[~(comparable & fading & (recent.min(axis=0) > 0))] = -np.inf
    reversal = int(log_odds.argmax())
    return reversal + 1 if log_odds[reversal] > _LOG_ODDS_OF_A_REVERSAL else None


def logsumexp(logs: Floats) -> Floats:
    """log(sum(exp(logs))) along the last axis, without overflow."""
    peak = logs.max(axis=-1)
    total: Floats = peak + np.log(np.exp(logs - peak[..., None]).sum(axis=-1))
    return total
