"""Array types and helpers that the index and recall share."""

from collections.abc import Collection
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
Mask: TypeAlias = NDArray[np.bool_]
Rows: TypeAlias = NDArray[np.intp]
Scores: TypeAlias = NDArray[np.float32]

_FEW = 16


def appended(array: Array, extra: Array) -> Array:
    """`array` followed by `extra`, in amortised constant time for each entry.

    The result is a view of a larger buffer, and the next call fills the rest of that buffer. So
    earlier views stay as they were, provided that only the latest is ever appended to.
    """
    size = len(array) + len(extra)
    buffer = array.base
    if buffer is None or len(buffer) < size:
        buffer = np.empty((size + size // 2, *array.shape[1:]), array.dtype)
        buffer[: len(array)] = array
    buffer[len(array) : size] = extra
    view: Array = buffer[:size]
    return view


def largest(values: Array, count: int) -> Rows:
    """The positions of the `count` largest values, largest first."""
    if count >= len(values):
        return np.argsort(-values, kind="stable")
    top = np.sort(np.argpartition(-values, count)[:count])
    return top[np.argsort(-values[top], kind="stable")]


def run_starts(*keys: Array) -> Rows:
    """The positions at which a run of equal entries starts, in arrays that are read together."""
    starts = np.zeros(len(keys[0]), bool)
    starts[:1] = True
    for key in keys:
        starts[1:] |= key[1:] != key[:-1]
    return np.flatnonzero(starts)


def first_equal(values: Array) -> Rows:
    """For each value, the first position that holds the same one."""
    order = values.argsort(kind="stable")
    return order[values[order].searchsorted(values)]


def distinct(values: Array) -> Array:
    """`np.unique`, without the masked-array module that it takes 12 ms to import."""
    ordered = np.sort(values)
    return ordered[run_starts(ordered)]


def is_among(values: Array, wanted: Collection[int]) -> Mask:
    """`np.isin`, ten times as fast when few are wanted."""
    if len(wanted) > _FEW:
        return np.isin(values, list(wanted))
    among = np.zeros(len(values), bool)
    for value in wanted:
        among |= values == value
    return among
