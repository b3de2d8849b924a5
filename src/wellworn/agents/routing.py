"""`route`: ranks candidate agents for a task, and says why."""

import math
from collections.abc import Iterator, Mapping, Sequence
from datetime import timedelta

import numpy as np

from wellworn.agents import signals as own_signals
from wellworn.agents import similarity
from wellworn.agents.estimates import RINGS, Estimate, estimate
from wellworn.agents.evidence import Floats
from wellworn.agents.history import Past
from wellworn.agents.ledger import Ledgers
from wellworn.agents.signals import Signal, Task
from wellworn.api.agents import Candidate, Route, RouteTask
from wellworn.base.limits import checked_count, checked_name, checked_names, optional_name
from wellworn.core.labels import clean_data, clean_text
from wellworn.core.scope import Scope
from wellworn.errors import InvalidInput
from wellworn.records.reflection import Tally, is_number

Signals = Mapping[str, Mapping[str, float]]

_Z_90 = 1.645
# Plain Thompson sampling explores too much when agents are close, so its draws are tempered,
# and a fixed share of the doubt is given as credit, which is what gets a newcomer its chance.
_TEMPER = 0.3
_OPTIMISM = 1.0
_CAPABILITY = RINGS.index("capability")


def route(scope: Scope, request: RouteTask) -> Route:
    # Sorted, so that a seed gives one choice however the candidates were listed.
    names = sorted(checked_names(request.candidates, "candidates"))
    if not names:
        raise InvalidInput("candidates is empty. Name the agents that could take the task.")
    given = _checked_signals({} if request.signals is None else request.signals, names)
    random = np.random.default_rng(
        None if request.seed is None else checked_count(request.seed, "seed")
    )
    wanted = Task(
        clean_text(request.task, "task"),
        optional_name(request.capability, "capability") or "",
        optional_name(request.domain, "domain") or "",
        None if request.features is None else clean_data(request.features, "features"),
    )
    vectors = scope.embed([wanted.text]) if wanted.text.strip() else None
    with scope.read() as tx:
        settings = scope.settings_in(tx)
        pasts = scope.engine.part(Ledgers).pasts(tx, names, wanted.capability, wanted.domain)
        index, vector = scope.engine.indexes.get(tx), None if vectors is None else vectors[0]
        likeness = similarity.by_wording(index, pasts, wanted.text, vector)
        if wanted.features:
            likeness += similarity.by_features(tx, pasts, wanted.features)
        found = own_signals.gather(tx, names, wanted, settings, scope.now())
    expected = estimate(pasts, likeness, _freshness(pasts, settings.route_half_life))
    doubt = settings.route_exploration * (_OPTIMISM + _TEMPER * random.normal(size=len(names)))
    ranking = [
        _candidate(
            name, expected, i, pasts[i], wanted, [*found[name].values(), *given[name]], doubt[i]
        )
        for i, name in enumerate(names)
    ]
    ranking.sort(key=lambda candidate: -candidate.score)
    return Route(ranking[0].agent, tuple(ranking))


def _checked_signals(signals: Signals, names: Sequence[str]) -> dict[str, list[Signal]]:
    form = 'signals must map a name to a number for each agent: {"cost": {"large": -0.1}}.'
    if not isinstance(signals, Mapping):
        raise InvalidInput(form)
    given: dict[str, list[Signal]] = {name: [] for name in names}
    for signal, shifts in signals.items():
        checked_name(signal, "A signal's name")
        if not isinstance(shifts, Mapping):
            raise InvalidInput(form)
        for agent, shift in shifts.items():
            if not is_number(shift) or not abs(shift) <= 1e6:
                raise InvalidInput(f"The signal {signal!r} has {shift!r:.40}, which is no number.")
            if agent in given:
                given[agent].append(Signal(f"signal:{signal}", shift, f"{signal}: {shift:+g}"))
    return given


def _freshness(pasts: Sequence[Past], half_life: timedelta) -> Floats:
    """Age counts from the newest result, so that an idle spell does not wipe the record."""
    at = np.concatenate([past.at for past in pasts])
    if not half_life or not len(at):
        return np.ones(len(at))
    freshness: Floats = np.exp2((at - at.max()) / (half_life / timedelta(microseconds=1)))
    return freshness


def _candidate(
    name: str,
    expected: Estimate,
    i: int,
    past: Past,
    task: Task,
    signals: Sequence[Signal],
    doubt: float,
) -> Candidate:
    why = {part: float(shifts[i]) for part, shifts in expected.parts.items()}
    why |= {signal.name: signal.shift for signal in signals}
    if "reflections" in why:
        # Similar cases have felt the same condition, and it must count once.
        why["reflections"] -= why["similar"]
    mean = min(max(expected.belief.mean[i] + why.get("reflections", 0.0), 0.0), 1.0)
    deviation = math.sqrt(expected.belief.variance[i])
    why["exploration"] = float(doubt) * deviation
    why = {part: round(shift, 6) for part, shift in why.items() if round(shift, 6)}
    low, high = np.clip([mean - _Z_90 * deviation, mean + _Z_90 * deviation], 0, 1).round(4)
    return Candidate(
        name,
        round(float(mean), 4),
        (float(low), float(high)),
        round(sum(why.values()), 6),
        why,
        (*_record_in_words(expected, i, past, task), *(signal.reason for signal in signals)),
    )


def _record_in_words(expected: Estimate, i: int, past: Past, task: Task) -> Iterator[str]:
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
    if past.since_change:
        yield f"its results have changed, so the last {past.since_change} count most"
