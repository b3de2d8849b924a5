"""A stream is a list of events: evidence to store, and tasks to score."""

import random
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Protocol

from wellworn import Context, Message, Step


class Recall(Protocol):
    """`Memory.recall` as a task sees it. It gives None in an arm without memory."""

    def __call__(self, query: str, **options: object) -> Context | None: ...


@dataclass(frozen=True)
class Result:
    """How a task went. All of it may reach memory, so none of it may hold the gold answer."""

    task: str
    score: float
    success: bool
    steps: Sequence[Step] = ()
    actor_steps: int = 1  # decisions that the actor made, refused ones included


@dataclass(frozen=True)
class Task:
    id: str
    play: Callable[[Recall], Result]
    domain: str | None = None


@dataclass(frozen=True)
class Evidence:
    id: str
    messages: Sequence[Message]
    domain: str | None = None


Event = Task | Evidence


def shuffled(events: Sequence[Event], seed: int) -> list[Event]:
    """Another order of the tasks. None moves past evidence, which would change its answer."""
    rng = random.Random(seed)
    order: list[Event] = []
    for is_task, group in groupby(events, key=lambda event: isinstance(event, Task)):
        run = list(group)
        order += rng.sample(run, len(run)) if is_task else run
    return order


def interleaved(streams: Sequence[Sequence[Event]], seed: int) -> list[Event]:
    """A random merge in which each stream keeps its own order."""
    turns = [iterator for stream in streams for iterator in [iter(stream)] * len(stream)]
    random.Random(seed).shuffle(turns)
    return [next(iterator) for iterator in turns]


def first_tasks(events: Sequence[Event], count: int) -> list[Event]:
    """The stream up to its `count`th task."""
    positions = [i for i, event in enumerate(events) if isinstance(event, Task)][:count]
    return list(events[: positions[-1] + 1]) if positions else []
