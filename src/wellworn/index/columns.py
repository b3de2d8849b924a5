"""Stored passages as arrays, with one row for each passage."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from datetime import date
from typing import NamedTuple, Self

import numpy as np

from wellworn.errors import StoreError
from wellworn.index.arrays import Array, appended
from wellworn.index.passages import CUES
from wellworn.store.database import Row
from wellworn.text.dates import DateMention

_PLACE = {"seq": "q", "version": "i", "start": "i", "stop": "i", "since": "q", "until": "q"}
_CUE_ROW = np.dtype([(name, f"<{code}") for name, code in CUES.items()])
ROW = np.dtype([(name, f"<{code}") for name, code in (_PLACE | CUES).items()])
_TERM = np.dtype("<u4")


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

    def known_dates(self, row: int) -> list[DateMention] | None:
        """The dates in a passage, or `None` if only its text can tell."""
        if not (first := self.first_day.item(row)):
            return []
        if not (stop := self.date_stop.item(row)):
            return None
        days = date.fromordinal(first), date.fromordinal(self.last_day.item(row))
        return [DateMention(self.date_start.item(row), stop, *days, relative=True)]

    def extended(self, table: Array) -> "Columns":
        return Columns(**{name: appended(array, table[name]) for name, array in vars(self).items()})


class Batch(NamedTuple):
    """Passages as an array of `ROW`, and each occurrence of a term with its row in that array."""

    table: Array
    terms: Array
    rows: Array

    @classmethod
    def of(cls, passages: Sequence[Row]) -> Self:
        """From the rows of `store.indexing.passages_in`."""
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
