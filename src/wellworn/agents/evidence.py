"""How strongly a split of past tasks separates good results from bad ones.

The measure is an e-value: the Bayes factor of a two-by-two table given its margins. Its mean is 1
when the split is irrelevant, whatever the success rate and however rare the condition, and unlike
a p-value it does not wear out by being looked at again as results arrive.
"""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Mask = NDArray[np.bool_]

# The effects looked for, as log odds ratios: from 60% against 40% to 93% against 7%.
_EFFECTS = np.array([0.8, 1.6, 2.4, 4.0, -0.8, -1.6, -2.4, -4.0])
_EFFECT_WEIGHTS = np.array([0.1, 0.3, 0.45, 0.15] * 2) / 2

_FEWEST_SINCE_A_TURN = 10
_LOG_ODDS_OF_A_TURN = np.log(200)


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
    log_chance -= log_sum(log_chance)

    surplus = hits - (split & good).sum()
    log_ratios = -log_sum(log_chance + surplus * _EFFECTS[:, None])
    return float(log_sum(log_ratios + np.log(_EFFECT_WEIGHTS)))


def results_since_turn(split: Mask, good: Mask) -> int | None:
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
    comparable = (recent.sum(axis=0) >= _FEWEST_SINCE_A_TURN) & (older.min(axis=0) >= 5)
    # Either side of a turn may dominate the whole; only a gap that is fading has turned.
    fading = narrowed & (np.abs(gap_before) > np.abs(overall_gap))
    log_odds[~(comparable & fading & (recent.min(axis=0) > 0))] = -np.inf
    turn = int(log_odds.argmax())
    return turn + 1 if log_odds[turn] > _LOG_ODDS_OF_A_TURN else None


def log_sum(logs: Floats) -> Floats:
    """log(sum(exp(logs))) along the last axis, without overflow."""
    peak = logs.max(axis=-1)
    total: Floats = peak + np.log(np.exp(logs - peak[..., None]).sum(axis=-1))
    return total
