"""One scope's passages at one revision, ready to be searched.

A `ScopeIndex` joins the columns, the vectors and the inverted index. Rows know their record by
`seq`: `store.records.by_seq` and `store.records.seqs` convert.
"""

import threading
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property
from typing import NamedTuple, Self, get_args

import numpy as np
import simsimd

from wellworn.base.filters import marks_in
from wellworn.base.times import to_micros
from wellworn.index.columns import (
    Array,
    Columns,
    Mask,
    Rows,
    Scores,
    Threads,
    appended,
    distinct,
    is_among,
    run_starts,
)
from wellworn.records import KINDS, Kind, Status
from wellworn.store import passages
from wellworn.store.passages import FOREVER
from wellworn.store.transaction import Transaction
from wellworn.text.spans import PASSAGE_BYTES
from wellworn.text.terms import hash_term, terms

# Up to this many, scanning the newest occurrences is quicker than sorting them after each write.
_MAX_LOOSE = 32_768

_PAGE = 4096

STATUS_CODES = {status: code for code, status in enumerate(get_args(Status))}
GONE = len(STATUS_CODES)
"""The status of a row whose record was removed, or was indexed again in later rows."""


@dataclass(frozen=True)
class Embeddings:
    """The passages' int8 vectors, and the exact scan that compares a query with all of them."""

    matrix: Array
    scale: Scores
    """What makes each row a unit vector; 0 for a passage that has no vector."""

    @classmethod
    def empty(cls, width: int, capacity: int) -> Self:
        return cls(np.empty((capacity, width), np.int8)[:0], np.empty(0, np.float32))

    def extended(self, vectors: Sequence[bytes | None]) -> "Embeddings":
        width = self.matrix.shape[1]
        blank = bytes(width)
        joined = b"".join([v if v and len(v) == width else blank for v in vectors])
        extra = np.frombuffer(joined, np.int8).reshape(len(vectors), width)
        return Embeddings(appended(self.matrix, extra), appended(self.scale, _scales(extra)))

    def cosines(self, vector: Scores) -> Scores:
        """How close each row is to `vector`."""
        if not self.matrix.size or not vector.any():
            return np.zeros(len(self.matrix), np.float32)
        query = np.rint(vector * (127 / np.abs(vector).max())).astype(np.int8)[None]
        dots = simsimd.cdist(query, self.matrix, metric="dot", out_dtype="float32")
        cosines: Scores = np.asarray(dots).ravel() * self.scale
        cosines *= _scales(query)[0]
        return cosines

    def of(self, rows: Rows) -> "Embeddings":
        return Embeddings(self.matrix.take(rows, axis=0), self.scale[rows])

    def units(self, rows: Rows) -> Scores:
        # A product of int8 and float32 would convert in small pieces, which is slower.
        units: Scores = self.matrix.take(rows, axis=0).astype(np.float32)
        units *= self.scale[rows, None]
        return units


def _scales(matrix: Array) -> Scores:
    squares = np.einsum("ij,ij->i", matrix, matrix, dtype=np.int32)
    scales: Scores = ((squares > 0) / np.sqrt(np.maximum(squares, 1))).astype(np.float32)
    return scales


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
    """The inverted index: for each hashed term, the rows that hold it.

    It has sorted segments in order of rows, then the occurrences that have arrived since.
    """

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


class MetadataIndex:
    """Which records may hold a metadata value, so that a selective filter need not read all.

    Built on first use, and then only added to: it may name too many records, never too few.
    """

    def __init__(self) -> None:
        self.postings = Postings()
        self._revision = -1
        self._changes = 0
        self._lock = threading.Lock()

    def holders(self, tx: Transaction, marks: list[str]) -> Array:
        """The `seq` of each record that may have one of these marks."""
        with self._lock:
            if self._revision < tx.revision:
                self._catch_up(tx)
            return self.postings.find([hash_term(mark) for mark in marks]).row

    def _catch_up(self, tx: Transaction) -> None:
        if self._revision < tx.horizon or self._changes > max(tx.last_seq, _PAGE):
            self.postings, self._changes = Postings(), 0
            seqs = list(range(tx.last_seq + 1))
        else:
            seqs = [seq for seq, *_ in passages.changed_since(tx, self._revision)]
            self._changes += len(seqs)
        for start in range(0, len(seqs), _PAGE):
            held = passages.metadata(tx, seqs[start : start + _PAGE])
            pairs = [(hash_term(m), seq) for seq, data in held.items() for m in marks_in(data)]
            hashes, holders = np.array(pairs, np.uint32).reshape(-1, 2).T
            self.postings = self.postings.extended(hashes, holders.astype(np.int32))
        self._revision = tx.revision


@dataclass(frozen=True)
class ScopeIndex:
    """Never changes, so any number of threads can search it while a newer one is made."""

    revision: int
    embedder: str | None
    columns: Columns
    status: Array
    embeddings: Embeddings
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
        arrays = [*vars(self.columns).values(), *vars(self.embeddings).values(), *self.threads]
        for postings in self.postings, self.metadata.postings:
            arrays += [array for segment in postings.segments for array in segment]
            arrays += [postings.loose_terms, postings.loose_rows]
        return sum(array.nbytes for array in arrays)

    @property
    def has_vectors(self) -> bool:
        return bool(self.embeddings.matrix.shape[1])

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

    def similarity(self, seqs: Array, text: str, vector: Scores | None) -> Scores:
        """How like `text` the opening of each of these records is; 0 if it has none.

        That is the cosine with `vector`, or without one the share of terms in common.
        """
        rows = self._opening_rows.take(seqs, mode="clip")
        known = rows >= 0
        rows = rows[known]
        scores = np.zeros(len(seqs), np.float32)
        if len(rows):
            scores[known] = (
                self._overlap(text)[rows]
                if vector is None or not self.has_vectors
                else self.embeddings.of(rows).cosines(vector)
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
