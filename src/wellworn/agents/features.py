"""How like a new task each past one is by its features. These are pure functions.

Every feature of the task counts a little. One that has gone with the agents' results counts for
much more, so that neither irrelevant features nor the task's wording drown it.
"""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from wellworn.agents.estimates import Floats
from wellworn.records import is_missing, is_number

Features: TypeAlias = Mapping[str, Any]

_MOST_FEATURES = 50
_TELLING_WEIGHT = 5.0  # Against 1 for the wording, and 1 for all other features together.
_EXPECTED_CORRELATION = 0.4  # Of a feature that matters, with an agent's results.
_PRIOR_ODDS = 0.2  # That one of the features matters.


def similarity(
    task: Features, cases: Sequence[Features], agents: NDArray[np.int64], values: Floats
) -> Floats:
    """A number for each case, with a mean of 0. `agents` did the cases, with these outcomes."""
    wanted = dict(_flat(task))
    past = [dict(_flat(case)) for case in cases]
    usual = Counter(name for case in past for name in case)
    names = [name for name, _ in usual.most_common() if name in wanted][:_MOST_FEATURES]
    by_value = [_agreement(wanted[name], [case.get(name) for case in past]) for name in names]
    # That a task has a feature at all, or lacks it, can matter whatever the value.
    by_presence = [
        [float((name in case) == (name in wanted)) for case in past]
        for name, count in usual.most_common(_MOST_FEATURES)
        if count < len(past)
    ]
    if not (by_value or by_presence):
        return np.zeros(len(cases))
    agreements = np.array([*by_value, *by_presence])
    weights = _TELLING_WEIGHT * _chance_of_mattering(agreements, agents, values)
    weights[: len(by_value)] += 1 / max(len(by_value), 1)
    total: Floats = weights @ agreements
    total -= total.mean()
    return total


def _flat(features: Features, path: tuple[str, ...] = ()) -> Iterator[tuple[tuple[str, ...], Any]]:
    """The features that have a value, each by its path through nested mappings."""
    for name, value in features.items():
        if isinstance(value, Mapping):
            yield from _flat(value, (*path, name))
        elif not is_missing(value):
            yield (*path, name), value


def _agreement(value: Any, others: Sequence[Any]) -> list[float]:
    """From 0 to 1: numbers by how few others lie between, lists by overlap, the rest if equal."""
    if is_number(value):
        # By rank, since one huge value would make all the others look alike.
        numbers = np.array([other if is_number(other) else np.nan for other in others], float)
        ordered = np.sort(numbers[~np.isnan(numbers)])
        both = np.append(numbers, float(value))
        ranks = (ordered.searchsorted(both) + ordered.searchsorted(both, "right")) / 2
        closeness = 1 - abs(ranks[:-1] - ranks[-1]) / max(len(ordered), 1)
        return list(np.where(np.isnan(numbers), 0.0, closeness))
    if isinstance(value, list):
        own = set(map(str, value))
        sets = (set(map(str, other)) if isinstance(other, list) else set() for other in others)
        return [len(own & other) / len(own | other) for other in sets]
    return [float(other == value) for other in others]


def _chance_of_mattering(agreements: Floats, agents: NDArray[np.int64], values: Floats) -> Floats:
    """For each row of agreements, the posterior chance that results depend on it.

    Each agent's correlation is tested apart, since a feature may help one and hinder another.
    """
    log_odds = np.full(len(agreements), np.log(_PRIOR_ODDS / len(agreements)))
    for agent in np.unique(agents):
        own = agents == agent
        x = agreements[:, own] - agreements[:, own].mean(axis=1, keepdims=True)
        y = values[own] - values[own].mean()
        spread = (x**2).sum(axis=1) * (y @ y)
        varies = spread > 1e-12
        z_squared = len(y) * (x[varies] @ y) ** 2 / spread[varies]
        # The Bayes factor of a z-score whose variance is 1 + g if the feature matters, or else 1.
        g = len(y) * _EXPECTED_CORRELATION**2
        log_odds[varies] += (z_squared * g / (1 + g) - np.log1p(g)) / 2
    chance: Floats = np.exp(-np.logaddexp(0, -log_odds))
    return chance
