"""What the handles on one store share: connections, models, caches and the clock."""

from collections.abc import Callable
from datetime import datetime
from functools import lru_cache
from typing import Any, TypeVar

import msgspec

from wellworn.base import forks
from wellworn.core.vectors import VectorSpace
from wellworn.errors import InvalidInput
from wellworn.index.cache import IndexCache
from wellworn.models.language import LanguageModel
from wellworn.settings import Settings
from wellworn.store.handle import Store

Part = TypeVar("Part")


class Engine:
    def __init__(
        self,
        store: Store,
        space: VectorSpace,
        llm: LanguageModel | None,
        clock: Callable[[], datetime],
        settings: Settings,
    ) -> None:
        self.store = store
        self.space = space
        self.llm = llm
        self.settings = settings
        self.indexes = IndexCache()
        self.wake: Callable[[str], None] = lambda scope: None
        """Tells the background thread, if there is one, that a scope has a job."""
        self.settings_with = lru_cache(maxsize=256)(self._merge_settings)
        self._clock = clock
        self._parts: dict[type, Any] = {}
        self._parts_lock = forks.Lock()
        forks.in_child(self, Engine._drop_caches)

    def now(self) -> datetime:
        moment = self._clock()
        if not isinstance(moment, datetime) or moment.utcoffset() is None:
            raise InvalidInput(
                f"The clock gave {moment!r:.60}. It must give an aware datetime, "
                "as datetime.now(UTC) does."
            )
        return moment

    def part(self, kind: type[Part]) -> Part:
        """This engine's one instance of a feature's cache or registry, made on first use.

        A forked child starts without it, unless its class sets `survives_fork`.
        """
        with self._parts_lock:
            if kind not in self._parts:
                self._parts[kind] = kind()
            part: Part = self._parts[kind]
        return part

    def _drop_caches(self) -> None:
        """Another thread may have been updating one, under a lock that is never released here."""
        self.indexes = IndexCache()
        parts = self._parts.items()
        self._parts = {kind: part for kind, part in parts if hasattr(kind, "survives_fork")}

    def _merge_settings(self, stored: str) -> Settings:
        return self.settings.updated(msgspec.json.decode(stored))
