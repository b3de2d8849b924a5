"""A handle on one agent: what it declares, what it logs, and what its record says."""

from collections.abc import Iterable, Mapping
from typing import Any, Literal

from wellworn.agents import declaration, goals, profiles, summaries
from wellworn.agents.values import (
    AgentSummary,
    Disposition,
    Goal,
    GoalState,
    Profile,
    Relationship,
    TrackRecord,
)
from wellworn.base.limits import checked_count
from wellworn.base.times import When
from wellworn.core.labels import Labels
from wellworn.core.scope import Scope
from wellworn.intake import episodes
from wellworn.records import Episode, Reflection
from wellworn.results import Receipt
from wellworn.settings.agents import Function
from wellworn.store import agents, records


def names(scope: Scope) -> list[str]:
    with scope.read() as tx:
        return agents.names(tx)


class Agent:
    """From `Memory.agent(name)`. An agent needs no registering: its first episode makes it."""

    def __init__(self, scope: Scope, name: str) -> None:
        self._scope = scope
        self.name = name

    def __repr__(self) -> str:
        return f"Agent({self.name!r})"

    def declare(
        self,
        *,
        description: str | None = None,
        goals: Iterable[Goal | str] = (),
        disposition: tuple[Function, Function] | None = None,
    ) -> Profile:
        """Adds to the profile. It can be repeated at every start; a declared goal cannot change."""
        with self._scope.write() as w:
            return declaration.declare(w, self.name, description, goals, disposition)

    def observe(
        self,
        text: str,
        *,
        capability: str | None = None,
        features: Mapping[str, Any] | None = None,
        importance: float | None = None,
        at: When | None = None,
        session: str | None = None,
        key: str | None = None,
        domain: str | None = None,
        metadata: Mapping[str, Any] | None = None,
    ) -> Receipt:
        """Logs something that the agent saw."""
        labels = Labels(at, session, key, domain, metadata)
        return self._log("observation", text, capability, features, importance, labels)

    def act(
        self,
        text: str,
        *,
        capability: str | None = None,
        features: Mapping[str, Any] | None = None,
        importance: float | None = None,
        at: When | None = None,
        session: str | None = None,
        key: str | None = None,
        domain: str | None = None,
        metadata: Mapping[str, Any] | None = None,
    ) -> Receipt:
        """Logs something that the agent did, short of a whole task."""
        labels = Labels(at, session, key, domain, metadata)
        return self._log("action", text, capability, features, importance, labels)

    def set_goal(self, name: str, state: GoalState, *, reason: str | None = None) -> None:
        """Sets a goal's state by hand. It stands until it is set to active again."""
        with self._scope.write() as w:
            goals.set_state(w, self.name, name, state, reason)

    def experiences(self, limit: int = 20) -> list[Episode]:
        """Its tasks, observations and actions, newest first."""
        with self._scope.read() as tx:
            seqs = agents.newest_seqs(tx, self.name, checked_count(limit, "limit"))
            found = records.by_seq(tx, seqs)
        return [episode for seq in seqs if isinstance(episode := found[seq], Episode)]

    def track_record(self) -> TrackRecord:
        """How its tasks have ended: in all, lately and by capability."""
        with self._scope.read() as tx:
            return summaries.track_record(tx, self.name)

    def relationships(self) -> list[Relationship]:
        """Whom it has worked with, the most frequent partner first."""
        with self._scope.read() as tx:
            return summaries.relationships(tx, self.name)

    def reflections(self) -> list[Reflection]:
        """What it has learned about its work and still holds, oldest first."""
        with self._scope.read() as tx:
            return agents.reflections(tx, [self.name], active=True)

    def goals(self) -> list[Goal]:
        """Its declared goals and then its discovered ones, as recent results leave them."""
        with self._scope.read() as tx:
            return goals.goals_of(tx, self.name, self._scope.now())

    def disposition(self) -> Disposition | None:
        """`None` unless it declared one."""
        with self._scope.read() as tx:
            return profiles.disposition_of(tx, self.name)

    def summary(self) -> AgentSummary:
        """The whole picture, read at one moment."""
        with self._scope.read() as tx:
            return summaries.summary(tx, self.name, self._scope.now())

    def _log(
        self,
        event: Literal["observation", "action"],
        text: str,
        capability: str | None,
        features: Mapping[str, Any] | None,
        importance: float | None,
        labels: Labels,
    ) -> Receipt:
        work = episodes.Work(
            text,
            event=event,
            agent=self.name,
            capability=capability,
            features=features,
            importance=importance,
            labels=labels,
        )
        return episodes.record(self._scope, work)
