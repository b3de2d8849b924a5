"""The facade: binds a scope and delegates. What a recall does not need loads on first use."""

from __future__ import annotations

import copy
from collections.abc import Callable, Iterable, Iterator, Mapping
from datetime import datetime
from typing import TYPE_CHECKING, Any, Self

from wellworn.base.limits import checked_name, checked_names
from wellworn.base.times import When
from wellworn.core import jobs
from wellworn.core.labels import Labels
from wellworn.core.scope import Scope
from wellworn.opening import AUTO, EmbedderChoice, Location, Runtime
from wellworn.recall.search import recall
from wellworn.store import lessons as lesson_rows
from wellworn.upkeep import browse, configuration

if TYPE_CHECKING:
    from wellworn.agent import Agent
    from wellworn.agents.values import Route
    from wellworn.attempt import Attempt
    from wellworn.base.where import Where
    from wellworn.directory.report import SyncReport
    from wellworn.facts.graph import Entity, Neighbourhood
    from wellworn.intake.credit import Contexts
    from wellworn.intake.messages import Content
    from wellworn.intake.steps import StepLike
    from wellworn.models.language import LanguageModel
    from wellworn.recall.ask import Answer
    from wellworn.records import Episode, Kind, Outcome, Record, Status
    from wellworn.records.skill import Lift
    from wellworn.results import Context, Erasure, Feedback, Receipt, Stats
    from wellworn.settings import Settings
    from wellworn.sleep.report import SleepReport


class Memory:
    """One scope of a store. It is safe across threads, and a context manager.

    `db` is a path, ":memory:" or a postgresql:// URL; by default `$WELLWORN_DB`, or else a file
    in the user's data folder. Recall also reads the `shared` scopes. With `embedder=None`,
    recall is by keywords alone.
    """

    def __init__(
        self,
        db: Location | None = None,
        *,
        scope: str = "default",
        shared: Iterable[str] = (),
        llm: LanguageModel | str | None = None,
        embedder: EmbedderChoice = AUTO,
        clock: Callable[[], datetime] | None = None,
        settings: Settings | Mapping[str, Any] | None = None,
    ) -> None:
        names = checked_name(scope, "scope"), checked_names(shared, "shared")
        self._runtime = Runtime(db, llm, embedder, clock, settings)
        self._bound = Scope.bind(self._runtime.engine, *names, self._runtime)
        self._owns_store = self._resumed = True
        _resume(self._bound)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"Memory(scope={self.scope!r}, shared={self.shared!r})"

    @property
    def scope(self) -> str:
        return self._bound.name

    @property
    def shared(self) -> tuple[str, ...]:
        return tuple(other.name for other in self._bound.shared)

    @property
    def _scope(self) -> Scope:
        """For calls that use the store. A handle's first takes up the jobs that were left."""
        if not self._resumed:
            _resume(self._bound)
            self._resumed = True
        return self._bound

    def close(self) -> None:
        """Closes the store and every handle on it. On a handle from `scoped` it does nothing."""
        if self._owns_store:
            self._runtime.close()

    def scoped(self, name: str, *, shared: Iterable[str] = ()) -> Self:
        """A cheap handle on another scope, which shares this one's connections and models."""
        names = checked_name(name, "scope"), checked_names(shared, "shared")
        handle = copy.copy(self)
        handle._bound = Scope.bind(self._runtime.engine, *names, self._runtime)
        handle._owns_store = handle._resumed = False
        return handle

    def scopes(self) -> list[str]:
        """The names of the scopes that exist."""
        return self._runtime.engine.store.scope_names()

    def configure(self, /, **settings: Any) -> dict[str, Any]:
        """Stores settings for every process that uses this scope, and returns all it has."""
        return configuration.configure(self._scope, settings)

    def remember(
        self,
        content: Content,
        *,
        speaker: str | None = None,
        role: str = "user",
        at: When | None = None,
        session: str | None = None,
        key: str | None = None,
        domain: str | None = None,
        metadata: Mapping[str, Any] | None = None,
        replaces: str | None = None,
    ) -> Receipt:
        """Stores a message or a list of them. A session's resent list adds only its new turns.

        `replaces` is the id of a message or a fact that this one supersedes.
        """
        from wellworn.intake import messages

        defaults = messages.Defaults(Labels(at, session, key, domain, metadata), speaker, role)
        return messages.remember(self._scope, content, defaults, replaces)

    def ingest(
        self,
        path: Location,
        *,
        format: str | None = None,
        scope_by: str | None = None,
        progress: Callable[[int, int], None] | None = None,
        at: When | None = None,
        session: str | None = None,
        key: str | None = None,
        domain: str | None = None,
        metadata: Mapping[str, Any] | None = None,
    ) -> Receipt:
        """Imports a transcript, export, run log, document or folder. It can be rerun."""
        from wellworn.intake.ingest import ingest

        labels = Labels(at, session, key, domain, metadata)
        return ingest(
            self._scope, path, format=format, scope_by=scope_by, labels=labels, progress=progress
        )

    def add_fact(
        self,
        text: str,
        *,
        entity: str,
        attribute: str | None = None,
        value: str | None = None,
        type: str | None = None,
        at: When | None = None,
        session: str | None = None,
        key: str | None = None,
        domain: str | None = None,
        metadata: Mapping[str, Any] | None = None,
        replaces: str | None = None,
    ) -> Receipt:
        """States a fact. With an `attribute`, a later different `value` supersedes it.

        `replaces` is the id of a message or a fact that this one supersedes.
        """
        from wellworn.facts import filing as facts

        labels = Labels(at, session, key, domain, metadata)
        return facts.add_fact(
            self._scope,
            text,
            entity=entity,
            attribute=attribute,
            value=value,
            type=type,
            labels=labels,
            replaces=replaces,
        )

    def record(
        self,
        task: str,
        *,
        outcome: Outcome = None,
        steps: Iterable[StepLike] = (),
        context: Contexts = None,
        agent: str | None = None,
        capability: str | None = None,
        features: Mapping[str, Any] | None = None,
        partners: Iterable[str] = (),
        lesson: str | None = None,
        importance: float | None = None,
        share: bool = False,
        at: When | None = None,
        session: str | None = None,
        key: str | None = None,
        domain: str | None = None,
        metadata: Mapping[str, Any] | None = None,
    ) -> Receipt:
        """Stores an episode, and returns its outcome to the records that `context` showed."""
        from wellworn.intake import episodes

        work = episodes.Work(
            task,
            outcome=outcome,
            steps=steps,
            agent=agent,
            capability=capability,
            features=features,
            partners=partners,
            lesson=lesson,
            importance=importance,
            share=share,
            labels=Labels(at, session, key, domain, metadata),
        )
        return episodes.record(self._scope, work, context)

    def add_skill(
        self,
        name: str,
        *,
        description: str,
        procedure: str | Iterable[Any],
        preconditions: Iterable[str] = (),
        pitfalls: Iterable[str] = (),
        capability: str | None = None,
        sources: Iterable[str] = (),
        at: When | None = None,
        session: str | None = None,
        key: str | None = None,
        domain: str | None = None,
        metadata: Mapping[str, Any] | None = None,
    ) -> Receipt:
        """Adds a skill that a person or a model wrote. If it fails the audit, it is pending."""
        from wellworn.learn.skills import intake as skills

        return skills.add_skill(
            self._scope,
            name,
            description=description,
            procedure=procedure,
            preconditions=preconditions,
            pitfalls=pitfalls,
            capability=capability,
            sources=sources,
            labels=Labels(at, session, key, domain, metadata),
        )

    def recall(
        self,
        query: str,
        *,
        budget: int | None = 1500,
        limit: int | None = None,
        kinds: Iterable[Kind] | None = None,
        session: str | None = None,
        domain: str | None = None,
        capability: str | None = None,
        agent: str | None = None,
        where: Where | None = None,
        now: When | None = None,
        as_of: When | None = None,
        track: bool = True,
        exclude: Iterable[str] = (),
    ) -> Context:
        """What bears on `query`, within `budget` tokens, as text that is ready for a prompt."""
        return recall(
            self._scope,
            query,
            budget=budget,
            limit=limit,
            kinds=kinds,
            session=session,
            domain=domain,
            capability=capability,
            agent=agent,
            where=where,
            now=now,
            as_of=as_of,
            track=track,
            exclude=exclude,
        )

    def advise(
        self,
        step: StepLike,
        *,
        earlier: Iterable[StepLike] = (),
        domain: str | None = None,
        session: str | None = None,
        budget: int | None = 150,
        track: bool = True,
    ) -> Context:
        """What past work says about one step. Usually it is empty.

        A step with no observation or outcome is about to run, and gets a warning if it will
        probably fail. One that failed gets what fixed that error before. `earlier` is the
        task's steps so far, so that advice is not repeated. What was learned in `session`
        comes first.
        """
        from wellworn.intake.steps import read_for_advice
        from wellworn.recall.advise import advise

        current, before = read_for_advice(step, earlier)
        return advise(
            self._scope,
            current,
            earlier=before,
            domain=domain,
            session=session,
            budget=budget,
            track=track,
        )

    def ask(
        self,
        question: str,
        *,
        budget: int | None = 1500,
        kinds: Iterable[Kind] | None = None,
        session: str | None = None,
        domain: str | None = None,
        where: Where | None = None,
        now: When | None = None,
        as_of: When | None = None,
    ) -> Answer:
        """Has the language model answer from what is recalled, citing the records."""
        from wellworn.recall.ask import ask

        context = self.recall(
            question,
            budget=budget,
            kinds=kinds,
            session=session,
            domain=domain,
            where=where,
            now=now,
            as_of=as_of,
        )
        return ask(self._scope, question, context, now or as_of)

    def feedback(self, target: Context | Episode | str, outcome: Outcome) -> Feedback:
        """Gives the outcome of a context or an episode. A second call replaces the first."""
        from wellworn.intake import feedback

        return feedback.feedback(self._scope, target, outcome)

    def sleep(self, *, dry_run: bool = False) -> SleepReport:
        """Merges, forgets by the scope's policy, learns skills and reflects."""
        from wellworn.sleep.cycle import sleep

        return sleep(self._scope, dry_run=dry_run)

    def lift(self, id: str) -> Lift:
        """How much a skill or a fact changes outcomes, as measured by the `holdout_rate` draws."""
        from wellworn.learn.skills.lift import measure

        return measure(self._scope, id)

    def route(
        self,
        task: str,
        *,
        candidates: Iterable[str],
        capability: str | None = None,
        features: Mapping[str, Any] | None = None,
        domain: str | None = None,
        signals: Mapping[str, Mapping[str, float]] | None = None,
        seed: int | None = None,
    ) -> Route:
        """Which of the candidate agents should get the task, and why."""
        from wellworn.agents.routing import route

        return route(
            self._scope,
            task,
            candidates=candidates,
            capability=capability,
            features=features,
            domain=domain,
            signals=signals,
            seed=seed,
        )

    def agent(self, name: str) -> Agent:
        """A handle on one agent's profile, track record, relationships, reflections and goals."""
        from wellworn.agent import Agent

        return Agent(self._bound, checked_name(name, "agent"))

    def agents(self) -> list[str]:
        """The names of the agents that have a profile or any experience in this scope."""
        from wellworn.agent import names

        return names(self._scope)

    def subscribe(self, listener: Callable[[Any], object]) -> Callable[[], None]:
        """Calls `listener` with each new episode, reflection and goal. Returns how to stop it."""
        from wellworn.agents.subscriptions import subscribe

        return subscribe(self._bound, listener)

    def attempt(
        self,
        task: str,
        *,
        agent: str | None = None,
        capability: str | None = None,
        features: Mapping[str, Any] | None = None,
        partners: Iterable[str] = (),
        importance: float | None = None,
        share: bool = False,
        budget: int | None = 1500,
        session: str | None = None,
        key: str | None = None,
        domain: str | None = None,
        metadata: Mapping[str, Any] | None = None,
    ) -> Attempt:
        """A context manager that recalls for a task, collects its steps and records its outcome."""
        from wellworn.attempt import Attempt
        from wellworn.intake import episodes

        work = episodes.Work(
            task,
            agent=agent,
            capability=capability,
            features=features,
            partners=partners,
            importance=importance,
            share=share,
            labels=Labels(None, session, key, domain, metadata),
        )
        return Attempt(self._bound, work, budget)

    def sync(self, directory: Location, *, kinds: Iterable[Kind] | None = None) -> SyncReport:
        """Brings this scope and an Agent Memory directory into line, both ways."""
        from wellworn.directory.sync import sync

        return sync(self._scope, directory, kinds=kinds)

    def core(self, *, budget: int | None = None) -> str:
        """What belongs in every prompt: notes, pinned records, facts, then the best lessons."""
        from wellworn.directory.core import core

        return core(self._scope, budget)

    def get(self, id: str | None = None, *, key: str | None = None) -> Record:
        """The current version of a record. Raises `NotFound`."""
        return browse.get(self._scope, id, key)

    def history(self, id: str) -> list[Record]:
        """Every version of a record, oldest first."""
        return browse.history(self._scope, id)

    def records(
        self,
        kind: Kind | None = None,
        *,
        session: str | None = None,
        where: Where | None = None,
        after: When | None = None,
        limit: int | None = None,
    ) -> Iterator[Record]:
        """This scope's own records, oldest first, lazily. `after` is a record's id or a time."""
        return browse.iterate(self._scope, kind, session, where, after, limit)

    def entities(self) -> list[Entity]:
        """The people, places and things that this scope's records name, the most salient first."""
        return browse.entities(self._scope)

    def entity(self, name: str) -> Neighbourhood:
        """One entity's current facts and its neighbours. Raises `NotFound`."""
        return browse.entity(self._scope, name)

    def stats(self) -> Stats:
        """The size and state of this scope."""
        return browse.stats(self._scope)

    def retry_jobs(self) -> int:
        """Queues again the background jobs that gave up, and returns how many."""
        return jobs.retry_failed(self._scope)

    def update(
        self,
        id: str,
        *,
        text: str | None = None,
        metadata: Mapping[str, Any] | None = None,
        status: Status | None = None,
        pinned: bool | None = None,
        version: int | None = None,
    ) -> Record:
        """Corrects, approves, retires, pins or rolls back a record, and returns it."""
        from wellworn.intake import updates

        change = updates.Update(text, metadata, status, pinned, version)
        return updates.update(self._scope, id, change)

    def erase(
        self,
        *,
        id: str | None = None,
        key: str | None = None,
        session: str | None = None,
        entity: str | None = None,
        agent: str | None = None,
        where: Where | None = None,
    ) -> Erasure:
        """Erases what one selector picks, with its versions and whatever derives from it."""
        from wellworn.intake import erasure

        return erasure.erase(self._scope, erasure.Selector(id, key, session, entity, agent, where))

    def erase_scope(self) -> Erasure:
        """Erases this whole scope, and withdraws what it gave to shared ones."""
        from wellworn.intake import erasure

        return erasure.erase_scope(self._scope)


def _resume(scope: Scope) -> None:
    """Takes up what an earlier process or release left undone."""
    jobs.resume(scope)
    with scope.engine.store.read(scope.name) as tx:
        is_behind = lesson_rows.has_unread(tx)
    if is_behind:
        from wellworn.learn.lessons import begin_catching_up

        begin_catching_up(scope)


def scope_of(memory: Memory) -> Scope:
    """The one way in for Wellworn's own surfaces, where they need more than the public calls."""
    return memory._scope
