"""Turns one scope's best rows into hits, each with its record."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from wellworn.index.arrays import Array, Mask, Rows, is_among
from wellworn.index.passages import Trait
from wellworn.recall.cues import Pool
from wellworn.recall.cutoff import enough
from wellworn.recall.hits import Hit
from wellworn.recall.matching import Match
from wellworn.recall.query import Query
from wellworn.recall.request import Request
from wellworn.recall.scoring import Scored
from wellworn.records import KINDS, Record
from wellworn.store import indexing, records
from wellworn.store.transaction import Transaction

_MESSAGE = KINDS.index("message")
_MAX_SPANS = 3
_MAX_COPIES = 1000
_MAX_LOOKALIKES = 8  # Episodes with the same words may differ in their steps and outcomes.
_MIXER = np.uint64(0x9E3779B97F4A7C15)


class _Draft(NamedTuple):
    """What the index says of a record, from its best passage."""

    why: dict[str, float]
    version: int
    row: int
    spans: list[tuple[int, int]]
    copies: set[int]


@dataclass(frozen=True)
class Finder:
    tx: Transaction
    match: Match
    allowed: Mask
    query: Query
    request: Request
    weights: Mapping[str, float]

    def among(self, rows: Rows) -> list[Hit]:
        """The best of these rows: a few more records than the context can hold."""
        scored = Scored.of(Pool(self.match, self.query, rows), self.weights)
        order = self._best_first(scored)
        keys = self._duplicate_keys(rows[order])
        kept = enough(self.tx, self.match.index.columns, rows[order], keys, self.request)
        return self._hits(self._drafts(scored, order[kept], keys[kept]))

    def by_id(self, ids: Collection[str]) -> list[Hit]:
        """These records, if the request allows them, however poorly they match."""
        if not ids:
            return []
        seqs = records.seqs(self.tx, ids).values()
        rows = np.flatnonzero(is_among(self.match.index.columns.seq, seqs) & self.allowed)
        scored = Scored.of(Pool(self.match, self.query, rows), self.weights, compare=False)
        order = self._best_first(scored)
        return self._hits(self._drafts(scored, order, self._duplicate_keys(rows[order])))

    def _best_first(self, scored: Scored) -> Rows:
        return np.lexsort((-self.match.index.columns.seq[scored.rows], -scored.parts.sum(axis=1)))

    def _drafts(self, scored: Scored, order: Rows, keys: Array) -> dict[int, _Draft]:
        """A draft for each record by `seq`, best first. A repeated message has only one."""
        columns = self.match.index.columns
        rows = scored.rows[order]
        wanted = (columns.seq, columns.version, columns.start, columns.stop, columns.kind)
        drafts: dict[int, _Draft] = {}
        seqs_by_key: dict[int, list[int]] = {}
        for why, key, row, seq, version, start, stop, kind in zip(
            scored.whys(order),
            keys.tolist(),
            rows.tolist(),
            *(column[rows].tolist() for column in wanted),
            strict=True,
        ):
            earlier = seqs_by_key.setdefault(key, [])
            if earlier and kind == _MESSAGE:
                drafts[earlier[0]].copies.add(seq)
            elif len(earlier) < _MAX_LOOKALIKES:
                earlier.append(seq)
                if seq not in drafts:
                    drafts[seq] = _Draft(why, version, row, [], set())
                drafts[seq].spans.append((start, stop))
        return drafts

    def _duplicate_keys(self, rows: Rows) -> Array:
        """Keys for spotting duplicates: same text, speaker, mentioned dates, kind and status."""
        index, columns = self.match.index, self.match.index.columns
        same = (columns.wording, columns.first_name, columns.last_name, columns.first_day)
        keys = (columns.traits[rows] & int(Trait.BY_USER)).astype(np.uint64)
        for column in (*same, columns.kind, index.status):
            keys = keys * _MIXER + column[rows].astype(np.uint64)
        return keys

    def _hits(self, drafts: dict[int, _Draft]) -> list[Hit]:
        hits = []
        for seq, current in records.by_seq(self.tx, drafts).items():
            why, version, row, spans, copies = drafts[seq]
            record = current if version == current.version else self._as_it_was(current, version)
            if self.request.allows(record):
                hit = Hit(record, why, spans[:_MAX_SPANS], seq)
                if spans[0] == (0, len(record.text)):
                    hit.dates = self.match.index.columns.known_dates(row)
                if copies and (others := sorted(copies - {seq})[-_MAX_COPIES:]):
                    hit.copies = indexing.times(self.tx, others)
                hits.append(hit)
        return hits

    def _as_it_was(self, current: Record, version: int) -> Record:
        earlier = (old for old in records.history(self.tx, current) if old.version == version)
        return replace(next(earlier, current), used=current.used, helped=current.helped)
