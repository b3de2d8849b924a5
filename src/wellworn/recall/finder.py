"""Turns one scope's best rows into hits, each with its record."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from wellworn.index.arrays import Mask, Rows
from wellworn.index.passages import Trait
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
_SPARE_RECORDS = 12  # Outcomes and decay, known only from records, may rearrange the last places.
_CHARACTERS_PER_TOKEN = 4


@dataclass
class _Draft:
    position: int
    spans: list[tuple[int, int]]
    copies: set[int] = field(default_factory=set)


@dataclass(frozen=True)
class Finder:
    tx: Transaction
    match: Match
    allowed: Mask
    query: Query
    request: Request
    weights: Mapping[str, float]

    def among(self, rows: Rows) -> list[Hit]:
        """The best of these rows: a few more of each kind than the context can hold."""
        scored = Scored.of(self.match, self.query, rows, self.weights)
        return self._hits(scored, self._enough(scored, self._drafts(scored)))

    def by_id(self, ids: Collection[str]) -> list[Hit]:
        """These records, if the request allows them, however poorly they match."""
        if not ids:
            return []
        seqs = list(records.seqs(self.tx, ids).values())
        rows = np.flatnonzero(
            np.isin(self.match.index.columns.seq, seqs, kind="sort") & self.allowed
        )
        scored = Scored.of(self.match, self.query, rows, self.weights)
        return self._hits(scored, self._drafts(scored))

    def _drafts(self, scored: Scored) -> dict[int, _Draft]:
        """A draft for each record by `seq`, best first. A repeated message has only one."""
        columns = self.match.index.columns
        order = np.lexsort((-columns.seq[scored.rows], -scored.parts.sum(axis=1)))
        rows = scored.rows[order]
        wanted = (columns.seq, columns.start, columns.stop, columns.kind)
        drafts: dict[int, _Draft] = {}
        sayers: dict[int, list[int]] = {}
        for position, saying, seq, start, stop, kind in zip(
            order.tolist(), self._sayings(rows), *(c[rows].tolist() for c in wanted), strict=True
        ):
            earlier = sayers.setdefault(saying, [])
            if earlier and kind == _MESSAGE:
                drafts[earlier[0]].copies.add(seq)
            elif len(earlier) < _MAX_LOOKALIKES:
                earlier.append(seq)
                drafts.setdefault(seq, _Draft(position, [])).spans.append((start, stop))
        return drafts

    def _sayings(self, rows: Rows) -> list[int]:
        """Equal for passages in which one voice says the same thing of the same days."""
        index, columns = self.match.index, self.match.index.columns
        same = (columns.wording, columns.first_name, columns.last_name, columns.first_day)
        parts = [column[rows].tolist() for column in (*same, columns.kind, index.status)]
        by_user = (columns.traits[rows] & int(Trait.BY_USER)).tolist()
        return list(map(hash, zip(*parts, by_user, strict=True)))

    def _enough(self, scored: Scored, drafts: dict[int, _Draft]) -> dict[int, _Draft]:
        budget, limit = self.request.budget, self.request.limit
        kinds = self.match.index.columns.kind[scored.rows].tolist()
        tokens, counts, spares = [0.0] * len(KINDS), [0] * len(KINDS), [0] * len(KINDS)
        kept = {}
        for seq, draft in drafts.items():
            kind = kinds[draft.position]
            if spares[kind] < _SPARE_RECORDS:
                kept[seq] = draft
                start, stop = draft.spans[0]
                tokens[kind] += 2 + (stop - start) / _CHARACTERS_PER_TOKEN
                counts[kind] += 1
                past_budget = budget is not None and tokens[kind] > budget
                spares[kind] += past_budget or (limit is not None and counts[kind] > limit)
        return kept

    def _hits(self, scored: Scored, drafts: dict[int, _Draft]) -> list[Hit]:
        hits = []
        for seq, current in records.by_seq(self.tx, drafts).items():
            draft = drafts[seq]
            record = self._as_it_was(current, scored.rows[draft.position])
            if self.request.allows(record):
                hit = Hit(record, scored.why(draft.position), draft.spans[:_MAX_SPANS], seq)
                if copies := sorted(draft.copies - {seq})[-_MAX_COPIES:]:
                    hit.copies = indexing.times(self.tx, copies)
                hits.append(hit)
        return hits

    def _as_it_was(self, current: Record, row: int) -> Record:
        version = self.match.index.columns.version[row]
        if version == current.version:
            return current
        earlier = (old for old in records.history(self.tx, current) if old.version == version)
        return replace(next(earlier, current), used=current.used, helped=current.helped)
