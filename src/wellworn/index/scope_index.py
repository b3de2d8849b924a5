"""One scope's passages at one revision, ready to be searched.

Rows know their record by `seq`: `store.records.by_seq` and `store.records.seqs` convert.
"""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from typing import get_args

import numpy as np

from wellworn.base.times import to_micros
from wellworn.index.arrays import Array, Mask, Scores, distinct, is_among
from wellworn.index.columns import Columns
from wellworn.index.directions import Directions
from wellworn.index.metadata import MetadataIndex
from wellworn.index.postings import Postings
from wellworn.index.threads import Threads
from wellworn.records import KINDS, Kind, Status
from wellworn.store.indexing import FOREVER
from wellworn.text.passages import PASSAGE_BYTES
from wellworn.text.terms import hash_term, terms

STATUS_CODES = {status: code for code, status in enumerate(get_args(Status))}
GONE = len(STATUS_CODES)
"""The status of a row whose record was removed, or was indexed again in later rows."""


@dataclass(frozen=True)
class ScopeIndex:
    """Never changes, so any number of threads can search it while a newer one is made."""

    revision: int
    embedder: str | None
    columns: Columns
    status: Array
    directions: Directions
    postings: Postings
    threads: Threads
    metadata: MetadataIndex
    """Shared with the scope's later indexes, and caught up only when a filter needs it."""

    def __len__(self) -> int:
        return len(self.status)

    @cached_property
    def current(self) -> Mask:
        """The rows of each record's current version."""
        current: Mask = (self.columns.until == FOREVER) & (self.status != GONE)
        return current

    @cached_property
    def size_in_bytes(self) -> int:
        arrays = [*vars(self.columns).values(), *vars(self.directions).values(), *self.threads]
        for postings in self.postings, self.metadata.postings:
            arrays += [array for segment in postings.segments for array in segment]
            arrays += [postings.loose_terms, postings.loose_rows]
        return sum(array.nbytes for array in arrays)

    @property
    def has_vectors(self) -> bool:
        return bool(self.directions.matrix.shape[1])

    def held_at(self, moment: datetime | None) -> Mask:
        """The rows of the versions that held at `moment`, or else of the current ones."""
        if moment is None:
            return self.current
        micros = to_micros(moment)
        held: Mask = (self.columns.since <= micros) & (micros < self.columns.until)
        held &= self.status != GONE
        return held

    def has_status(self, statuses: Collection[Status]) -> Mask:
        return is_among(self.status, [STATUS_CODES[status] for status in statuses])

    def has_kind(self, kinds: Collection[Kind]) -> Mask:
        return is_among(self.columns.kind, [KINDS.index(kind) for kind in kinds])

    def speakers_among(self, names: Collection[int]) -> set[int]:
        """Which of these hashed terms are the first name of someone who speaks here."""
        rows = np.flatnonzero(is_among(self.columns.first_name, names))
        rows = rows[self.current[rows] & (self.columns.kind[rows] == KINDS.index("message"))]
        return set(distinct(self.columns.first_name[rows]).tolist())

    def likeness(self, seqs: Array, text: str, vector: Scores | None) -> Scores:
        """How like `text` the opening of each of these records is; 0 if it has none.

        That is the cosine with `vector`, or without one the share of terms in common.
        """
        rows = self._opening_rows.take(seqs, mode="clip")
        rows = rows[known := rows >= 0]
        scores = np.zeros(len(seqs), np.float32)
        if len(rows):
            scores[known] = (
                self._overlap(text)[rows]
                if vector is None or not self.has_vectors
                else self.directions.of(rows).cosines(vector)
            )
        return scores

    @cached_property
    def _opening_rows(self) -> Array:
        """By `seq`, the row of each record's first passage, or -1, as the last entry always is."""
        openings = np.flatnonzero(self.current & (self.columns.start == 0))
        rows = np.full(self.columns.seq.max(initial=0) + 2, -1, np.int32)
        rows[self.columns.seq[openings]] = openings
        return rows

    def _overlap(self, text: str) -> Scores:
        sought = list({hash_term(term) for term in terms(text[: 4 * PASSAGE_BYTES])})
        common = np.bincount(self.postings.find(sought).row, minlength=len(self))
        sizes = np.maximum(self.columns.length.astype(np.float32) * len(sought), 1)
        overlap: Scores = (common / np.sqrt(sizes)).clip(max=1).astype(np.float32)
        return overlap
