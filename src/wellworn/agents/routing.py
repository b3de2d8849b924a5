"""`route`: ranks candidate agents for a task, and says why.

A candidate's score is its expected outcome on tasks like this one (estimates.py), shifted by
signals such as its goals, plus a random bonus for exploration.
"""

import logging
import math
import threading
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from wellworn.agents import features, goals, profiles
from wellworn.agents.estimates import RESULT, RINGS, AgentHistory, Estimate, Floats, estimate
from wellworn.api.agents import Candidate, Goal, Route, RouteTask
from wellworn.base.checks import checked_count, checked_name, checked_names, optional_name
from wellworn.base.containers import LruCache
from wellworn.engine.scope import Scope
from wellworn.errors import InvalidInput
from wellworn.index.columns import Scores
from wellworn.index.scope_index import ScopeIndex
from wellworn.models.protocols import EmbedderDown
from wellworn.records import Tally, is_number
from wellworn.settings import Settings
from wellworn.store import agents, scopes
from wellworn.store.transaction import Row, Transaction
from wellworn.text.cleaning import clean_labels, clean_text

_log = logging.getLogger("wellworn.agents")

# Goals and disposition are claims, not results, so they only tip a close choice.
_GOAL_SHIFTS = {"primary": 0.02, "secondary": 0.01, "blocked": -0.03, "abandoned": -0.05}
_DISPOSITION_WEIGHT = 0.1
_TASKS_TO_TRUST_A_FINDING = 5

Signals = Mapping[str, Mapping[str, float]]

_Z_90 = 1.645
# Plain Thompson sampling explores too much when agents are close, so its draws are scaled down.
# Each agent also gets a bonus in proportion to its uncertainty, which gives a newcomer its chance.
_SAMPLING_SCALE = 0.3
_OPTIMISM = 1.0
_CAPABILITY = RINGS.index("capability")

_COMPARED_BY_FEATURES = 600  # Over all candidates, since each case is read from the store.
_FEWEST_COMPARED = 30

_SCOPES_KEPT = 32
_AGENTS_KEPT = 1_024
_RESULTS_KEPT = 20_000  # Of each agent, the newest.
_HISTORIES_KEPT = 16
_CHANGES_TO_RELOAD = 2_000


@dataclass(frozen=True)
class _Task:
    text: str
    capability: str
    domain: str
    features: Mapping[str, Any] | None


class _Signal(NamedTuple):
    name: str
    shift: float
    reason: str


def route(scope: Scope, request: RouteTask) -> Route:
    # Sorted, so that a seed gives one choice however the candidates were listed.
    names = sorted(checked_names(request.candidates, "candidates"))
    if not names:
        raise InvalidInput("candidates is empty. Name the agents that could take the task.")
    given = _checked_signals({} if request.signals is None else request.signals, names)
    random = np.random.default_rng(
        None if request.seed is None else checked_count(request.seed, "seed")
    )
    wanted = _Task(
        clean_text(request.task, "task"),
        optional_name(request.capability, "capability") or "",
        optional_name(request.domain, "domain") or "",
        None if request.features is None else clean_labels(request.features, "features"),
    )
    try:
        vectors = scope.embed([wanted.text]) if wanted.text.strip() else None
    except EmbedderDown as outage:
        _log.warning("%s. Tasks are compared by keywords alone.", outage)
        vectors = None
    with scope.read() as tx:
        settings = scope.settings_in(tx)
        histories = scope.engine.part(_ResultCache).histories(
            tx, names, wanted.capability, wanted.domain
        )
        index, vector = scope.engine.indexes.get(tx), None if vectors is None else vectors[0]
        similarity = _text_similarity(index, histories, wanted.text, vector)
        if wanted.features is not None:
            similarity += _feature_similarity(tx, histories, wanted.features)
        found = _strongest_signals(tx, names, wanted, settings, scope.now())
    expected = estimate(histories, similarity, _freshness(histories, settings.route_half_life))
    exploration = settings.route_exploration * (
        _OPTIMISM + _SAMPLING_SCALE * random.normal(size=len(names))
    )
    ranking = [
        _candidate(
            name,
            expected,
            i,
            histories[i],
            wanted,
            [*found[name].values(), *given[name]],
            exploration[i],
        )
        for i, name in enumerate(names)
    ]
    ranking.sort(key=lambda candidate: -candidate.score)
    return Route(ranking[0].agent, tuple(ranking))


def _checked_signals(signals: Signals, names: Sequence[str]) -> dict[str, list[_Signal]]:
    form = 'signals must map a name to a number for each agent: {"cost": {"large": -0.1}}.'
    if not isinstance(signals, Mapping):
        raise InvalidInput(form)
    given: dict[str, list[_Signal]] = {name: [] for name in names}
    for signal, shifts in signals.items():
        checked_name(signal, "A signal's name")
        if not isinstance(shifts, Mapping):
            raise InvalidInput(form)
        for agent, shift in shifts.items():
            if not is_number(shift) or not abs(shift) <= 1e6:
                raise InvalidInput(f"The signal {signal!r} has {shift!r:.40}, which is no number.")
            if agent in given:
                given[agent].append(_Signal(f"signal:{signal}", shift, f"{signal}: {shift:+g}"))
    return given


def _freshness(histories: Sequence[AgentHistory], half_life: timedelta) -> Floats:
    """Each result's weight by age. Age counts from the newest, so idleness costs nothing."""
    at = np.concatenate([history.at for history in histories])
    if not half_life or not len(at):
        return np.ones(len(at))
    freshness: Floats = np.exp2((at - at.max()) / (half_life / timedelta(microseconds=1)))
    return freshness


def _candidate(
    name: str,
    expected: Estimate,
    i: int,
    history: AgentHistory,
    task: _Task,
    signals: Sequence[_Signal],
    exploration: float,
) -> Candidate:
    why = {part: float(shifts[i]) for part, shifts in expected.parts.items()}
    why |= {signal.name: signal.shift for signal in signals}
    if "reflections" in why:
        # Similar tasks may have shown this condition already, so add only what they have not.
        shift = why["reflections"]
        rest = float(expected.usual[i] + shift - expected.belief.mean[i])
        why["reflections"] = rest if rest * shift > 0 else 0.0
    mean = min(max(expected.belief.mean[i] + why.get("reflections", 0.0), 0.0), 1.0)
    deviation = math.sqrt(expected.belief.variance[i])
    why["exploration"] = float(exploration) * deviation
    why = {part: round(shift, 6) for part, shift in why.items() if round(shift, 6)}
    low, high = np.clip([mean - _Z_90 * deviation, mean + _Z_90 * deviation], 0, 1).round(4)
    return Candidate(
        name,
        round(float(mean), 4),
        (float(low), float(high)),
        round(sum(why.values()), 6),
        why,
        (*_record_in_words(expected, i, history, task), *(signal.reason for signal in signals)),
    )


def _record_in_words(
    expected: Estimate, i: int, history: AgentHistory, task: _Task
) -> Iterator[str]:
    def tally(rings: slice) -> Tally:
        return Tally(int(expected.tasks[rings, i].sum()), float(expected.successes[rings, i].sum()))

    own, others = tally(slice(_CAPABILITY, None)), tally(slice(_CAPABILITY))
    work = f"{task.capability} tasks" if task.capability else "tasks"
    if own.tasks:
        yield f"succeeded in {own} {work}"
    else:
        yield f"has had no {work} yet, so it gets the benefit of the doubt"
    if 0 < (similar := tally(slice(_CAPABILITY + 1, None))).tasks < own.tasks:
        yield f"succeeded in {similar} that were most like this one"
    if others.tasks:
        yield f"succeeded in {others} tasks of other kinds"
    if history.since_change:
        yield f"its results have changed, so the last {history.since_change} count most"


# What moves a score besides results: reflections, goals and disposition


def _strongest_signals(
    tx: Transaction, names: Sequence[str], task: _Task, settings: Settings, now: datetime
) -> dict[str, dict[str, _Signal]]:
    """For each agent, the strongest signal of each name."""
    declared = profiles.load_declared(tx, names)
    found: dict[str, dict[str, _Signal]] = defaultdict(dict)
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


def _reflections(
    tx: Transaction, names: Sequence[str], task: _Task
) -> Iterator[tuple[str, _Signal]]:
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
        yield reflection.agent or "", _Signal("reflections", shift, reason)


def _goals(
    tx: Transaction,
    names: Sequence[str],
    declared: Mapping[str, profiles.Declared],
    task: _Task,
    now: datetime,
) -> Iterator[tuple[str, _Signal]]:
    stated = [(goal, True) for profile, _ in declared.values() for goal in profile.goals]
    for stored, reflection_stands in (*stated, *goals.discovered(tx, names)):
        if _covers(stored, task):
            goal = goals.with_current_state(tx, stored, now, reflection_stands)
            standing = goal.priority if goal.state == "active" else goal.state
            if shift := _GOAL_SHIFTS.get(standing):
                yield goal.agent or "", _Signal("goals", shift, f"{standing} goal: {goal.name}")


def _covers(goal: Goal, task: _Task) -> bool:
    if not _in_domain(goal.domain, task):
        return False
    if goal.capabilities and task.capability not in goal.capabilities:
        return False
    return goal.condition is None or goal.condition.holds(task.features or {}) == goal.holds


def _dispositions(
    declared: Mapping[str, profiles.Declared], task: _Task, settings: Settings
) -> Iterator[tuple[str, _Signal]]:
    demand = settings.capability_demands.get(task.capability)
    for name, (_, leaning) in declared.items():
        if demand and leaning and (fit := profiles.fit(leaning, demand)):
            suits = "suits" if fit > 0 else "does not suit"
            reason = f"its {'-'.join(leaning.pair)} disposition {suits} {task.capability}"
            yield name, _Signal("disposition", _DISPOSITION_WEIGHT * fit, reason)


def _in_domain(domain: str | None, task: _Task) -> bool:
    return not domain or not task.domain or domain == task.domain


# How like the new task each past one is


def _text_similarity(
    index: ScopeIndex, histories: Sequence[AgentHistory], task: str, vector: Scores | None
) -> Floats:
    """One value for each result of each history in turn."""
    wanted = np.concatenate([history.seq for history in histories])
    return index.similarity(wanted, task, vector).astype(np.float64)


def _feature_similarity(
    tx: Transaction, histories: Sequence[AgentHistory], wanted: Mapping[str, Any]
) -> Floats:
    """As `_text_similarity`, centred on 0, which is also what older cases get."""
    each = max(_FEWEST_COMPARED, _COMPARED_BY_FEATURES // len(histories))
    seqs = np.concatenate([history.seq for history in histories])
    compared = np.flatnonzero(
        np.concatenate([history.same & (history.same.cumsum() <= each) for history in histories])
    )
    similarity = np.zeros(len(seqs))
    if not len(compared):
        return similarity
    found = {t.seq: t.features for t in agents.trials_of(tx, np.unique(seqs[compared]).tolist())}
    cases = [found.get(seq, {}) for seq in seqs[compared].tolist()]
    doers = np.arange(len(histories)).repeat([len(history.seq) for history in histories])
    values = np.concatenate([history.value for history in histories])
    similarity[compared] = features.similarity(wanted, cases, doers[compared], values[compared])
    return similarity


# Agents' results, cached in memory and caught up from the change log


@dataclass
class _AgentResults:
    """One agent's results, newest first."""

    results: NDArray[np.void]
    histories: dict[tuple[int, int], AgentHistory] = field(default_factory=dict)

    def history(self, capability: int, domain: int) -> AgentHistory:
        if (capability, domain) not in self.histories:
            if len(self.histories) >= _HISTORIES_KEPT:
                del self.histories[next(iter(self.histories))]
            self.histories[capability, domain] = AgentHistory.of(self.results, capability, domain)
        return self.histories[capability, domain]


class _ScopeResults:
    def __init__(self) -> None:
        self.lock = threading.Lock()
        self._revision = 0
        self._forget()

    def histories(
        self, tx: Transaction, names: Sequence[str], capability: str, domain: str
    ) -> list[AgentHistory]:
        self._catch_up(tx)
        cached = [self._cached.get(name) or self._load(tx, name) for name in names]
        labels = [self._labels.get(label, -1) for label in (capability, domain)]
        return [agent.history(*labels) for agent in cached]

    def _forget(self) -> None:
        self._cached: LruCache[str, _AgentResults] = LruCache(_AGENTS_KEPT)
        self._labels = {"": 0}

    def _load(self, tx: Transaction, name: str) -> _AgentResults:
        results = self._array(agents.results(tx, name, _RESULTS_KEPT))
        return self._cached.put(name, _AgentResults(results))

    def _catch_up(self, tx: Transaction) -> None:
        if tx.revision == self._revision:
            return
        cached = self._cached.items()
        news = scopes.changes_since(tx, self._revision) if cached else None
        self._revision = tx.revision
        if news is None or news.removed or len(news.changed) > _CHANGES_TO_RELOAD:
            self._forget()
            return
        fresh = defaultdict(list)
        for name, *row in agents.results_of(tx, news.changed):
            fresh[name].append(tuple(row))
        for name, agent in cached:
            stale = np.isin(agent.results["seq"], news.changed, kind="sort")
            if name in fresh or stale.any():
                kept = agent.results[~stale] if stale.any() else agent.results
                self._cached.put(name, _AgentResults(_merged(self._array(fresh[name]), kept)))

    def _array(self, rows: Sequence[Row]) -> NDArray[np.void]:
        def number(label: str) -> int:
            return self._labels.setdefault(label, len(self._labels))

        return np.array([(*row[:3], number(row[3]), number(row[4])) for row in rows], RESULT)


def _merged(fresh: NDArray[np.void], kept: NDArray[np.void]) -> NDArray[np.void]:
    both = np.concatenate([fresh, kept])
    return both[np.lexsort((both["seq"], both["at"]))[::-1][:_RESULTS_KEPT]]


class _ResultCache:
    """The results of the scopes that routed most recently."""

    def __init__(self) -> None:
        self._scopes: LruCache[int, _ScopeResults] = LruCache(_SCOPES_KEPT)

    def histories(
        self, tx: Transaction, names: Sequence[str], capability: str, domain: str
    ) -> list[AgentHistory]:
        results = self._scopes.get(tx.scope) or self._scopes.put(tx.scope, _ScopeResults())
        with results.lock:
            return results.histories(tx, names, capability, domain)
