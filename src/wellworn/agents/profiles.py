"""Declared profiles, and the stored state of each disposition."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from statistics import fmean
from typing import NamedTuple

import msgspec

from wellworn.agents import disposition
from wellworn.agents.disposition import Leaning
from wellworn.agents.values import Disposition, Profile, Transition
from wellworn.base.times import from_micros
from wellworn.core.writer import Writer
from wellworn.store import agents, profiles, state
from wellworn.store.agents import Experience
from wellworn.store.database import Row
from wellworn.store.transaction import Transaction
from wellworn.text.terms import hash_term

_DEMANDS = "demands"
_SIGNALS_TO_CHECKPOINT = 25
_TASKS_TO_JUDGE = 10
_CLEAR_DIFFERENCE = 0.15


class Declared(NamedTuple):
    profile: Profile
    leaning: Leaning | None


def declared(tx: Transaction, names: Collection[str]) -> dict[str, Declared]:
    return {
        name: Declared(Profile.from_json(profile), Leaning.from_json(saved) if saved else None)
        for name, profile, saved in profiles.profiles(tx, names)
    }


def profile_of(tx: Transaction, name: str) -> Profile:
    found = declared(tx, [name]).get(name)
    return found.profile if found else Profile()


def signal(w: Writer, newest: Sequence[Experience]) -> None:
    """Moves dispositions by the outcomes of an episode that arrived after all others."""
    settled = {e.agent: e for e in newest if e.capability in w.settings.capability_demands}
    if not settled or _follow_new_demands(w):
        return
    for name, (_, leaning) in declared(w.tx, list(settled)).items():
        task = settled[name]
        if leaning and task.value is not None:
            _advance(w, name, leaning, [(task.seq, task.at, task.capability, task.value)])


def replay(w: Writer, names: Collection[str], since: int = 0) -> None:
    """Derives dispositions anew, after outcomes changed or went from the `seq` `since` on."""
    if not _follow_new_demands(w):
        _replay(w, names, since)


def _follow_new_demands(w: Writer) -> bool:
    """If the demands have changed, derives every disposition from the start, and says so."""
    digest = hash_term(msgspec.json.encode(w.settings.capability_demands, order="sorted").decode())
    if state.get(w.tx, _DEMANDS) == digest:
        return False
    state.put(w.tx, _DEMANDS, digest)
    _replay(w, profiles.names(w.tx), since=0)
    return True


def _replay(w: Writer, names: Collection[str], since: int) -> None:
    for name, (profile, _) in declared(w.tx, names).items():
        if profile.disposition:
            seq, saved = profiles.rewind(w.tx, name, since)
            start = Leaning.from_json(saved) if saved else Leaning.declared(*profile.disposition)
            _advance(w, name, start, agents.in_order_of_arrival(w.tx, name, seq))


def _advance(w: Writer, name: str, leaning: Leaning, tasks: Iterable[Row]) -> None:
    demands = w.settings.capability_demands
    cases, checkpoints = {}, {}
    for seq, at, capability, value in tasks:
        before = leaning
        leaning, kind = disposition.after_task(leaning, demands.get(capability, {}), value >= 0.5)
        if kind:
            cases[seq] = Transition(kind, before.pair, leaning.pair, from_micros(at)).to_json()
        # A transition resets the count, so it is a checkpoint too.
        if leaning != before and sum(leaning.activations.values()) % _SIGNALS_TO_CHECKPOINT == 0:
            checkpoints[seq] = leaning.to_json()
    profiles.add_transitions(w.tx, name, cases)
    profiles.add_checkpoints(w.tx, name, checkpoints)
    profiles.put_disposition(w.tx, name, leaning.to_json())


def disposition_of(tx: Transaction, name: str) -> Disposition | None:
    found = declared(tx, [name]).get(name)
    if found is None or found.leaning is None:
        return None
    cases = {row[0]: row[1] for row in profiles.transitions(tx, name)}
    ids = agents.episode_ids(tx, list(cases))
    tasks = agents.in_order_of_arrival(tx, name)
    values = [value for *_, value in tasks]
    transitions = (
        _judged(replace(Transition.from_json(cases[seq]), episode=ids[seq]), values, count)
        for count, (seq, *_) in enumerate(tasks, 1)
        if seq in cases
    )
    return disposition.reading(found.leaning, tuple(transitions))


def _judged(case: Transition, values: list[float], count: int) -> Transition:
    """Compares the outcomes just after the first `count` with those just before."""
    after = values[count : count + _TASKS_TO_JUDGE]
    if len(after) < _TASKS_TO_JUDGE:
        return case
    change = fmean(after) - fmean(values[max(0, count - _TASKS_TO_JUDGE) : count])
    if abs(change) < _CLEAR_DIFFERENCE:
        return replace(case, outcome="neutral")
    return replace(case, outcome="improved" if change > 0 else "degraded")
