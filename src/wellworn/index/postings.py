"""The inverted index: for each hashed term, the rows that hold it."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, Self

import numpy as np

from wellworn.index.arrays import Array, Rows, run_starts

# Up to this many, scanning the newest occurrences is quicker than sorting them after each write.
_MAX_LOOSE = 32_768


class Segment(NamedTuple):
    """`rows[offsets[i]:offsets[i + 1]]` hold `terms[i]`: a row for each occurrence, in order."""

    terms: Array
    offsets: Array
    rows: Array

    @classmethod
    def of(cls, terms: Array, rows: Array) -> Self:
        pairs = np.sort(terms.astype(np.uint64) << np.uint64(32) | rows.astype(np.uint64))
        terms = (pairs >> np.uint64(32)).astype(np.uint32)
        starts = run_starts(terms)
        return cls(
            terms[starts], np.append(starts, len(terms)).astype(np.int32), pairs.astype(np.int32)
        )


class Occurrences(NamedTuple):
    """One entry for each pair of a sought term (by its position) and a row that holds it."""

    term: Rows
    row: Rows
    times: Rows


@dataclass(frozen=True)
class Postings:
    """Sorted segments in order of rows, then the occurrences that have arrived since."""

    segments: tuple[Segment, ...] = ()
    loose_terms: Array = field(default_factory=lambda: np.empty(0, np.uint32))
    loose_rows: Array = field(default_factory=lambda: np.empty(0, np.int32))

    def extended(self, terms: Array, rows: Array) -> "Postings":
        terms = np.concatenate([self.loose_terms, terms])
        rows = np.concatenate([self.loose_rows, rows], dtype=np.int32)
        if len(terms) > _MAX_LOOSE:
            return Postings((*self.segments, Segment.of(terms, rows)))
        return Postings(self.segments, terms, rows)

    def find(self, terms: Sequence[int]) -> Occurrences:
        sought = np.array(terms, np.uint32)
        found: list[list[Array]] = [[] for _ in terms]
        for segment in self.segments:
            starts = segment.offsets[segment.terms.searchsorted(sought)].tolist()
            stops = segment.offsets[segment.terms.searchsorted(sought, "right")].tolist()
            for parts, start, stop in zip(found, starts, stops, strict=True):
                if start < stop:
                    parts.append(segment.rows[start:stop])
        for parts, term in zip(found, sought, strict=True):
            parts.append(self.loose_rows[self.loose_terms == term])
        row = np.concatenate([np.empty(0, np.intp), *(part for parts in found for part in parts)])
        term = np.arange(len(terms)).repeat([sum(map(len, parts)) for parts in found])
        first = run_starts(term, row)
        return Occurrences(term[first], row[first], np.diff(first, append=len(row)))
