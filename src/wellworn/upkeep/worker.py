"""Runs background jobs: enrichment, reflection, sleep, and vectors that an outage left owing.

A `Worker` finds due jobs and runs them, and any number can share a store. `Background` keeps one in
a thread of the application, alive only while its scopes have jobs.
"""

import logging
import threading
from collections import Counter
from collections.abc import Container
from contextlib import suppress
from queue import Empty, SimpleQueue
from typing import cast

from wellworn.api.internal import JobRunner, NewWorker, RunDueJobs
from wellworn.api.writes import Sleep
from wellworn.base import forks
from wellworn.base.times import queue_time
from wellworn.engine import jobs
from wellworn.engine.engine import Engine
from wellworn.engine.jobs import JobKind, Lease, runnable
from wellworn.engine.maintenance import embed_missing
from wellworn.engine.scope import Scope
from wellworn.errors import StoreError, WellwornError
from wellworn.store import jobs as job_rows

_POLL_SECONDS = 1.0

log = logging.getLogger("wellworn.worker")

_GRACE_SECONDS = 2.0
_SHORTEST_PAUSE, _LONGEST_PAUSE = 0.2, 30.0


class Worker:
    """Runs the jobs of `scopes`, or of every scope. Each round gives each scope one turn."""

    def __init__(self, engine: Engine, scopes: Container[str] | None = None) -> None:
        self._engine, self._scopes = engine, scopes
        # Unlike an Event, a queue is safe in a signal handler.
        self._alarms: SimpleQueue[None] = SimpleQueue()
        self.stopping = False
        self._lease: jobs.Lease | None = None
        self.tally: Counter[str] = Counter(done=0, failed=0)
        """Jobs that this worker finished, and attempts at one that failed."""

    @property
    def has_model(self) -> bool:
        return self._engine.llm is not None

    def run(self) -> None:
        """Works until `stop`, and outlasts a database that is away for a while."""
        while not self.stopping:
            try:
                self.run_due()
            except StoreError as error:
                self._warn("The queue cannot be read", error)
            self.pause(_POLL_SECONDS)

    def run_due(self) -> None:
        """Works until no job is due."""
        while not self.stopping and self._round():
            pass

    def backlogs(self) -> list[job_rows.DueJobs]:
        with self._engine.store.database.read() as connection:
            found = job_rows.backlogs(connection, runnable(self._engine))
        return [b for b in found if self._scopes is None or b.scope in self._scopes]

    def pause(self, seconds: float) -> None:
        with suppress(Empty):
            self._alarms.get(timeout=seconds)

    def wake(self) -> None:
        if self._alarms.empty():
            self._alarms.put(None)

    def stop(self) -> None:
        """Asks the loop to end after the job in hand. Safe from a thread or a signal handler."""
        self.stopping = True
        self.wake()

    def abandon(self) -> None:
        """Hands back the job in hand, so that another worker need not wait for its lease."""
        if lease := self._lease:
            lease.release()

    def _round(self) -> bool:
        """Whether anything was claimed."""
        now = queue_time()
        due = [backlog for backlog in self.backlogs() if backlog.due <= now]
        claimed = [self._take_turn(backlog) for backlog in due if not self.stopping]
        return any(claimed)

    def _take_turn(self, backlog: job_rows.DueJobs) -> bool:
        try:
            lease = jobs.claim(Scope(self._engine, backlog.scope), cast(JobKind, backlog.kind))
        except WellwornError as error:
            self._warn(f"No {backlog.kind} job could be claimed", error)
            return False
        if lease is not None:
            self._work(lease)
        return lease is not None

    def _work(self, lease: jobs.Lease) -> None:
        self._lease = lease
        try:
            with lease:
                _run_job(lease)
        except Exception as error:  # noqa: BLE001 - one job's fault must not end the worker
            self.tally["failed"] += len(lease.names)
            self._warn(f"Attempt {lease.attempt} to {lease.kind} failed", error)
        else:
            self.tally["done"] += len(lease.names)
            log.info("Finished %d %s job(s).", len(lease.names), lease.kind)
        finally:
            self._lease = None

    def _warn(self, what: str, error: Exception) -> None:
        if not self.stopping:  # A store that closes under a job is no news.
            log.warning("%s: %s", what, jobs.describe_error(error))
            log.debug("Its traceback, which may quote stored text:", exc_info=error)


def new_worker(scope: Scope, _: NewWorker) -> JobRunner:
    return Worker(scope.engine)


def run_due_jobs(scope: Scope, _: RunDueJobs) -> None:
    Worker(scope.engine, {scope.name}).run_due()


def _run_job(lease: Lease) -> None:
    """Does the leased work and marks it done.

    Enrichment commits with that mark. Sleep and reflection commit in steps and start from what the
    store holds, so a run that takes over from a dead one does only what is left.
    """
    # These load nearly every feature, which a process that runs no job should not wait for.
    from wellworn.agents import reflection
    from wellworn.facts.enrichment import enrich
    from wellworn.learn.reviews import explain_new_fixes
    from wellworn.sleep.cycle import sleep

    if lease.kind == "enrich":
        explain_new_fixes(lease.scope, lease.names)
        enrich(lease)
    elif lease.kind == "reflect":
        reflection.run_job(lease)
    else:
        if lease.kind == "embed":
            sum(embed_missing(lease.scope))
        else:
            sleep(lease.scope, Sleep())
        with lease.scope.write() as w:
            lease.finish(w)


class Background:
    """A worker in a thread of the application.

    It applies this process's settings, so it serves only the scopes that this process uses.
    """

    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._scopes: set[str] = set()
        self._closed = False
        self._start_idle()
        forks.in_child(self, Background._start_idle)

    def _start_idle(self) -> None:
        """A forked child has no thread yet, and the job in hand stays its parent's."""
        self._lock = threading.RLock()
        self._thread: threading.Thread | None = None
        self._worker: Worker | None = None
        self._woken = False

    def wake(self, scope: str) -> None:
        with self._lock:
            self._scopes.add(scope)
            self._woken = True
            if self._worker is not None:
                self._worker.wake()
            if self._thread is None and not self._closed:
                self._thread = threading.Thread(target=self._run, name="wellworn-jobs", daemon=True)
                self._thread.start()

    def close(self) -> None:
        """Gives the job in hand a moment to finish. Whatever is left stays queued in the store."""
        with self._lock:
            self._closed = True
            thread, worker = self._thread, self._worker
        if worker is not None:
            worker.stop()
        if thread is None or thread is threading.current_thread():  # A finaliser runs anywhere.
            return
        thread.join(_GRACE_SECONDS)
        if worker is not None:
            worker.abandon()

    def _run(self) -> None:
        with self._lock:
            worker = self._worker = self._worker or Worker(self._engine, self._scopes)
        pause: float | None = 0.0
        while self._carries_on(has_jobs=pause is not None):
            worker.pause(pause or 0.0)
            pause = self._work(worker)

    def _carries_on(self, has_jobs: bool) -> bool:
        """Whether to go on. Decided under the lock, so that no wake-up is lost."""
        with self._lock:
            woken, self._woken = self._woken, False
            if self._closed or not (woken or has_jobs):
                self._thread = None
            return self._thread is not None

    def _work(self, worker: "Worker") -> float | None:
        """Runs what is due, and returns the seconds until more is; `None` if nothing is queued."""
        try:
            worker.run_due()
            backlogs = worker.backlogs()
        except StoreError:
            return _LONGEST_PAUSE
        if not backlogs:
            return None
        seconds = (backlogs[0].due - queue_time()) / 1e6
        return min(max(seconds, _SHORTEST_PAUSE), _LONGEST_PAUSE)
