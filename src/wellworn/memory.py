"""`Memory`: one scope of a store. Each call becomes a request, which a backend runs.

The requests are in `api/`, with their arguments and docstrings. `local.py` runs them in this
process, and `remote.py` on a server.
"""

import copy
import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import closing
from dataclasses import replace
from datetime import datetime
from typing import TYPE_CHECKING, Any, Concatenate, Self

from wellworn.api import agents as agent_requests
from wellworn.api import internal, reads, writes
from wellworn.api.agents import Disposition, Goal, Relationship, TrackRecord
from wellworn.api.request import Backend, P, R, Request, agent_verb, described, name_methods, verb
from wellworn.base.checks import checked_name, checked_names, is_server
from wellworn.errors import InvalidInput
from wellworn.records import Record, Reflection
from wellworn.settings import Settings, read_environment

if TYPE_CHECKING:
    from wellworn.attempt import Attempt
    from wellworn.models.protocols import Embedder, LanguageModel


def _paged(
    request: Callable[P, reads.ListRecords],
) -> Callable[Concatenate[Any, P], Iterator[Record]]:
    """Like `verb`, for the one request that is answered a page at a time."""

    def method(self: Any, /, *args: P.args, **kwargs: P.kwargs) -> Iterator[Record]:
        def records(listing: reads.ListRecords, page: Any) -> Iterator[Record]:
            yield from page.records
            while page.cursor:
                left = listing.limit and listing.limit - len(page.records)
                listing = replace(listing, after=None, limit=left, cursor=page.cursor)
                page = self._backend.run(listing)
                yield from page.records

        first = request(*args, **kwargs)
        return records(first, self._backend.run(first))  # Bad arguments are refused at once.

    return described(method, request, hidden="cursor", returns=Iterator[Record])


class Agent:
    """A handle on one agent, from `Memory.agent(name)`. An agent needs no registering."""

    def __init__(self, backend: Backend, name: str) -> None:
        self._backend = backend
        self.name = name

    def __repr__(self) -> str:
        return f"Agent({self.name!r})"

    declare = agent_verb(agent_requests.Declare)
    observe = agent_verb(agent_requests.Observe)
    act = agent_verb(agent_requests.Act)
    set_goal = agent_verb(agent_requests.SetGoal)
    experiences = agent_verb(agent_requests.ListExperiences)
    summary = agent_verb(agent_requests.Summarise)

    def track_record(self) -> TrackRecord:
        """Return how its tasks have ended: in all, lately and by capability."""
        return self.summary().track_record

    def relationships(self) -> list[Relationship]:
        """Return whom it has worked with, the most frequent partner first."""
        return list(self.summary().relationships)

    def reflections(self) -> list[Reflection]:
        """Return what it has learned about its work and still holds, oldest first."""
        return list(self.summary().reflections)

    def goals(self) -> list[Goal]:
        """Return its declared goals and then its discovered ones, as recent results leave them."""
        return list(self.summary().goals)

    def disposition(self) -> Disposition | None:
        """Return its disposition, or `None` unless it declared one."""
        return self.summary().disposition


name_methods(Agent)


class Memory:
    """Opens a store, and reads and writes one scope of it.

    It is safe to use across threads and forks. Close it with `close`, or use it in a `with` block.

    Args:
        db: A file's path, ":memory:", a postgresql:// URL, or a server's https:// address. By
            default `$WELLWORN_DB`, or else a file in the user's data folder.
        scope: Whose memory this is, such as a user's or a project's. Nothing crosses scopes.
        shared: Other scopes that recall also reads.
        api_key: For a server. By default `$WELLWORN_API_KEY`.
        llm: A language model: "openai:MODEL", "anthropic:MODEL" or a `LanguageModel`.
        embedder: "minilm", "sentence-transformers:MODEL", "openai:MODEL", a model's folder or an
            `Embedder`. With `None`, recall is by keywords alone.
        clock: Gives the current time, in place of the system's clock.
        settings: Settings for this process, by name. `configure` stores them with a scope.

    Raises:
        StoreError: The store cannot be opened. Any call can raise this too, or `StoreBusy` if it
            is worth repeating.
        EmbedderMismatch: The store's vectors were made by another embedder.
        InvalidInput: `llm`, `embedder`, `clock` or `settings` is given for a server, which has
            its own.
    """

    def __init__(
        self,
        db: str | os.PathLike[str] | None = None,
        *,
        scope: str = "default",
        shared: Iterable[str] = (),
        api_key: str | None = None,
        llm: "LanguageModel | str | None" = None,
        embedder: "Embedder | str | os.PathLike[str] | None" = "auto",
        clock: Callable[[], datetime] | None = None,
        settings: Settings | Mapping[str, Any] | None = None,
    ) -> None:
        self._name, self._shared = _checked_scopes(scope, shared)
        self._owns_store = True
        self._backend: Backend
        db = read_environment().db if db is None else db
        if is_server(db):
            from wellworn.remote import RemoteBackend

            _refuse_given(llm=llm, embedder=embedder != "auto", clock=clock, settings=settings)
            self._backend = RemoteBackend(db, api_key, self._name, self._shared)
        else:
            from wellworn.local import LocalBackend, Runtime

            runtime = Runtime(db, llm, embedder, clock, settings)
            self._backend = local = LocalBackend(runtime, self._name, self._shared)
            local.resume()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"Memory(scope={self.scope!r}, shared={self.shared!r})"

    @property
    def scope(self) -> str:
        """The name of the scope that this handle reads and writes."""
        return self._name

    @property
    def shared(self) -> tuple[str, ...]:
        """The names of the other scopes that it reads."""
        return self._shared

    remember = verb(writes.Remember)
    ingest = verb(writes.Ingest)
    add_fact = verb(writes.AddFact)
    record = verb(writes.RecordEpisode)
    add_skill = verb(writes.AddSkill)
    feedback = verb(writes.GiveFeedback)

    recall = verb(reads.Recall)
    advise = verb(reads.Advise)
    core = verb(reads.ReadCore)
    ask = verb(reads.Ask)
    route = verb(agent_requests.RouteTask)

    get = verb(reads.Get)
    history = verb(reads.GetHistory)
    records = _paged(reads.ListRecords)
    entities = verb(reads.ListEntities)
    entity = verb(reads.GetEntity)
    agents = verb(agent_requests.ListAgents)
    lift = verb(reads.MeasureLift)
    stats = verb(reads.GetStats)
    scopes = verb(reads.ListScopes)
    subscribe = verb(internal.Subscribe)

    update = verb(writes.Update)
    erase = verb(writes.Erase)
    erase_scope = verb(writes.EraseScope)
    sleep = verb(writes.Sleep)
    sync = verb(writes.Sync)
    retry_jobs = verb(writes.RetryJobs)

    def configure(self, /, **settings: Any) -> dict[str, Any]:
        """Store settings with the scope, for every process that uses it.

        Args:
            **settings: Values by name. `None` removes a setting.

        Returns:
            All the settings that the scope has stored.

        Raises:
            InvalidInput: A name is unknown, or a value is out of range. Nothing was stored.
        """
        return self._backend.run(writes.Configure(settings))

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
    ) -> "Attempt":
        """Make a context manager that recalls for a task, collects its steps and records it.

        Args:
            task: What is to be done.
            agent: The agent that does the work.
            capability: The kind of task, such as 'release'.
            features: What is known of the task's input, such as its language or size.
            partners: Other agents that take part.
            importance: From 0 to 1. What matters more is forgotten later.
            share: Let the first shared scope learn from it.
            budget: The most tokens to recall.
            session: The conversation or run that it belongs to.
            key: Your own name for the episode, unique in the scope.
            domain: The area of work, such as 'billing'.
            metadata: JSON values to store, and to filter by.

        Returns:
            An `Attempt`, for `with` or `async with`.

        Raises:
            InvalidInput: On entering it, if an argument is malformed.
        """
        from wellworn.attempt import Attempt

        work = writes.RecordEpisode(
            task,
            agent=agent,
            capability=capability,
            features=features,
            partners=partners,
            importance=importance,
            share=share,
            session=session,
            key=key,
            domain=domain,
            metadata=metadata,
        )
        return Attempt(self._backend, work, budget, self._shared)

    def agent(self, name: str) -> Agent:
        """Make a handle on one agent's profile, track record, reflections and goals.

        Args:
            name: As given to `record`. An agent needs no registering.

        Returns:
            The handle. Making it reads nothing.

        Raises:
            InvalidInput: The name is empty or too long.
        """
        return Agent(self._backend, checked_name(name, "agent"))

    def scoped(self, name: str, *, shared: Iterable[str] = ()) -> Self:
        """Make a cheap handle on another scope of the same store.

        Args:
            name: The scope. It exists once something is written to it.
            shared: Other scopes that its recall also reads.

        Returns:
            A `Memory` that shares this one's connections and models.

        Raises:
            InvalidInput: A name is empty or too long.
        """
        handle = copy.copy(self)
        handle._name, handle._shared = _checked_scopes(name, shared)
        handle._backend = self._backend.scoped(handle._name, handle._shared)
        handle._owns_store = False
        return handle

    def close(self) -> None:
        """Close the store and every handle on it. On a handle from `scoped` it does nothing."""
        if self._owns_store:
            self._backend.close()


name_methods(Memory)


def send(memory: Memory, request: Request[R]) -> R:
    """How Wellworn's own surfaces run a request that they have built."""
    return memory._backend.run(request)


def administer(db: str | None, request: Request[R]) -> R:
    """Runs a request about the whole store. It loads no model, so it suits any store."""
    db = read_environment().db if db is None else db
    if is_server(db):
        with Memory(db) as memory:
            return send(memory, request)
    from wellworn.local import LocalBackend, Runtime

    with closing(LocalBackend(Runtime.without_models(db), "default", ())) as backend:
        return backend.run(request)


def _checked_scopes(name: str, shared: Iterable[str]) -> tuple[str, tuple[str, ...]]:
    name = checked_name(name, "scope")
    return name, tuple(other for other in checked_names(shared, "shared") if other != name)


def _refuse_given(**options: object) -> None:
    for name, value in options.items():
        if value:
            raise InvalidInput(
                f"{name} cannot be set through a server, which uses its own. Leave it out here."
            )
