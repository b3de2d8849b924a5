"""The indexes of the scopes that were searched most recently, within a bound on memory."""

import threading
from collections import OrderedDict
from dataclasses import dataclass, field

from wellworn.index.loading import catch_up, load
from wellworn.index.scope_index import ScopeIndex
from wellworn.store.transaction import Transaction

__all__ = ["IndexCache", "ScopeIndex"]

MAX_BYTES = 256 * 2**20
MAX_SCOPES = 2048
"""Past either, the least recently used go. The scope in use stays, however large it is."""
_OVERHEAD_BYTES = 16 * 2**10


@dataclass
class _Entry:
    index: ScopeIndex | None = None
    size: int = 0
    updating: threading.Lock = field(default_factory=threading.Lock)


class IndexCache:
    def __init__(self) -> None:
        self._entries: OrderedDict[int, _Entry] = OrderedDict()
        self._size = 0
        self._lock = threading.Lock()

    def get(self, tx: Transaction) -> ScopeIndex:
        """The scope's index as the reader `tx` sees it, or newer if another reader was first."""
        with self._lock:
            entry = self._entries.setdefault(tx.scope, _Entry())
            self._entries.move_to_end(tx.scope)
        with entry.updating:
            index = entry.index
            if index is None or index.revision < tx.revision or index.embedder != tx.embedder:
                index = entry.index = load(tx) if index is None else catch_up(index, tx)
                self._account(tx.scope, entry, index.size_in_bytes + _OVERHEAD_BYTES)
        return index

    def _account(self, scope: int, entry: _Entry, size: int) -> None:
        with self._lock:
            if self._entries.get(scope) is entry:
                self._size += size - entry.size
                entry.size = size
            while len(self._entries) > (1 if self._size > MAX_BYTES else MAX_SCOPES):
                self._size -= self._entries.popitem(last=False)[1].size
