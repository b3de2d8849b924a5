"""When a scope is due to sleep: after enough episodes, or enough time."""

from datetime import timedelta

from wellworn.base.times import from_micros, to_micros
from wellworn.core import jobs
from wellworn.core.writer import Writer
from wellworn.store import state

_STATE = "sleep schedule"


def note_write(w: Writer, episodes: int = 0) -> None:
    """With `auto_sleep`, queues a sleep: now if one is due, or else for when it will be."""
    settings = w.settings
    if not settings.auto_sleep:
        return
    slept, waiting, is_queued = state.get(w.tx, _STATE, (to_micros(w.now), 0, False))
    slept = min(slept, to_micros(w.now))  # A clock that once ran ahead must not put sleep off.
    waiting += episodes
    state.put(w.tx, _STATE, (slept, waiting, True))
    remaining = settings.sleep_interval - (w.now - from_micros(slept))
    if remaining <= timedelta() or waiting >= settings.sleep_after_episodes:
        jobs.enqueue(w, "sleep")
    elif not is_queued:
        jobs.enqueue(w, "sleep", delay=remaining)


def note_sleep(w: Writer) -> None:
    state.put(w.tx, _STATE, (to_micros(w.now), 0, False))
