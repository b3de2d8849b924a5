"""The loop that finds due jobs and runs them. Any number of these can share a store."""

import logging
from collections import Counter
from collections.abc import Container
from contextlib import suppress
from queue import Empty, SimpleQueue
from typing import cast

from wellworn.api.internal import JobRunner, NewWorker, RunDueJobs
from wellworn.core import leases
from wellworn.core.engine import Engine
from wellworn.core.jobs import JobKind, queue_time, runnable
from wellworn.core.scope import Scope
from wellworn.errors import StoreError, WellwornError
from wellworn.store import jobs as rows
from wellworn.work import dispatch

POLL_SECONDS = 1.0

log = logging.getLogger("wellworn.worker")


class Worker:
    """Runs the jobs of `scopes`, or of every scope. Each round gives each scope one turn."""

    def __init__(self, engine: Engine, scopes: Container[str] | None = None) -> None:
        self._engine, self._scopes = engine, scopes
        # Unlike an Event, a queue is safe in a signal handler.
        self._alarms: SimpleQueue[None] = SimpleQueue()
        self.stopping = False
        self._lease: leases.Lease | None = None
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
            self.pause(POLL_SECONDS)

    def run_due(self) -> None:
        """Works until no job is due."""
        while not self.stopping and self._round():
            pass

    def backlogs(self) -> list[rows.Backlog]:
        with self._engine.store.database.read() as connection:
            found = rows.backlogs(connection, runnable(self._engine))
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

    def _take_turn(self, backlog: rows.Backlog) -> bool:
        try:
            lease = leases.claim(Scope(self._engine, backlog.scope), cast(JobKind, backlog.kind))
        except WellwornError as error:
            self._warn(f"No {backlog.kind} job could be claimed", error)
            return False
        if lease is not None:
            self._work(lease)
        return lease is not None

    def _work(self, lease: leases.Lease) -> None:
        self._lease = lease
        try:
            with lease:
                dispatch.run(lease)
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
            log.warning("%s: %s", what, leases.describe(error))
            log.debug("Its traceback, which may quote stored text:", exc_info=error)


def new_worker(scope: Scope, _: NewWorker) -> JobRunner:
    return Worker(scope.engine)


def run_due_jobs(scope: Scope, _: RunDueJobs) -> None:
    Worker(scope.engine, {scope.name}).run_due()
