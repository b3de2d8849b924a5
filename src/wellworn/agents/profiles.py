"""Declared profiles, and the stored state of each disposition."""

from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import replace
from statistics import fmean
from typing import NamedTuple

import msgspec

from wellworn.agents import disposition
from wellworn.agents.disposition import Leaning
from wellworn.api.agents import Disposition, Goal, Profile, Transition
from wellworn.base.times import from_micros
from wellworn.core.writer import Writer
from wellworn.store import agents, profiles, state, tombstones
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


def erase_parts(w: Writer, is_doomed: Callable[[Goal | str], bool]) -> None:
    """Takes descriptions and goals out of profiles, and leaves tombstones for them."""
    _erase_parts(w, lambda _, part: is_doomed(part))


def erase_again(w: Writer) -> None:
    """Takes out the parts that an erasure, here or in another store, has covered."""
    _erase_parts(w, lambda agent, part: tombstones.is_buried(w.tx, _identity(agent, part)))


def _erase_parts(w: Writer, is_doomed: Callable[[str, Goal | str], bool]) -> None:
    for agent, (profile, _) in declared(w.tx, profiles.names(w.tx)).items():
        parts: list[Goal | str] = [profile.description, *profile.goals]
        if doomed := [part for part in parts if part and is_doomed(agent, part)]:
            w.begin_erasure()
            tombstones.bury(w.tx, [_identity(agent, part) for part in doomed])
            left = replace(
                profile,
                description="" if profile.description in doomed else profile.description,
                goals=tuple(goal for goal in profile.goals if goal not in doomed),
            )
            profiles.put_profile(w.tx, agent, left.to_json())


def _identity(agent: str, part: Goal | str) -> bytes:
    """What its tombstone stands for. A goal that is declared again later is another goal."""
    if isinstance(part, Goal):
        return f"goal\0{agent}\0{part.name}\0{part.since}".encode()
    return f"description\0{agent}\0{part}".encode()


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
