"""The model-free reflector: finds the conditions that separate success from failure.

`review` turns what `_discover` finds in an agent's tasks into reflections, and keeps their counts
true. Each condition is tested with an e-value, which stays valid however often it is looked at.
"""

import math
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cached_property
from itertools import combinations
from typing import Any, Protocol, TypeAlias

import numpy as np
from numpy.typing import NDArray

from wellworn.agents.estimates import (
    Floats,
    Mask,
    above_average,
    log_e_value,
    logsumexp,
    results_since_reversal,
)
from wellworn.base.values import new_id
from wellworn.records import Condition, Finding, Reflection, Tally, is_missing, is_number
from wellworn.store import agents, records
from wellworn.store.agents import Trial
from wellworn.store.transaction import Transaction

_FEWEST_ON_A_SIDE = 4

_MOST_FEATURES = 200
_MOST_VALUES = 12
_MOST_VALUES_TO_GROUP = 6
_LONGEST_VALUE = 80
_QUANTILES = 20

Family: TypeAlias = dict[Condition, float]
"""The conditions on one feature or partner, each with its relative prior weight."""

_WINDOW = 500
"""How many of an agent's newest tasks of one capability are looked at."""

_SHORT_WINDOW = 120  # Lets a new condition show before it has filled the long window.
_MOST_FINDINGS = 5
# A reported condition stays on weaker evidence than it needed to appear, or it would flicker.
_LOG_E_TO_STAY = math.log(20)
_LOG_E_TO_DISPLACE = math.log(10)
_LOG_E_TO_ADD = math.log(50)

# Between sleeps, a new version has to say something new: every version is kept.
_NOTABLE_GROWTH = 1.25
_NOTABLE_SHIFT = 0.05


def review(
    tx: Transaction, template: Reflection, known: Sequence[Reflection], error_rate: float
) -> Iterator[Reflection]:
    """The reflections to add, update or withdraw for `template`'s agent, domain and capability.

    `known` are the ones that exist there. One that a person retired or holds back is left alone.
    """
    agent, domain, capability = (
        label or "" for label in (template.agent, template.domain, template.capability)
    )
    by_condition = {r.finding.condition: r for r in known if r.finding}
    held = [condition for condition, r in by_condition.items() if r.status == "active"]
    trials = agents.trials(tx, agent, _WINDOW, capability=capability, domain=domain)
    total = agents.count_trials(tx, agent, capability, domain)
    for discovery in _discover(trials, total=total, error_rate=error_rate, held=held):
        old = by_condition.pop(discovery.finding.condition, None)
        if old is None:
            yield _with_finding(tx, replace(template, id=new_id("ref")), discovery, trials)
        elif old.status in ("active", "withdrawn"):
            yield _with_finding(
                tx, replace(old, status="active", at=template.at), discovery, trials
            )
    yield from (
        replace(old, status="withdrawn") for old in by_condition.values() if old.status == "active"
    )


def recounted(tx: Transaction, reflection: Reflection) -> Reflection | None:
    """A reflection as its own sources now have it; `None` if they no longer bear it out."""
    if reflection.finding is None:
        return None
    cited = agents.trials_of(tx, list(records.seqs(tx, reflection.sources).values()))
    trials = [trial for trial in cited if trial.agent == reflection.agent]
    trials.sort(key=lambda trial: (trial.at, trial.seq), reverse=True)
    discovery = _recount(reflection.finding.condition, trials)
    return _with_finding(tx, reflection, discovery, trials) if discovery else None


def differs_notably(old: Finding, new: Finding) -> bool:
    """Whether new counts have moved far enough to be worth a new version."""
    tasks = [finding.when_true.tasks + finding.when_false.tasks for finding in (old, new)]
    shifts = (abs((old.side(s).rate or 0) - (new.side(s).rate or 0)) for s in (True, False))
    return max(tasks) >= _NOTABLE_GROWTH * min(tasks) or max(shifts) >= _NOTABLE_SHIFT


@dataclass(frozen=True)
class _Discovery:
    """A condition that separates outcomes, and the trials that show it."""

    finding: Finding
    evidence: list[int]
    """The positions of the trials that it counts."""


def _with_finding(
    tx: Transaction, reflection: Reflection, discovery: _Discovery, trials: Sequence[Trial]
) -> Reflection:
    seqs = [trials[position].seq for position in discovery.evidence]
    ids = agents.episode_ids(tx, seqs)
    return replace(
        reflection,
        text=_sentence(reflection, discovery.finding),
        finding=discovery.finding,
        sources=tuple(ids[seq] for seq in seqs),
    )


def _sentence(reflection: Reflection, finding: Finding) -> str:
    """Such as "On triage, ada succeeds 46 of 50 times with labs and 9 of 31 without labs"."""
    better = finding.gap > 0
    describe = finding.condition.describe
    opening = f"On {reflection.capability}, " if reflection.capability else ""
    return (
        f"{opening}{reflection.agent} succeeds {finding.side(better)} times {describe(better)} "
        f"and {finding.side(not better)} {describe(not better)}."
    )


def blank_reflection(tx: Transaction, agent: str, domain: str, now: datetime) -> Reflection:
    return Reflection(
        id=new_id("ref"),
        text="",
        scope=tx.name,
        at=now,
        recorded=now,
        agent=agent,
        domain=domain or None,
        importance=0.5,
    )


class _TaskLike(Protocol):
    """What the search needs of a task: its features, its partners and its outcome."""

    @property
    def features(self) -> dict[str, Any]: ...
    @property
    def partners(self) -> tuple[str, ...]: ...
    @property
    def value(self) -> float: ...


# Testing conditions against outcomes


def _discover(
    trials: Sequence[_TaskLike], *, total: int, error_rate: float, held: Collection[Condition] = ()
) -> list[_Discovery]:
    """What the trials (the newest of `total`, newest first) show, strongest first.

    `error_rate` is the budget for ever reporting an irrelevant condition, of which each feature and
    partner has an equal share. `held` are the conditions already reported.
    """
    found: list[_Split] = []
    windows = (_WINDOW, _SHORT_WINDOW) if total > _SHORT_WINDOW else (_WINDOW,)
    for window in windows:
        budget = error_rate * _share_of_budget(total, window)
        found += _supported(trials[:window], budget, held)
    found.sort(key=lambda split: -split.log_e - _LOG_E_TO_DISPLACE * (split.condition in held))
    return [split.discovery() for split in _independent(found)]


def _recount(condition: Condition, trials: Sequence[_TaskLike]) -> _Discovery | None:
    """A reported condition's counts on these trials; `None` if they no longer support it."""
    split = _Split.of(condition, trials)
    return split.discovery() if split.log_e >= _LOG_E_TO_STAY else None


def _share_of_budget(total: int, window: int) -> float:
    """The share of the false-positive budget for this window. The shares have a finite sum."""
    return 1.0 if total <= window else (window / total) ** 2 / 2


@dataclass(frozen=True)
class _Split:
    """The trials that a condition can be asked of, newest first, and its answer for each."""

    condition: Condition
    positions: NDArray[np.int64]
    holds: Mask
    values: Floats

    @classmethod
    def of(cls, condition: Condition, trials: Sequence[_TaskLike]) -> "_Split":
        answers = np.array([condition.holds(t.features, t.partners) for t in trials], dtype=float)
        values = np.array([trial.value for trial in trials], dtype=float)
        whole = cls(condition, np.arange(len(trials)), answers == 1, values)
        return whole.where(~np.isnan(answers))

    def where(self, kept: Mask | slice) -> "_Split":
        return _Split(self.condition, self.positions[kept], self.holds[kept], self.values[kept])

    @cached_property
    def log_e(self) -> float:
        if min(self.holds.sum(), (~self.holds).sum()) < _FEWEST_ON_A_SIDE:
            return -math.inf
        return log_e_value(self.holds, above_average(self.values))

    def discovery(self) -> _Discovery:
        sides = (self.values[self.holds], self.values[~self.holds])
        tallies = (Tally(len(side), round(float(side.sum()), 6)) for side in sides)
        return _Discovery(Finding(self.condition, *tallies), self.positions.tolist())


def _supported(
    trials: Sequence[_TaskLike], budget: float, held: Collection[Condition]
) -> Iterator[_Split]:
    """The conditions that are significant after a Bonferroni correction, or are still held.

    One whose effect has reversed is judged on the trials since then.
    """
    families = list(_candidate_conditions(trials))
    threshold = math.log(max(len(families), 1) / budget)
    kept = (_Split.of(condition, trials) for condition in held)
    splits = [split for split in kept if split.log_e >= _LOG_E_TO_STAY]
    splits += [split for family in families for split in _significant(family, trials, threshold)]
    for split in splits:
        since = results_since_reversal(split.holds, above_average(split.values))
        if since is None:
            yield split
        elif (recent := split.where(slice(since))).log_e >= threshold + _LOG_E_TO_DISPLACE:
            yield recent


def _significant(family: Family, trials: Sequence[_TaskLike], threshold: float) -> list[_Split]:
    """A weighted mean of e-values is an e-value, so a family is tested as one."""
    splits = [_Split.of(condition, trials) for condition in family]
    if max(split.log_e for split in splits) < threshold:
        return []
    weights = np.array(list(family.values()))
    pooled = logsumexp(
        np.array([split.log_e for split in splits]) + np.log(weights / weights.sum())
    )
    return [split for split in splits if split.log_e >= threshold] if pooled >= threshold else []


def _independent(splits: list[_Split]) -> list[_Split]:
    """Drops each condition whose effect a stronger one explains."""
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


# Which conditions are worth testing. Outcomes play no part in the choice.


def _candidate_conditions(trials: Sequence[_TaskLike]) -> Iterator[Family]:
    """For each feature and each partner, a family of conditions with their prior weights."""
    columns: dict[str, list[Any]] = {}
    for trial in trials:
        for name, value in trial.features.items():
            if not is_missing(value):
                columns.setdefault(name, []).append(value)
    for name in sorted(columns, key=lambda name: -len(columns[name]))[:_MOST_FEATURES]:
        if family := _family(name, columns[name], len(trials)):
            yield family
    partners = Counter(partner for trial in trials for partner in trial.partners)
    for partner, count in partners.most_common(_MOST_FEATURES):
        if _divides(count, len(trials)):
            yield {Condition(partner, "partner"): 1.0}


def _family(name: str, values: list[Any], trials: int) -> Family:
    family = _thresholds(name, sorted(filter(is_number, values)))
    family |= _labels(name, Counter(filter(_is_label, values)))
    lists = (value for value in values if isinstance(value, list))
    members = Counter(m for items in lists for m in dict.fromkeys(filter(_is_label, items)))
    for member, count in members.most_common(_MOST_VALUES):
        if _divides(count, trials):
            family[Condition(name, "contains", member)] = 1.0
    if _divides(len(values), trials):
        family[Condition(name, "present")] = sum(family.values()) or 1.0
    return family


def _thresholds(name: str, numbers: list[float]) -> Family:
    """Cut points at evenly spaced ranks. Even splits weigh most, since they have the most power."""
    cuts = {numbers[len(numbers) * q // _QUANTILES] for q in range(_QUANTILES)} if numbers else ()
    family = {}
    for cut in sorted(cuts):
        above = sum(number > cut for number in numbers)
        if _divides(above, len(numbers)):
            evenness = 4 * above * (len(numbers) - above) / len(numbers) ** 2
            family[Condition(name, "above", cut)] = evenness**4
    return family


def _labels(name: str, counts: Counter[Any]) -> Family:
    """Each label against the rest and, among few labels, each group against the rest."""
    common = [label for label, _ in counts.most_common(_MOST_VALUES)]
    if len(counts) == 2:
        common = [max(common, key=str)]  # Two labels are one question: "True", "yes".
    total = counts.total()
    family = {Condition(name, "equals", v): 1.0 for v in common if _divides(counts[v], total)}
    if len(counts) <= _MOST_VALUES_TO_GROUP and all(isinstance(label, str) for label in counts):
        groups = [g for g in _groups(sorted(counts)) if _divides(sum(counts[v] for v in g), total)]
        family |= {Condition(name, "among", group): len(counts) / len(groups) for group in groups}
    return family


def _groups(labels: list[str]) -> Iterator[tuple[str, ...]]:
    """Each way to split the labels in two with at least two on a side, as its smaller side."""
    for size in range(2, len(labels) // 2 + 1):
        for group in combinations(labels, size):
            if 2 * size < len(labels) or labels[0] in group:
                yield group


def _is_label(value: object) -> bool:
    return isinstance(value, bool) or (isinstance(value, str) and len(value) <= _LONGEST_VALUE)


def _divides(inside: int, total: int) -> bool:
    """Whether both sides have enough trials to compare."""
    return min(inside, total - inside) >= _FEWEST_ON_A_SIDE
