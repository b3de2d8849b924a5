"""Which passages follow each other in a conversation or a document."""

from typing import NamedTuple, Self

import numpy as np

from wellworn.index.arrays import Array, Mask, Rows, distinct, run_starts
from wellworn.index.columns import Columns
from wellworn.index.passages import Trait

NONE = -1
"""The neighbour of a row that has none. Score arrays end with a 0, which this reads."""

_MAX_PAUSE_SECONDS = 30 * 60
_FEW_ROWS = 64


class Threads(NamedTuple):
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
