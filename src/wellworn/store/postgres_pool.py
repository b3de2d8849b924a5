"""The connections that one process has to PostgreSQL.

The caller's own thread connects, so there is no background thread for a fork to lose, and no
growing pause between attempts to sit out after an outage.
"""

import os
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, Literal, TypeAlias
from weakref import WeakValueDictionary

import psycopg
from psycopg.pq import TransactionStatus

from wellworn.errors import StoreBusy, StoreError

Raw: TypeAlias = psycopg.Connection[Any]
Use: TypeAlias = Literal["read", "write", "scratch"]

# Each use has its own allowance, so that writers who wait for a lock never hold up a read.
_ALLOWANCES: dict[Use, int] = {"read": 8, "write": 8, "scratch": 4}
_RETRY_SECONDS = 0.2
_IDLE_SECONDS = 600


class Pool:
    """Lends each connection to one thread, for one transaction."""

    def __init__(self, connect: Callable[[], Raw], place: str) -> None:
        self._connect, self._place = connect, place
        self._closed = False
        self._start_empty()

    @contextmanager
    def transaction(self, use: Use, begin: bytes, timeout: float) -> Iterator[Raw]:
        """Waits up to `timeout` for a free connection and a server that answers."""
        self.disown_inherited()
        deadline = time.monotonic() + timeout
        with self._holding(self._allowances[use], timeout, f"every {use} connection is in use"):
            raw = self._begun(begin, deadline)
            try:
                yield raw
                raw.commit()
            finally:
                self._take_back(raw)

    @contextmanager
    def turn(self, scope: str, timeout: float) -> Iterator[None]:
        """A scope's writers queue here, where they hold no connection."""
        queue = self.queue("write", scope)
        with self._holding(queue, timeout, "another write to this scope is still running"):
            yield

    def queue(self, purpose: str, scope: str) -> threading.Semaphore:
        """Lets one thread through at a time. It lasts while anyone holds or awaits it."""
        self.disown_inherited()
        with self._lock:
            return self._queues.setdefault((purpose, scope), threading.Semaphore())

    def close(self) -> None:
        self.disown_inherited()
        with self._lock:
            self._closed = True
            while self._idle:
                self._discard(self._idle.pop()[0])

    def disown_inherited(self) -> None:
        """In a forked child: lets go of the parent's connections, and leaves them working.

        The child's copy of each socket is replaced by the null device. It can then send nothing
        on it, and does not keep a transaction open after the parent has died.
        """
        if self._process == os.getpid():
            return
        with Path(os.devnull).open("rb") as null:
            for raw in self._open:
                with suppress(psycopg.OperationalError):  # It was already broken.
                    os.dup2(null.fileno(), raw.fileno(), inheritable=False)
                raw.close()
        self._start_empty()

    def _start_empty(self) -> None:
        self._process = os.getpid()
        self._lock = threading.RLock()
        self._open: set[Raw] = set()
        self._idle: deque[tuple[Raw, float]] = deque()
        self._allowances = {use: threading.Semaphore(n) for use, n in _ALLOWANCES.items()}
        self._queues = WeakValueDictionary[tuple[str, str], threading.Semaphore]()

    @contextmanager
    def _holding(self, places: threading.Semaphore, timeout: float, cause: str) -> Iterator[None]:
        if not places.acquire(timeout=timeout):
            raise StoreBusy(
                f"{self._place} is busy: {cause}. Repeat the call, or raise `lock_timeout`."
            )
        try:
            yield
        finally:
            places.release()

    def _begun(self, begin: bytes, deadline: float) -> Raw:
        while True:
            with self._lock:
                if self._closed:
                    raise StoreError(f"{self._place} is closed. Open a new Memory.")
                idle = self._idle.pop()[0] if self._idle else None
            try:
                return self._begin(idle or self._connect(), begin)
            except psycopg.OperationalError:
                if idle:  # A restart of the server leaves dead ones to get past.
                    continue
                if time.monotonic() + _RETRY_SECONDS > deadline:
                    raise
                time.sleep(_RETRY_SECONDS)

    def _begin(self, raw: Raw, begin: bytes) -> Raw:
        self._open.add(raw)
        try:
            raw.execute(begin)
        except BaseException:
            self._discard(raw)
            raise
        return raw

    def _take_back(self, raw: Raw) -> None:
        if raw.info.transaction_status != TransactionStatus.IDLE:
            with suppress(psycopg.Error):
                raw.rollback()
        now = time.monotonic()
        with self._lock:
            if self._closed or raw.info.transaction_status != TransactionStatus.IDLE:
                self._discard(raw)
                return
            self._idle.append((raw, now))
            while self._idle[0][1] < now - _IDLE_SECONDS:
                self._discard(self._idle.popleft()[0])

    def _discard(self, raw: Raw) -> None:
        self._open.discard(raw)
        raw.close()
