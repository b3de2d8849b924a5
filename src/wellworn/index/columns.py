"""The arrays in which an index holds its passages, and the array helpers that recall shares.

`Columns` has a row for each passage. `Threads` links the rows that follow each other in a
conversation or a document.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, fields
from typing import Any, NamedTuple, Self, TypeAlias

import numpy as np
from numpy.typing import NDArray

from wellworn.errors import StoreError
from wellworn.index.passages import CUES, Trait
from wellworn.store.transaction import Row

Array: TypeAlias = NDArray[Any]
Mask: TypeAlias = NDArray[np.bool_]
Rows: TypeAlias = NDArray[np.intp]
Scores: TypeAlias = NDArray[np.float32]

_FEW, _SHORT = 16, 2048

_PLACE = {"seq": "q", "version": "i", "start": "i", "stop": "i", "since": "q", "until": "q"}
_CUE_ROW = np.dtype([(name, f"<{code}") for name, code in CUES.items()])
ROW = np.dtype([(name, f"<{code}") for name, code in (_PLACE | CUES).items()])
_TERM = np.dtype("<u4")

NONE = -1
"""The neighbour of a row that has none. Score arrays end with a 0, which this reads."""

_MAX_PAUSE_SECONDS = 30 * 60
_FEW_ROWS = 64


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
    """`np.isin`, without the preparations that take it far longer than the work on small inputs."""
    if len(wanted) > _FEW and len(values) > _SHORT:
        return np.isin(values, list(wanted))
    if len(wanted) > 2 and len(values) <= _SHORT:
        ordered = np.array(sorted(wanted))
        found: Mask = ordered.take(ordered.searchsorted(values), mode="clip") == values
        return found
    among = np.zeros(len(values), bool)
    for value in wanted:
        among |= values == value
    return among


@dataclass(frozen=True)
class Columns:
    """Where each passage is, when it held, and its cues (see `passages.CUES`)."""

    seq: Array
    version: Array
    start: Array
    stop: Array
    since: Array
    until: Array
    at: Array
    session: Array
    domain: Array
    agent: Array
    first_name: Array
    last_name: Array
    wording: Array
    first_day: Array
    last_day: Array
    date_start: Array
    date_stop: Array
    length: Array
    kind: Array
    traits: Array

    @classmethod
    def empty(cls) -> Self:
        return cls(**{column.name: np.empty(0, ROW[column.name]) for column in fields(cls)})

    def extended(self, table: Array) -> "Columns":
        return Columns(**{name: appended(array, table[name]) for name, array in vars(self).items()})


class Batch(NamedTuple):
    """Passages as an array of `ROW`, and each occurrence of a term with its row in that array."""

    table: Array
    terms: Array
    rows: Array

    @classmethod
    def of(cls, passages: Sequence[Row]) -> Self:
        """From the rows of `store.passages.passages_in`."""
        cues, terms = [row[6] for row in passages], [row[7] for row in passages]
        sizes = np.array([len(hashes) for hashes in terms], np.intp)
        if any(len(cue) != _CUE_ROW.itemsize for cue in cues) or (sizes % _TERM.itemsize).any():
            raise StoreError("The search index is damaged. Rebuild it with `wellworn doctor`.")
        places = np.array([row[:6] for row in passages], [(n, ROW[n]) for n in _PLACE])
        table = np.empty(len(passages), ROW)
        table[list(_PLACE)] = places
        table[list(CUES)] = np.frombuffer(b"".join(cues), _CUE_ROW)
        rows = np.arange(len(passages)).repeat(sizes // _TERM.itemsize)
        return cls(table, np.frombuffer(b"".join(terms), _TERM), rows)


class Threads(NamedTuple):
    """Which passages follow each other. `previous` and `next` hold rows, or `NONE`."""

    previous: Array
    next: Array
    first: Array
    """The first row of each row's thread, which stands for the thread."""

    @classmethod
    def of(cls, columns: Columns, linkable: Mask) -> Self:
        threads = cls(*_unlinked(0, len(linkable)))
        threads._link(columns, np.flatnonzero(linkable))
        return threads

    def extended(self, columns: Columns, linkable: Mask) -> "Threads":
        """With the rows that were appended for new records."""
        known = len(self.first)
        new = known + np.flatnonzero(linkable[known:])
        if len(new) > _FEW_ROWS:
            return Threads.of(columns, linkable)
        threads = Threads(
            *map(np.concatenate, zip(self, _unlinked(known, len(linkable)), strict=True))
        )
        open_ends = linkable[:known] & (self.next == NONE)
        ends = [
            _latest(columns, np.flatnonzero(open_ends & (columns.session[:known] == session)))
            for session in set(columns.session[new].tolist())
        ]
        threads._link(columns, np.concatenate([*ends, new]))
        return threads

    def around(self, rows: Rows, allowed: Mask) -> Rows:
        """The rows and two on either side, in order, as far as they are allowed."""
        near = [rows]
        for links in self.previous, self.next:
            reached = rows
            for _ in range(2):
                reached = links[reached]
                reached = reached[reached != NONE]
                near.append(reached)
        found = distinct(np.concatenate(near))
        return found[allowed[found]]

    def _link(self, columns: Columns, rows: Rows) -> None:
        rows = rows[np.lexsort((columns.seq[rows], columns.session[rows]))]
        before, after = rows[:-1], rows[1:]
        joined = _follows(columns, before, after)
        self.next[before[joined]] = after[joined]
        self.previous[after[joined]] = before[joined]
        starts = run_starts(np.append(0, np.cumsum(~joined))[: len(rows)])
        self.first[rows] = self.first[rows[starts]].repeat(np.diff(starts, append=len(rows)))


def _unlinked(start: int, stop: int) -> tuple[Array, Array, Array]:
    own = np.arange(start, stop, dtype=np.int32)
    return np.full_like(own, NONE), np.full_like(own, NONE), own


def _latest(columns: Columns, rows: Rows) -> Rows:
    return rows[[columns.seq[rows].argmax()]] if len(rows) else rows


def _follows(columns: Columns, before: Rows, after: Rows) -> Mask:
    """Without a session, a message follows only another voice that has just spoken.

    Notes that were written one after another have nothing to do with each other.
    """
    session = columns.session[after]
    roles = Trait.BY_USER | Trait.BY_ASSISTANT
    other_voice = (columns.first_name[before] != columns.first_name[after]) | (
        (columns.traits[before] ^ columns.traits[after]) & roles != 0
    )
    replies = other_voice & (np.abs(columns.at[after] - columns.at[before]) <= _MAX_PAUSE_SECONDS)
    same_record = columns.seq[before] == columns.seq[after]
    follows: Mask = (columns.session[before] == session) & ((session != 0) | replies | same_record)
    return follows
