"""Agents' declared profiles, and the dispositions that their outcomes shift.

A disposition is a leaning among eight cognitive functions. Its weights and transitions are those of
the Jungian Personality Adaptation Framework as CaseHub implements it.
"""

import math
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from statistics import fmean
from typing import Literal, NamedTuple, get_args

import msgspec

from wellworn.api.agents import Disposition, Goal, Profile, Transition, TransitionKind
from wellworn.base.times import from_micros
from wellworn.base.values import Value
from wellworn.engine.writer import Writer
from wellworn.settings import Function
from wellworn.store import agents, scopes, tombstones
from wellworn.store.agents import Experience
from wellworn.store.transaction import Row, Transaction
from wellworn.text.terms import hash_term

FUNCTIONS: tuple[Function, ...] = get_args(Function)

_DOMINANT, _AUXILIARY, _OTHER = 0.35, 0.20, 0.075
_ACTIVATION = 0.06
_OVER_REINFORCED = 0.50
_SWAP_MARGIN = 0.03
_ROUNDING = 1e-9

Demand = Mapping[Function, float]

_DEMANDS = "demands"
_SIGNALS_TO_CHECKPOINT = 25
_TASKS_TO_JUDGE = 10
_CLEAR_DIFFERENCE = 0.15

# How one outcome shifts a leaning. These are pure functions.


@dataclass(frozen=True)
class Leaning(Value):
    """The state that a disposition is read from."""

    dominant: Function
    auxiliary: Function
    base: dict[Function, float]
    activations: dict[Function, int] = field(default_factory=dict)

    @classmethod
    def declared(cls, dominant: Function, auxiliary: Function) -> "Leaning":
        base = dict.fromkeys(FUNCTIONS, _OTHER) | {dominant: _DOMINANT, auxiliary: _AUXILIARY}
        return cls(dominant, auxiliary, base)

    @property
    def pair(self) -> tuple[Function, Function]:
        return self.dominant, self.auxiliary

    @property
    def effective(self) -> dict[Function, float]:
        raw = {f: self.base[f] + _ACTIVATION * self.activations.get(f, 0) for f in FUNCTIONS}
        total = sum(raw.values())
        return {function: weight / total for function, weight in raw.items()}


def _after_task(
    leaning: Leaning, demand: Demand, succeeded: bool
) -> tuple[Leaning, TransitionKind | None]:
    """The state after one outcome, and the transition that it caused, if any."""
    function = _activated(leaning, demand, succeeded)
    if function is None:
        return leaning, None
    activations = leaning.activations | {function: leaning.activations.get(function, 0) + 1}
    return _transition(Leaning(*leaning.pair, leaning.base, activations))


def fit(leaning: Leaning, demand: Demand) -> float:
    """The cosine of the demand and the effective weights, less that of an even disposition."""
    length = math.hypot(*demand.values())
    if not length:
        return 0.0
    weights = leaning.effective
    own = sum(weights[f] * share for f, share in demand.items()) / math.hypot(*weights.values())
    return (own - sum(demand.values()) / math.sqrt(len(FUNCTIONS))) / length


def _as_disposition(leaning: Leaning, transitions: tuple[Transition, ...]) -> Disposition:
    effective = leaning.effective
    status: Literal["aligned", "drifted", "over-reinforced"] = "aligned"
    if _reaches(effective[leaning.dominant], _OVER_REINFORCED):
        status = "over-reinforced"
    elif leaning.activations:
        status = "drifted"
    return Disposition(
        *leaning.pair,
        base=leaning.base,
        activations=leaning.activations,
        effective={function: round(weight, 4) for function, weight in effective.items()},
        drift=round(math.hypot(*(effective[f] - leaning.base[f] for f in FUNCTIONS)), 4),
        status=status,
        transitions=transitions,
    )


def _activated(leaning: Leaning, demand: Demand, succeeded: bool) -> Function | None:
    """Success reinforces a leading function; anything else calls on one that was missing."""
    if succeeded:
        return max(leaning.pair, key=lambda f: demand.get(f, 0.0)) if demand else None
    missing = [f for f in FUNCTIONS if f not in leaning.pair and demand.get(f)]
    return max(missing, key=demand.__getitem__, default=None)


def _transition(leaning: Leaning) -> tuple[Leaning, TransitionKind | None]:
    """Applies the first transition rule that matches, if any does."""
    weights, base = leaning.effective, leaning.base
    dominant, auxiliary = leaning.pair
    if _reaches(weights[dominant], _OVER_REINFORCED):
        return leaning, None
    if _reaches(weights[auxiliary], weights[dominant] + _SWAP_MARGIN):
        return Leaning.declared(auxiliary, dominant), "swap"
    others = [function for function in FUNCTIONS if function not in leaning.pair]
    if (shadow := _shadow(dominant)) in others and _reaches(weights[shadow], base[dominant]):
        return Leaning.declared(shadow, auxiliary), "dominant replacement"
    if (shadow := _shadow(auxiliary)) in others and _reaches(weights[shadow], base[auxiliary]):
        return Leaning.declared(dominant, shadow), "auxiliary replacement"
    risen = max(others, key=weights.__getitem__)
    if _reaches(weights[risen], base[dominant]):
        second = max((f for f in FUNCTIONS if f != risen), key=weights.__getitem__)
        return Leaning.declared(risen, second), "reorganisation"
    return leaning, None


def _shadow(function: Function) -> Function:
    """The same function with the other attitude: Ti and Te, and so on."""
    return next(other for other in FUNCTIONS if other != function and other[0] == function[0])


def _reaches(weight: float, bar: float) -> bool:
    return weight >= bar - _ROUNDING


# What is stored


class Declared(NamedTuple):
    profile: Profile
    leaning: Leaning | None


def load_declared(tx: Transaction, names: Collection[str]) -> dict[str, Declared]:
    return {
        name: Declared(Profile.from_json(profile), Leaning.from_json(saved) if saved else None)
        for name, profile, saved in agents.profiles(tx, names)
    }


def profile_of(tx: Transaction, name: str) -> Profile:
    found = load_declared(tx, [name]).get(name)
    return found.profile if found else Profile()


def erase_parts(w: Writer, is_doomed: Callable[[Goal | str], bool]) -> None:
    """Takes descriptions and goals out of profiles, and leaves tombstones for them."""
    _erase_parts(w, lambda _, part: is_doomed(part))


def erase_again(w: Writer) -> None:
    """Takes out the parts that an erasure, here or in another store, has covered."""
    _erase_parts(w, lambda agent, part: tombstones.is_buried(w.tx, _identity(agent, part)))


def _erase_parts(w: Writer, is_doomed: Callable[[str, Goal | str], bool]) -> None:
    for agent, (profile, _) in load_declared(w.tx, agents.declared_names(w.tx)).items():
        parts: list[Goal | str] = [profile.description, *profile.goals]
        if doomed := [part for part in parts if part and is_doomed(agent, part)]:
            w.begin_erasure()
            tombstones.bury(w.tx, [_identity(agent, part) for part in doomed])
            left = replace(
                profile,
                description="" if profile.description in doomed else profile.description,
                goals=tuple(goal for goal in profile.goals if goal not in doomed),
            )
            agents.put_profile(w.tx, agent, left.to_json())


def _identity(agent: str, part: Goal | str) -> bytes:
    """What its tombstone stands for. A goal that is declared again later is another goal."""
    if isinstance(part, Goal):
        return f"goal\0{agent}\0{part.name}\0{part.since}".encode()
    return f"description\0{agent}\0{part}".encode()


def apply_outcomes(w: Writer, newest: Sequence[Experience]) -> None:
    """Moves dispositions by the outcomes of an episode that arrived after all others."""
    settled = {e.agent: e for e in newest if e.capability in w.settings.capability_demands}
    if not settled or follow_new_demands(w):
        return
    for name, (_, leaning) in load_declared(w.tx, list(settled)).items():
        task = settled[name]
        if leaning and task.value is not None:
            _advance(w, name, leaning, [(task.seq, task.at, task.capability, task.value)])


def replay(w: Writer, names: Collection[str], since: int = 0) -> None:
    """Derives dispositions again from the `seq` `since`, where outcomes changed or went."""
    if not follow_new_demands(w):
        _replay(w, names, since)


def follow_new_demands(w: Writer) -> bool:
    """If the demands have changed, derives every disposition from the start, and says so."""
    digest = hash_term(msgspec.json.encode(w.settings.capability_demands, order="sorted").decode())
    if scopes.get_state(w.tx, _DEMANDS) == digest:
        return False
    scopes.put_state(w.tx, _DEMANDS, digest)
    _replay(w, agents.declared_names(w.tx), since=0)
    return True


def _replay(w: Writer, names: Collection[str], since: int) -> None:
    for name, (profile, _) in load_declared(w.tx, names).items():
        if profile.disposition:
            seq, saved = agents.rewind(w.tx, name, since)
            start = Leaning.from_json(saved) if saved else Leaning.declared(*profile.disposition)
            _advance(w, name, start, agents.in_order_of_arrival(w.tx, name, seq))


def _advance(w: Writer, name: str, leaning: Leaning, tasks: Iterable[Row]) -> None:
    """Applies these tasks' outcomes in turn, and stores the transitions and the new state."""
    demands = w.settings.capability_demands
    cases, checkpoints = {}, {}
    for seq, at, capability, value in tasks:
        before = leaning
        leaning, kind = _after_task(leaning, demands.get(capability, {}), value >= 0.5)
        if kind:
            cases[seq] = Transition(kind, before.pair, leaning.pair, from_micros(at)).to_json()
        # A transition resets the count, so it is a checkpoint too.
        if leaning != before and sum(leaning.activations.values()) % _SIGNALS_TO_CHECKPOINT == 0:
            checkpoints[seq] = leaning.to_json()
    agents.add_transitions(w.tx, name, cases)
    agents.add_checkpoints(w.tx, name, checkpoints)
    agents.put_disposition(w.tx, name, leaning.to_json())


def disposition_of(tx: Transaction, name: str) -> Disposition | None:
    found = load_declared(tx, [name]).get(name)
    if found is None or found.leaning is None:
        return None
    cases = {row[0]: row[1] for row in agents.transitions(tx, name)}
    ids = agents.episode_ids(tx, list(cases))
    tasks = agents.in_order_of_arrival(tx, name)
    values = [value for *_, value in tasks]
    transitions = (
        _with_verdict(replace(Transition.from_json(cases[seq]), episode=ids[seq]), values, count)
        for count, (seq, *_) in enumerate(tasks, 1)
        if seq in cases
    )
    return _as_disposition(found.leaning, tuple(transitions))


def _with_verdict(case: Transition, values: list[float], count: int) -> Transition:
    """Judges a transition by the outcomes just after the first `count`, against those before."""
    after = values[count : count + _TASKS_TO_JUDGE]
    if len(after) < _TASKS_TO_JUDGE:
        return case
    change = fmean(after) - fmean(values[max(0, count - _TASKS_TO_JUDGE) : count])
    if abs(change) < _CLEAR_DIFFERENCE:
        return replace(case, outcome="neutral")
    return replace(case, outcome="improved" if change > 0 else "degraded")
