"""A worker in a thread of the application, alive only while its scopes have jobs."""

import threading
from typing import TYPE_CHECKING

from wellworn.base import forks
from wellworn.core.engine import Engine
from wellworn.core.jobs import queue_time
from wellworn.errors import StoreError

if TYPE_CHECKING:
    from wellworn.work.worker import Worker

_GRACE_SECONDS = 2.0
_SHORTEST_PAUSE, _LONGEST_PAUSE = 0.2, 30.0


class Background:
    """It applies this process's settings, so it serves only the scopes that this process uses."""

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
        # It imports every feature, and no write should wait for that.
        from wellworn.work.worker import Worker

        with self._lock:
            worker = self._worker = self._worker or Worker(self._engine, self._scopes)
        pause: float | None = 0.0
        while self._carries_on(has_jobs=pause is not None):
            worker.pause(pause or 0.0)
            pause = self._work(worker)

    def _carries_on(self, has_jobs: bool) -> bool:
        """Decided under the lock, so that a wake-up never falls between two threads."""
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
