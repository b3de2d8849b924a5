"""`Memory` for asyncio: the same calls, each run in a worker thread."""

import asyncio
import copy
import functools
from collections.abc import AsyncIterator, Callable, Coroutine, Iterable, Iterator
from itertools import islice
from typing import Any, Concatenate, ParamSpec, Self, TypeVar

from wellworn.memory import Agent, Memory

P = ParamSpec("P")
T = TypeVar("T")

_PAGE = 200


def _opening(
    init: Callable[Concatenate[Memory, P], None],
) -> Callable[Concatenate["AsyncMemory", P], None]:
    @functools.wraps(init)
    def wrapper(self: "AsyncMemory", /, *args: P.args, **kwargs: P.kwargs) -> None:
        self._wrapped = Memory.__new__(Memory)
        init(self._wrapped, *args, **kwargs)

    return wrapper


def _awaitable(
    method: Callable[Concatenate[Any, P], T],
) -> Callable[Concatenate[Any, P], Coroutine[Any, Any, T]]:
    @functools.wraps(method)
    async def wrapper(self: Any, /, *args: P.args, **kwargs: P.kwargs) -> T:
        return await asyncio.to_thread(method, self._wrapped, *args, **kwargs)

    return wrapper


def _immediate(
    method: Callable[Concatenate[Memory, P], T],
) -> Callable[Concatenate["AsyncMemory", P], T]:
    """For a call that touches no store, and so needs no thread."""

    @functools.wraps(method)
    def wrapper(self: "AsyncMemory", /, *args: P.args, **kwargs: P.kwargs) -> T:
        return method(self._wrapped, *args, **kwargs)

    return wrapper


def _iterable(
    method: Callable[Concatenate[Memory, P], Iterator[T]],
) -> Callable[Concatenate["AsyncMemory", P], AsyncIterator[T]]:
    @functools.wraps(method)
    async def wrapper(
        self: "AsyncMemory", /, *args: P.args, **kwargs: P.kwargs
    ) -> AsyncIterator[T]:
        source = await asyncio.to_thread(method, self._wrapped, *args, **kwargs)
        while page := await asyncio.to_thread(lambda: list(islice(source, _PAGE))):
            for value in page:
                yield value

    return wrapper


class AsyncAgent:
    """From `AsyncMemory.agent(name)`: the calls of `Agent`, to be awaited."""

    def __init__(self, agent: Agent) -> None:
        self._wrapped = agent
        self.name = agent.name

    declare = _awaitable(Agent.declare)
    observe = _awaitable(Agent.observe)
    act = _awaitable(Agent.act)
    set_goal = _awaitable(Agent.set_goal)
    experiences = _awaitable(Agent.experiences)
    track_record = _awaitable(Agent.track_record)
    relationships = _awaitable(Agent.relationships)
    reflections = _awaitable(Agent.reflections)
    goals = _awaitable(Agent.goals)
    disposition = _awaitable(Agent.disposition)
    summary = _awaitable(Agent.summary)


class AsyncMemory:
    """Takes the arguments of `Memory`. Use it with `async with`, and `records` with `async for`.

    Cancelling a call does not stop its thread: a write under way still completes.
    """

    _wrapped: Memory

    __init__ = _opening(Memory.__init__)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self.close()

    @property
    def scope(self) -> str:
        return self._wrapped.scope

    @property
    def shared(self) -> tuple[str, ...]:
        return self._wrapped.shared

    def scoped(self, name: str, *, shared: Iterable[str] = ()) -> Self:
        handle = copy.copy(self)
        handle._wrapped = self._wrapped.scoped(name, shared=shared)
        return handle

    def agent(self, name: str) -> AsyncAgent:
        return AsyncAgent(self._wrapped.agent(name))

    scoped.__doc__, agent.__doc__ = Memory.scoped.__doc__, Memory.agent.__doc__

    attempt = _immediate(Memory.attempt)
    subscribe = _immediate(Memory.subscribe)
    agents = _awaitable(Memory.agents)
    close = _awaitable(Memory.close)
    scopes = _awaitable(Memory.scopes)
    configure = _awaitable(Memory.configure)
    remember = _awaitable(Memory.remember)
    ingest = _awaitable(Memory.ingest)
    add_fact = _awaitable(Memory.add_fact)
    record = _awaitable(Memory.record)
    add_skill = _awaitable(Memory.add_skill)
    recall = _awaitable(Memory.recall)
    advise = _awaitable(Memory.advise)
    ask = _awaitable(Memory.ask)
    feedback = _awaitable(Memory.feedback)
    sleep = _awaitable(Memory.sleep)
    lift = _awaitable(Memory.lift)
    route = _awaitable(Memory.route)
    sync = _awaitable(Memory.sync)
    core = _awaitable(Memory.core)
    get = _awaitable(Memory.get)
    history = _awaitable(Memory.history)
    records = _iterable(Memory.records)
    entities = _awaitable(Memory.entities)
    entity = _awaitable(Memory.entity)
    stats = _awaitable(Memory.stats)
    retry_jobs = _awaitable(Memory.retry_jobs)
    update = _awaitable(Memory.update)
    erase = _awaitable(Memory.erase)
    erase_scope = _awaitable(Memory.erase_scope)
