"""What moves a candidate's score besides its results: reflections, goals and disposition."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any, NamedTuple

from wellworn.agents import disposition, goals, profiles
from wellworn.api.agents import Goal
from wellworn.settings import Settings
from wellworn.store import agents
from wellworn.store.transaction import Transaction

# Goals and disposition are claims, not results, so they only tip a close choice.
_GOAL_SHIFTS = {"primary": 0.02, "secondary": 0.01, "blocked": -0.03, "abandoned": -0.05}
_DISPOSITION_WEIGHT = 0.1
_TASKS_TO_TRUST_A_FINDING = 5


@dataclass(frozen=True)
class Task:
    text: str
    capability: str
    domain: str
    features: Mapping[str, Any] | None


class Signal(NamedTuple):
    name: str
    shift: float
    reason: str


def gather(
    tx: Transaction, names: Sequence[str], task: Task, settings: Settings, now: datetime
) -> dict[str, dict[str, Signal]]:
    """For each agent, the strongest signal of each name."""
    declared = profiles.declared(tx, names)
    found: dict[str, dict[str, Signal]] = defaultdict(dict)
    for agent, signal in sorted(
        [
            *_reflections(tx, names, task),
            *_goals(tx, names, declared, task, now),
            *_dispositions(declared, task, settings),
        ],
        key=lambda pair: abs(pair[1].shift),
    ):
        found[agent][signal.name] = signal
    return found


def _reflections(tx: Transaction, names: Sequence[str], task: Task) -> Iterator[tuple[str, Signal]]:
    if task.features is None:
        return
    for reflection in agents.reflections(tx, names, active=True):
        finding = reflection.finding
        if (
            finding is None
            or finding.condition.test == "partner"
            or (reflection.capability or "") != task.capability
            or not _in_domain(reflection.domain, task)
            or (holds := finding.condition.holds(task.features)) is None
        ):
            continue
        side, other = finding.side(holds), finding.side(not holds)
        usual = (side.successes + other.successes) / (side.tasks + other.tasks)
        shift = (side.successes - usual * side.tasks) / (side.tasks + _TASKS_TO_TRUST_A_FINDING)
        reason = f"succeeded in {side} tasks {finding.condition.describe(holds)}"
        yield reflection.agent or "", Signal("reflections", shift, reason)


def _goals(
    tx: Transaction,
    names: Sequence[str],
    declared: Mapping[str, profiles.Declared],
    task: Task,
    now: datetime,
) -> Iterator[tuple[str, Signal]]:
    stated = [(goal, True) for profile, _ in declared.values() for goal in profile.goals]
    for stored, is_founded in (*stated, *goals.discovered(tx, names)):
        if _covers(stored, task):
            goal = goals.standing(tx, stored, now, is_founded)
            standing = goal.priority if goal.state == "active" else goal.state
            if shift := _GOAL_SHIFTS.get(standing):
                yield goal.agent or "", Signal("goals", shift, f"{standing} goal: {goal.name}")


def _covers(goal: Goal, task: Task) -> bool:
    if not _in_domain(goal.domain, task):
        return False
    if goal.capabilities and task.capability not in goal.capabilities:
        return False
    return goal.condition is None or goal.condition.holds(task.features or {}) == goal.holds


def _dispositions(
    declared: Mapping[str, profiles.Declared], task: Task, settings: Settings
) -> Iterator[tuple[str, Signal]]:
    demand = settings.capability_demands.get(task.capability)
    for name, (_, leaning) in declared.items():
        if demand and leaning:
            fit = disposition.fit(leaning, demand)
            suits = "suits" if fit > 0 else "does not suit"
            reason = f"its {'-'.join(leaning.pair)} disposition {suits} {task.capability}"
            yield name, Signal("disposition", _DISPOSITION_WEIGHT * fit, reason)


def _in_domain(domain: str | None, task: Task) -> bool:
    return not domain or not task.domain or domain == task.domain
