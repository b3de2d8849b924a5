"""Keeps what is known of agents in step with episodes as they are written, changed and erased.

It also tells this process's subscribers about new experiences, reflections and goals.
"""

import logging
from collections.abc import Callable, Collection, Iterator
from dataclasses import replace
from datetime import timedelta
from statistics import fmean
from typing import TypeAlias

from wellworn.agents import conditions, profiles
from wellworn.api.agents import Goal
from wellworn.api.internal import Subscribe
from wellworn.base import forks
from wellworn.base.times import to_micros
from wellworn.engine import jobs
from wellworn.engine.scope import Scope
from wellworn.engine.writer import Writer
from wellworn.errors import InvalidInput
from wellworn.records import Episode, Reflection, Result, read_outcome
from wellworn.store import agents, records
from wellworn.store.agents import Experience

# Failure teaches more than success does.
_IMPORTANCE = {"success": 0.3, "failure": 0.8, "declined": 0.6, "expired": 0.5, None: 0.1}
# A burst of episodes is reflected on once.
_SETTLING_TIME = timedelta(seconds=2)

AgentEvent: TypeAlias = Episode | Reflection | Goal
Listener: TypeAlias = Callable[[AgentEvent], object]

log = logging.getLogger("wellworn.agents")


def on_episode(w: Writer, episode: Episode, previous: Episode | None) -> None:
    """Counts an episode towards each agent that took part, and queues reflection if it is due.

    `previous` is the episode as it was, if this is a late or replaced outcome or an edit.
    """
    if not participants(episode) and not (previous and participants(previous)):
        return
    seq = records.seqs(w.tx, [episode.id])[episode.id]
    old = agents.experiences_in(w.tx, [seq])
    new = list(_experiences(w, episode, seq))
    agents.delete_experiences(w.tx, [seq])
    agents.insert_experiences(w.tx, new)
    if previous is None and seq == w.tx.last_seq:
        profiles.apply_outcomes(w, new)
    else:
        _replay(w, [*old, *new])
        _reconsider(w, episode)
    if new:
        _queue_if_due(w, new)
        announce(w, episode)


def withdraw(w: Writer, source_ids: Collection[str]) -> None:
    """Recounts without episodes that are being erased. The caller removes what still cites them."""
    seqs = list(records.seqs(w.tx, source_ids).values())
    if not (lost := agents.experiences_in(w.tx, seqs)):
        return
    agents.delete_experiences(w.tx, seqs)
    profiles.replay(w, {e.agent for e in lost}, min(e.seq for e in lost))
    for reflection in _citing(w, source_ids):
        if recounted := conditions.recounted(w.tx, reflection):
            w.rewrite([recounted])
        else:
            _reflect_again(w, reflection)


def forget_reflections_on(w: Writer, name: str, episode_ids: Collection[str]) -> None:
    """Removes what others' reflections on these episodes may say of an agent."""
    about_it = (
        reflection.id
        for reflection in _citing(w, episode_ids)
        if reflection.finding is None or reflection.finding.condition.name == name
    )
    w.remove(list(about_it))


def _replay(w: Writer, changed: list[Experience]) -> None:
    """Derives dispositions again, if the episode's capability has demands and so could move one."""
    demands = w.settings.capability_demands
    if signals := [e for e in changed if e.value is not None and e.capability in demands]:
        profiles.replay(w, {e.agent for e in signals}, min(e.seq for e in signals))


def _workers(episode: Episode) -> list[str]:
    """The agents that did the work: the episode's own, and those of its steps."""
    named = (episode.agent, *(step.agent for step in episode.steps))
    return [name for name in dict.fromkeys(named) if name]


def participants(episode: Episode) -> list[str]:
    """The agents that did the work, then its partners."""
    return list(dict.fromkeys((*_workers(episode), *episode.partners)))


def _experiences(w: Writer, episode: Episode, seq: int) -> Iterator[Experience]:
    workers, everyone = _workers(episode), participants(episode)
    reflects = w.settings.reflection_rule(episode.domain or "").enabled
    is_task = episode.event == "task"
    for name in everyone:
        works = name in workers
        value, result = _credit(episode, name) if works and is_task else (None, None)
        others = [other for other in everyone if other != name]
        yield Experience(
            seq=seq,
            agent=name,
            role=episode.event if works else "partner",
            domain=episode.domain or "",
            capability=episode.capability or "",
            at=to_micros(episode.at),
            value=value,
            joint=episode.outcome if is_task else None,
            result=result,
            importance=_IMPORTANCE[result] if episode.importance is None else episode.importance,
            pending=w.tx.revision if works and reflects else None,
            details=agents.details(episode.features, others) if works else None,
        )


def _credit(episode: Episode, name: str) -> tuple[float | None, Result | None]:
    """The mean outcome of the agent's own steps, where they have one; else the episode's."""
    own = (read_outcome(step.outcome)[0] for step in episode.steps if step.agent == name)
    known = [value for value in own if value is not None]
    return read_outcome(fmean(known)) if known else (episode.outcome, episode.result)


def _citing(w: Writer, ids: Collection[str]) -> list[Reflection]:
    return [record for record in records.derived_from(w.tx, ids) if isinstance(record, Reflection)]


def _reconsider(w: Writer, episode: Episode) -> None:
    """Corrects, or withdraws, the reflections that cite an episode which has changed."""
    for reflection in _citing(w, [episode.id]):
        if reflection.status != "active" or episode.id not in reflection.sources:
            continue
        recounted = conditions.recounted(w.tx, reflection)
        if recounted is None:
            w.amend(replace(reflection, status="withdrawn"))
            _reflect_again(w, reflection)
        elif recounted.finding != reflection.finding:
            w.revise(replace(recounted, at=w.now))


def _reflect_again(w: Writer, lost: Reflection) -> None:
    """Has the agent think again about the evidence that is left of a reflection."""
    if lost.agent and lost.status == "active":
        agents.mark_pending(w.tx, lost.agent, list(records.seqs(w.tx, lost.sources).values()))
        jobs.enqueue(w, "reflect", delay=_SETTLING_TIME)


def _queue_if_due(w: Writer, experiences: list[Experience]) -> None:
    # Without a model or a custom reflector, only features and partners can be reflected on.
    reads_text = w.engine.llm is not None or w.settings.reflector is not None
    for experience in experiences:
        if experience.pending and (reads_text or experience.details):
            rule = w.settings.reflection_rule(experience.domain)
            new = agents.pending_importances(
                w.tx, experience.agent, experience.domain, rule.ceiling
            )
            if rule.fires(len(new), sum(new)):
                jobs.enqueue(w, "reflect", delay=_SETTLING_TIME)
                return


# Subscriptions


class _Subscribers:
    survives_fork = True

    def __init__(self) -> None:
        self._lock = forks.Lock()
        self._listeners: dict[object, tuple[str, Listener]] = {}

    def add(self, scope: str, listener: Listener) -> Callable[[], None]:
        ticket = object()
        with self._lock:
            self._listeners[ticket] = scope, listener
        return lambda: self._remove(ticket)

    def tell(self, scope: str, event: AgentEvent) -> None:
        with self._lock:
            listeners = [listener for name, listener in self._listeners.values() if name == scope]
        for listener in listeners:
            try:
                listener(event)
            except Exception:  # The write has committed, and must not look as if it failed.
                log.exception("A subscriber raised an error.")

    def _remove(self, ticket: object) -> None:
        with self._lock:
            self._listeners.pop(ticket, None)


def subscribe(scope: Scope, request: Subscribe) -> Callable[[], None]:
    """Registers a listener. Returns the function that ends the subscription."""
    listener = request.listener
    if not callable(listener):
        raise InvalidInput(f"A subscriber must be a function, not {type(listener).__name__}.")
    return scope.engine.part(_Subscribers).add(scope.name, listener)


def announce(w: Writer, event: AgentEvent) -> None:
    w.after_commit(lambda: w.engine.part(_Subscribers).tell(w.name, event))
