"""The model-free reflector: finds the conditions that separate success from failure."""

import math
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from wellworn.agents.evidence import (
    Floats,
    Mask,
    above_average,
    log_e_value,
    log_sum,
    results_since_turn,
)
from wellworn.agents.questions import FEWEST_ON_A_SIDE, Family, Trial, families
from wellworn.records.reflection import Condition, Finding, Tally

WINDOW = 500
"""How many of an agent's newest tasks of one capability are looked at."""

_SHORT_WINDOW = 120  # Lets a new condition show before it has filled the long window.
_MOST_FINDINGS = 5
# A reported condition stays on weaker evidence than it needed to appear, or it would flicker.
_LOG_E_TO_STAY = math.log(20)
_LOG_E_TO_DISPLACE = math.log(10)
_LOG_E_TO_ADD = math.log(50)


@dataclass(frozen=True)
class Discovery:
    finding: Finding
    evidence: list[int]
    """The positions of the trials that it counts."""


@dataclass(frozen=True)
class _Split:
    """The trials that a condition can be asked of, newest first, and its answer for each."""

    condition: Condition
    positions: NDArray[np.int64]
    holds: Mask
    values: Floats

    @classmethod
    def of(cls, condition: Condition, trials: Sequence[Trial]) -> "_Split":
        answers = np.array([condition.holds(t.features, t.partners) for t in trials], dtype=float)
        values = np.array([trial.value for trial in trials], dtype=float)
        whole = cls(condition, np.arange(len(trials)), answers == 1, values)
        return whole.where(~np.isnan(answers))

    def where(self, kept: Mask | slice) -> "_Split":
        return _Split(self.condition, self.positions[kept], self.holds[kept], self.values[kept])

    @cached_property
    def log_e(self) -> float:
        if min(self.holds.sum(), (~self.holds).sum()) < FEWEST_ON_A_SIDE:
            return -math.inf
        return log_e_value(self.holds, above_average(self.values))

    def discovery(self) -> Discovery:
        sides = (self.values[self.holds], self.values[~self.holds])
        tallies = (Tally(len(side), round(float(side.sum()), 6)) for side in sides)
        return Discovery(Finding(self.condition, *tallies), self.positions.tolist())


def discover(
    trials: Sequence[Trial], *, total: int, error_rate: float, held: Collection[Condition] = ()
) -> list[Discovery]:
    """What the trials (the newest of `total`, newest first) show, strongest first.

    `error_rate` is the budget for ever reporting an irrelevant condition, of which each feature and
    partner has an equal share. `held` are the conditions already reported.
    """
    found: list[_Split] = []
    for window in (WINDOW, _SHORT_WINDOW) if total > _SHORT_WINDOW else (WINDOW,):
        budget = error_rate * _share_of_budget(total, window)
        found += _supported(trials[:window], budget, held)
    found.sort(key=lambda split: -split.log_e - _LOG_E_TO_DISPLACE * (split.condition in held))
    return [split.discovery() for split in _independent(found)]


def recount(condition: Condition, trials: Sequence[Trial]) -> Discovery | None:
    """A reported condition's counts on these trials; `None` if they no longer support it."""
    split = _Split.of(condition, trials)
    return split.discovery() if split.log_e >= _LOG_E_TO_STAY else None


def _share_of_budget(total: int, window: int) -> float:
    """A window that has moved on is a fresh chance to be fooled; these shares have a finite sum."""
    return 1.0 if total <= window else (window / total) ** 2 / 2


def _supported(
    trials: Sequence[Trial], budget: float, held: Collection[Condition]
) -> Iterator[_Split]:
    asked = list(families(trials))
    bar = math.log(max(len(asked), 1) / budget)
    kept = (_Split.of(condition, trials) for condition in held)
    splits = [split for split in kept if split.log_e >= _LOG_E_TO_STAY]
    splits += [split for family in asked for split in _passing(family, trials, bar)]
    for split in splits:
        since = results_since_turn(split.holds, above_average(split.values))
        if since is None:
            yield split
        elif (recent := split.where(slice(since))).log_e >= bar + _LOG_E_TO_DISPLACE:
            yield recent


def _passing(family: Family, trials: Sequence[Trial], bar: float) -> list[_Split]:
    """A weighted mean of e-values is an e-value, so a family is tested as one."""
    splits = [_Split.of(condition, trials) for condition in family]
    if max(split.log_e for split in splits) < bar:
        return []
    weights = np.array(list(family.values()))
    pooled = log_sum(np.array([split.log_e for split in splits]) + np.log(weights / weights.sum()))
    return [split for split in splits if split.log_e >= bar] if pooled >= bar else []


def _independent(splits: list[_Split]) -> list[_Split]:
    """Drops each condition that only echoes a stronger one."""
    kept: list[_Split] = []
    for split in splits:
        if len(kept) < _MOST_FINDINGS and all(_adds_to(split, other) for other in kept):
            kept.append(split)
    return kept


def _adds_to(split: _Split, stronger: _Split) -> bool:
    """Whether a condition still separates outcomes within the sides of a stronger one."""
    if split.condition == stronger.condition:
        return False
    inside = np.isin(split.positions, stronger.positions[stronger.holds])
    within = (split.where(inside).log_e, split.where(~inside).log_e)
    return sum(max(log_e, 0.0) for log_e in within) > _LOG_E_TO_ADD
