"""Tells a process's subscribers about new experiences, reflections and goals."""

import logging
from collections.abc import Callable
from typing import TypeAlias

from wellworn.api.agents import Goal
from wellworn.api.internal import Subscribe
from wellworn.base import forks
from wellworn.core.scope import Scope
from wellworn.core.writer import Writer
from wellworn.errors import InvalidInput
from wellworn.records import Episode, Reflection

Event: TypeAlias = Episode | Reflection | Goal
Listener: TypeAlias = Callable[[Event], object]

log = logging.getLogger("wellworn.agents")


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

    def tell(self, scope: str, event: Event) -> None:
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
    """Returns the function that ends the subscription."""
    listener = request.listener
    if not callable(listener):
        raise InvalidInput(f"A subscriber must be a function, not {type(listener).__name__}.")
    return scope.engine.part(_Subscribers).add(scope.name, listener)


def announce(w: Writer, event: Event) -> None:
    w.after_commit(lambda: w.engine.part(_Subscribers).tell(w.name, event))
