"""A bounded cache, and batches of bounded size."""

from collections import OrderedDict
from collections.abc import Iterator, Sequence
from typing import Generic, TypeVar

from wellworn.base import forks

K = TypeVar("K")
V = TypeVar("V")

T = TypeVar("T")


class LruCache(Generic[K, V]):
    """Keeps the `size` values that were used last. It is safe across threads."""

    def __init__(self, size: int) -> None:
        self._size = size
        self._values: OrderedDict[K, V] = OrderedDict()
        self._lock = forks.Lock()

    def get(self, key: K) -> V | None:
        with self._lock:
            if key in self._values:
                self._values.move_to_end(key)
            return self._values.get(key)

    def put(self, key: K, value: V) -> V:
        with self._lock:
            self._values[key] = value
            self._values.move_to_end(key)
            if len(self._values) > self._size:
                self._values.popitem(last=False)
        return value

    def items(self) -> list[tuple[K, V]]:
        with self._lock:
            return list(self._values.items())


def batches(items: Sequence[T], size: int) -> Iterator[Sequence[T]]:
    """Cuts long work into pieces, so that no transaction or request grows with it."""
    return (items[start : start + size] for start in range(0, len(items), size))
