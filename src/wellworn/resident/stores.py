"""The stores that the resident keeps open: their caches, their jobs, and when to let them go.

A store's SQLite files are closed whenever nobody is using it. So they can be copied, replaced or
deleted as if there were no resident, and any change to the file shows that the caches are suspect.
"""

import logging
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeAlias

from wellworn.api.internal import CloseFiles, RunDueJobs
from wellworn.base.checks import is_server
from wellworn.errors import EmbedderMismatch, StoreBusy, StoreError, WellwornError
from wellworn.memory import Memory, send
from wellworn.models.minilm import MiniLM
from wellworn.resident import Call
from wellworn.settings import Environment, read_environment

UNUSED_SECONDS = 600.0
MAX_STORES = 8
_JOBS_EVERY_SECONDS = 30.0

_log = logging.getLogger("wellworn")

_Stamp: TypeAlias = tuple[int, int, int] | None
"""A file's inode, size and time of change."""


def open_once(db: str | None, settings: dict[str, Any], **options: Any) -> Memory:
    """It starts no thread for jobs: a model call would be cut off when a command exits."""
    is_remote = is_server(db or read_environment().db)
    return Memory(db, settings=None if is_remote else {**settings, "background": False}, **options)


@dataclass(eq=False)
class _Opened:
    """One engine on a store. Hooks and commands each have their own, as their settings differ."""

    memory: Memory
    environment: Environment
    jobs_due: dict[str, float] = field(default_factory=dict)
    """When to look for jobs, for each scope that has been used."""


@dataclass(eq=False)
class _Store:
    place: str
    stamp: _Stamp = None
    """Of the file, as we last left it."""
    opened: dict[str, _Opened] = field(default_factory=dict)
    opening: threading.Lock = field(default_factory=threading.Lock)
    users: int = 0
    last_used: float = 0.0

    def stamp_now(self) -> _Stamp:
        with suppress(OSError, ValueError):  # Also for a URL, which has no stamp.
            found = Path(self.place).stat()
            return found.st_ino, found.st_size, found.st_ctime_ns
        return None

    def is_replaced(self) -> bool:
        now = self.stamp_now()
        return self.stamp is not None and (now is None or now[0] != self.stamp[0])

    def is_stale(self) -> bool:
        """While it is in use, our own writes change the file too."""
        return self.is_replaced() if self.users else self.stamp_now() != self.stamp


class Stores:
    def __init__(self) -> None:
        self._stores: dict[str, _Store] = {}
        self._lock = threading.RLock()
        self._models: dict[Path | None, MiniLM] = {}

    def __len__(self) -> int:
        return len(self._stores)

    @contextmanager
    def open(
        self,
        call: Call,
        db: str | None,
        settings: dict[str, Any],
        *,
        scope: str,
        shared: Sequence[str],
        llm: str | None,
        embedder: str,
    ) -> Iterator[Memory]:
        """What `open_once` would give in the caller's process."""
        environment = read_environment()
        place = (call.variables.get("WELLWORN_DB") or environment.db) if db is None else db
        if place in ("", ":memory:") or is_server(place):  # There is nothing to keep warm.
            options = {"scope": scope, "shared": shared, "llm": llm, "embedder": embedder}
            with open_once(place, settings, **options) as memory:
                yield memory
            return
        if "://" not in place and "\0" not in place:
            place = str((call.cwd / Path(place).expanduser()).resolve())
        choice = _embedder_for(call, embedder, environment)
        key = repr((llm, choice, settings))
        with self._using(place, environment) as store:
            store.last_used = time.monotonic()
            with store.opening:
                if key not in store.opened:
                    memory = self._open(place, settings, scope, llm, choice)
                    store.opened[key] = _Opened(memory, environment)
                opened = store.opened[key]
            yield opened.memory.scoped(scope, shared=shared)
            opened.jobs_due[scope] = 0.0

    def run_jobs(self) -> None:
        """Runs what is due in the scopes that have been used, such as a sleep."""
        for store in list(self._stores.values()):
            for opened in list(store.opened.values()):
                for scope, due in list(opened.jobs_due.items()):
                    if due <= time.monotonic() and opened.environment.settings.background:
                        opened.jobs_due[scope] = time.monotonic() + _JOBS_EVERY_SECONDS
                        self._run_jobs(store, opened.memory.scoped(scope))

    def let_go(self, unused_seconds: float = UNUSED_SECONDS) -> None:
        """Closes the stores that are unused, changed by someone else, or too many."""
        with self._lock:
            latest_first = sorted(self._stores.values(), key=lambda store: -store.last_used)
            for rank, store in enumerate(latest_first):
                is_unused = time.monotonic() - store.last_used >= unused_seconds
                if store.is_stale() or (not store.users and (is_unused or rank >= MAX_STORES)):
                    self._drop(store)

    def _run_jobs(self, store: _Store, memory: Memory) -> None:
        try:
            with self._using(store.place, read_environment()) as current:
                if current is store and memory.configure().get("background", True):
                    send(memory, RunDueJobs())
        except WellwornError as error:
            _log.warning("Jobs were not run: %s", error)

    def _open(
        self, place: str, settings: dict[str, Any], scope: str, llm: str | None, choice: str | Path
    ) -> Memory:
        if isinstance(choice, Path) or choice in ("auto", "minilm"):
            folder = choice if isinstance(choice, Path) else None
            model = self._models.setdefault(folder, MiniLM(folder))
            with suppress(EmbedderMismatch):  # By its name, "auto" also suits a keyword-only store.
                return open_once(place, settings, scope=scope, llm=llm, embedder=model)
        return open_once(place, settings, scope=scope, llm=llm, embedder=choice)

    @contextmanager
    def _using(self, place: str, environment: Environment) -> Iterator[_Store]:
        with self._lock:
            store = self._stores.get(place)
            if store and (
                store.is_stale()
                or any(each.environment != environment for each in list(store.opened.values()))
            ):
                self._drop(store)
            store = self._stores.setdefault(place, _Store(place))
            store.users += 1
        try:
            yield store
        except (StoreError, EmbedderMismatch) as error:
            if not isinstance(error, StoreBusy):  # Perhaps it is no longer the store that it was.
                self._drop(store)
            raise
        finally:
            self._leave(store)

    def _leave(self, store: _Store) -> None:
        with self._lock:
            store.users -= 1
            if store.users:
                return
            if (
                self._stores.get(store.place) is not store
                or store.is_replaced()
                or not store.opened
            ):
                self._drop(store)
                return
            for opened in store.opened.values():
                send(opened.memory, CloseFiles())
            store.stamp = store.stamp_now()

    def _drop(self, store: _Store) -> None:
        """Later calls get a new one. This one is closed when its last user leaves."""
        with self._lock:
            if self._stores.get(store.place) is store:
                del self._stores[store.place]
            while store.opened and not store.users:
                store.opened.popitem()[1].memory.close()


def _embedder_for(call: Call, embedder: str, environment: Environment) -> str | Path:
    """An embedder's name, or a model's folder as the caller would find it."""
    from wellworn.local import model_folder

    spec = (environment.embedder or "auto") if embedder == "auto" else embedder
    return model_folder(spec, Path(call.cwd)) or spec
