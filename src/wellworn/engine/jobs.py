"""A durable queue of background work. A job commits with the write that calls for it.

A worker holds its jobs by a `Lease`, which lapses if the worker dies, and another then takes over.
"""

import threading
from collections.abc import Iterable
from contextlib import suppress
from datetime import timedelta
from types import TracebackType
from typing import TYPE_CHECKING, Literal, Self, TypeAlias

from wellworn.api.writes import RetryJobs
from wellworn.base.times import from_micros, to_micros
from wellworn.base.times import queue_time as queue_time
from wellworn.base.values import new_id
from wellworn.engine.scope import Scope
from wellworn.engine.writer import Writer
from wellworn.errors import StoreError, WellwornError
from wellworn.records import Episode, Record, StoredMessage
from wellworn.settings import Settings
from wellworn.store import jobs as job_rows
from wellworn.store import scopes

if TYPE_CHECKING:
    from wellworn.engine.engine import Engine
    from wellworn.engine.scope import Scope
    from wellworn.engine.writer import Writer

JobKind: TypeAlias = Literal["embed", "enrich", "reflect", "sleep"]

_END_OF_TIME = 2**62
_LONGEST_WAIT = timedelta(hours=6)
_ABANDONED = "Its worker stopped without finishing it. Check that worker's log and memory."

_SLEEP_SCHEDULE = "sleep schedule"


def enqueue(w: "Writer", kind: JobKind, *, delay: timedelta = timedelta()) -> None:
    """Asks for a job on the whole scope. Asking twice makes one job, at the earlier time."""
    w.enqueue(kind, [None], delay)


def enqueue_enrichment(w: "Writer", records: Iterable[Record]) -> int:
    """Queues those of `records` that the model should read, and returns how many."""
    if w.engine.llm is None or not w.settings.enrich:
        return 0
    ids = [record.id for record in records if _can_yield_facts(record)]
    if ids:
        w.enqueue("enrich", ids, timedelta())
    return len(ids)


def resume(scope: "Scope") -> None:
    """Has the background thread take up what an earlier process left."""
    if not scope.engine.settings.background:
        return
    with scope.engine.store.read(scope.name) as tx:
        if scope.settings_in(tx).background and job_rows.any_pending(tx, runnable(scope.engine)):
            scope.engine.wake(scope.name)


def runnable(engine: "Engine") -> list[JobKind]:
    """A job that needs an embedder or a model is left for a process that has one."""
    kinds: list[JobKind] = ["reflect", "sleep"]
    if engine.space.embedder is not None:
        kinds.append("embed")
    if engine.llm is not None:
        kinds.append("enrich")
    return kinds


def retry_failed(scope: "Scope", _: RetryJobs) -> int:
    """Makes every job whose last attempt failed due at once, and returns how many."""
    with scope.write() as w:
        w.wake_worker()
        return job_rows.restart(w.tx, queue_time())


def _can_yield_facts(record: Record) -> bool:
    """A system prompt, an assistant's guess and a task's wording are no evidence."""
    if isinstance(record, StoredMessage):
        return record.role == "user"
    return isinstance(record, Episode) and (
        record.event == "observation"
        or bool(record.lesson)
        or any(step.observation for step in record.steps)
    )


class Lease:
    """A worker's hold on some jobs.

    Inside `with`, a heartbeat keeps it alive. Leaving by an error records the failure for a later
    attempt.
    """

    def __init__(
        self, scope: Scope, kind: JobKind, names: list[str], attempt: int, settings: Settings
    ) -> None:
        self.scope, self.kind, self.names, self.attempt = scope, kind, names, attempt
        self.token = new_id("lease")
        self._settings = settings
        self._ended = threading.Event()
        self._heartbeat = threading.Thread(target=self._renew, name="wellworn-lease", daemon=True)

    def __enter__(self) -> Self:
        self._heartbeat.start()
        return self

    def __exit__(
        self, _: type[BaseException] | None, error: BaseException | None, __: TracebackType | None
    ) -> None:
        self._ended.set()
        self._heartbeat.join()
        if isinstance(error, Exception):
            self._fail(error)
        elif error is not None:
            self.release()

    def finish(self, w: Writer) -> set[str]:
        """Marks the jobs done, in the transaction that holds their effect.

        Only the returned ones may have an effect: the rest were erased, changed or taken over.
        """
        return job_rows.finish(w.tx, self.token, queue_time())

    def release(self) -> None:
        """Hands the jobs back at no cost in attempts, for a worker that is stopping."""
        with suppress(StoreError), self.scope.write() as w:  # Otherwise the lease runs out.
            job_rows.release(w.tx, self.token, queue_time())

    def _fail(self, error: Exception) -> None:
        with suppress(StoreError), self.scope.write() as w:
            job_rows.fail(w.tx, self.token, describe_error(error), self._retry_time())

    def _retry_time(self) -> int | None:
        if self.attempt >= self._settings.job_attempts:
            return None
        wait = self._settings.job_retry_delay * 4 ** min(self.attempt - 1, 6)
        return queue_time(min(wait, _LONGEST_WAIT))

    def _renew(self) -> None:
        length = self._settings.job_lease
        while not self._ended.wait(max(length.total_seconds() / 3, 0.05)):
            with suppress(WellwornError), self.scope.write() as w:  # The next beat tries again.
                job_rows.renew(w.tx, self.token, queue_time(length))


def claim(scope: Scope, kind: JobKind, queued_by: int = _END_OF_TIME) -> Lease | None:
    """Leases the longest overdue job of a kind, with others that can share its model call."""
    with scope.write() as w:
        settings, now = w.settings, queue_time()
        job_rows.fail_abandoned(w.tx, now, settings.job_attempts, _ABANDONED)
        due = job_rows.claimable(w.tx, kind, now, queued_by, settings.enrich_batch)
        if not due:
            return None
        attempts = due[0].attempts
        names = [job.name for job in due if job.attempts == attempts]
        lease = Lease(scope, kind, names[: _batch_size(attempts, settings)], attempts + 1, settings)
        job_rows.take(w.tx, kind, lease.names, lease.token, queue_time(settings.job_lease))
    return lease


def describe_error(error: Exception) -> str:
    """An error as it may be stored and logged. Only our own are known not to quote a record."""
    return str(error) if isinstance(error, WellwornError) else f"Unexpected {type(error).__name__}."


def _batch_size(attempts: int, settings: Settings) -> int:
    """How many jobs to take. It halves with each failure, so a bad one ends up failing alone."""
    is_last_retry = attempts > 0 and attempts >= settings.job_attempts - 1
    return 1 if is_last_retry else max(1, settings.enrich_batch >> attempts)


# When a scope is due to sleep: after enough episodes, or enough time


def note_write(w: Writer, episodes: int = 0) -> None:
    """With `auto_sleep`, queues a sleep: now if one is due, or else for when it will be."""
    settings = w.settings
    if not settings.auto_sleep:
        return
    slept, waiting, is_queued = scopes.get_state(
        w.tx, _SLEEP_SCHEDULE, (to_micros(w.now), 0, False)
    )
    slept = min(slept, to_micros(w.now))  # A clock that once ran ahead must not put sleep off.
    waiting += episodes
    scopes.put_state(w.tx, _SLEEP_SCHEDULE, (slept, waiting, True))
    remaining = settings.sleep_interval - (w.now - from_micros(slept))
    if remaining <= timedelta() or waiting >= settings.sleep_after_episodes:
        enqueue(w, "sleep")
    elif not is_queued:
        enqueue(w, "sleep", delay=remaining)


def note_sleep(w: Writer) -> None:
    scopes.put_state(w.tx, _SLEEP_SCHEDULE, (to_micros(w.now), 0, False))
