"""A worker's hold on some jobs. It lapses if the worker dies, and another then takes over."""

import threading
from contextlib import suppress
from datetime import timedelta
from types import TracebackType
from typing import Self

from wellworn.base.values import new_id
from wellworn.core.jobs import JobKind, queue_time
from wellworn.core.scope import Scope
from wellworn.core.writer import Writer
from wellworn.errors import StoreError, WellwornError
from wellworn.settings import Settings
from wellworn.store import jobs as rows

_END_OF_TIME = 2**62
_LONGEST_WAIT = timedelta(hours=6)
_ABANDONED = "Its worker stopped without finishing it. Check that worker's log and memory."


class Lease:
    """Entering keeps it alive. Leaving by an error records the failure for a later attempt."""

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
        return rows.finish(w.tx, self.token, queue_time())

    def release(self) -> None:
        """Hands the jobs back at no cost in attempts, for a worker that is stopping."""
        with suppress(StoreError), self.scope.write() as w:  # Otherwise the lease runs out.
            rows.release(w.tx, self.token, queue_time())

    def _fail(self, error: Exception) -> None:
        with suppress(StoreError), self.scope.write() as w:
            rows.fail(w.tx, self.token, describe(error), self._retry_time())

    def _retry_time(self) -> int | None:
        if self.attempt >= self._settings.job_attempts:
            return None
        wait = self._settings.job_retry_delay * 4 ** min(self.attempt - 1, 6)
        return queue_time(min(wait, _LONGEST_WAIT))

    def _renew(self) -> None:
        length = self._settings.job_lease
        while not self._ended.wait(max(length.total_seconds() / 3, 0.05)):
            with suppress(WellwornError), self.scope.write() as w:  # The next beat tries again.
                rows.renew(w.tx, self.token, queue_time(length))


def claim(scope: Scope, kind: JobKind, queued_by: int = _END_OF_TIME) -> Lease | None:
    """Leases the longest overdue job of a kind, with others that can share its model call."""
    with scope.write() as w:
        settings, now = w.settings, queue_time()
        rows.fail_abandoned(w.tx, now, settings.job_attempts, _ABANDONED)
        due = rows.claimable(w.tx, kind, now, queued_by, settings.enrich_batch)
        if not due:
            return None
        attempts = due[0].attempts
        names = [job.name for job in due if job.attempts == attempts]
        lease = Lease(scope, kind, names[: _batch_size(attempts, settings)], attempts + 1, settings)
        rows.take(w.tx, kind, lease.names, lease.token, queue_time(settings.job_lease))
    return lease


def describe(error: Exception) -> str:
    """An error as it may be stored and logged. Only our own are known not to quote a record."""
    return str(error) if isinstance(error, WellwornError) else f"Unexpected {type(error).__name__}."


def _batch_size(attempts: int, settings: Settings) -> int:
    """Halves with each failure, so that one bad message ends up failing alone."""
    is_last_retry = 0 < attempts >= settings.job_attempts - 1
    return 1 if is_last_retry else max(1, settings.enrich_batch >> attempts)
