"""What the handles on one store share: connections, models, caches and the clock."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from functools import lru_cache
from typing import Any, TypeVar

import msgspec
import numpy as np
from numpy.typing import NDArray

from wellworn.base import forks
from wellworn.errors import EmbedderMismatch, InvalidInput, ModelError, WellwornError
from wellworn.index.cache import IndexCache
from wellworn.models.protocols import Embedder, EmbedderDown, LanguageModel
from wellworn.settings import Settings
from wellworn.store import schema
from wellworn.store.handle import Store
from wellworn.store.schema import EmbedderMark
from wellworn.store.transaction import Transaction
from wellworn.text.secrets import mask_error

_REINDEX = "`wellworn reindex` (in Python, `wellworn.reindex`), which can be stopped and resumed"

Part = TypeVar("Part")


@dataclass
class VectorSpace:
    """The embedder as a store uses it: its output is checked, and it must be the store's own."""

    embedder: Embedder | None
    reindexing: bool = False
    """Whether this is the run that fills a half-reindexed store."""
    _width: int = field(default=0, init=False)
    _accepted: str | None = field(default=None, init=False)

    def embed(self, texts: Sequence[str], as_query: bool = False) -> NDArray[np.float32] | None:
        """One unit row for each text, or `None` without an embedder."""
        if self.embedder is None:
            return None
        if not texts:
            return np.zeros((0, self._width), np.float32)
        rows = _checked_embedding(self.embedder, texts, as_query)
        self._check_width(rows.shape[1])
        unit: NDArray[np.float32] = rows / np.linalg.norm(rows, axis=1, keepdims=True).clip(1e-30)
        return unit

    def pack(self, texts: Sequence[str]) -> list[bytes | None]:
        """Each text's vector as it is stored."""
        rows = self.embed(texts)
        if rows is None or not texts:
            return [None] * len(texts)
        scaled = rows * (127 / np.abs(rows).max(axis=1, keepdims=True).clip(1e-30))
        return [row.tobytes() for row in np.rint(scaled).astype(np.int8)]

    def check(self, stored: str | None) -> None:
        """Refuses a store that another embedder filled. Keyword-only use suits any store."""
        if self.embedder is None or stored is None or stored == self._accepted:
            return
        mark = EmbedderMark.from_json(stored)
        if mark.reindexing and not self.reindexing:
            raise EmbedderMismatch(
                f"The store is part-way through a change to the embedder {mark.name}. "
                f"Finish it with {_REINDEX}."
            )
        if mark.name != self.embedder.name:
            made = f"with the embedder {mark.name}" if mark.name else "without an embedder"
            raise EmbedderMismatch(
                f"The store was indexed {made}, not with {self.embedder.name}. Open it as it "
                f"was made, or re-embed it with {_REINDEX}."
            )
        self._check_width(mark.width)
        self._accepted = stored

    @property
    def can_claim(self) -> bool:
        """An embedder that has never answered has no known width."""
        return self.embedder is None or self._width > 0

    def claim(self, tx: Transaction) -> None:
        """Records this embedder as the store's, with the first passage ever written."""
        if tx.embedder is None and self.can_claim:
            mark = EmbedderMark(self.embedder.name if self.embedder else None, self._width)
            tx.embedder = schema.put_meta_if_absent(tx.connection, "embedder", mark.to_json())
        self.check(tx.embedder)

    def _check_width(self, width: int) -> None:
        if self._width not in (0, width):
            raise EmbedderMismatch(
                f"The embedder's vectors and the store's differ in width ({self._width} and "
                f"{width}). Use the original embedder, or re-embed the store with {_REINDEX}."
            )
        self._width = width


def _checked_embedding(
    embedder: Embedder, texts: Sequence[str], as_query: bool
) -> NDArray[np.float32]:
    embed = getattr(embedder, "embed_queries", embedder.embed) if as_query else embedder.embed
    try:
        rows = np.asarray(embed(list(texts)), dtype=np.float32)
    except Exception as error:  # The embedder may be the user's own code.
        is_ours = isinstance(error, WellwornError)
        reason = mask_error(str(error) if is_ours else repr(error), "\n".join(texts))
        if is_ours and reason == str(error):
            raise
        if isinstance(error, EmbedderDown):
            raise EmbedderDown(reason) from None
        raise ModelError(f"The embedder {embedder.name} failed: {reason}") from error
    if rows.ndim != 2 or len(rows) != len(texts) or not rows.size or not np.isfinite(rows).all():
        raise ModelError(
            f"The embedder {embedder.name} returned shape {rows.shape} for {len(texts)} texts. "
            "It must return one row of finite numbers for each text."
        )
    return rows


class Engine:
    """One open store, with its models, settings, caches and clock."""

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
        """In a forked child. Another thread may have left a cache half updated, and locked."""
        self.indexes = IndexCache()
        parts = self._parts.items()
        self._parts = {kind: part for kind, part in parts if hasattr(kind, "survives_fork")}

    def _merge_settings(self, stored: str) -> Settings:
        return self.settings.updated(msgspec.json.decode(stored))
