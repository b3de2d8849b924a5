"""Turns one scope's best rows into hits, each with its record."""

import math
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from wellworn.index.arrays import Array, Mask, Rows
from wellworn.index.passages import Trait
from wellworn.recall.hits import Hit
from wellworn.recall.matching import Match
from wellworn.recall.query import Query
from wellworn.recall.request import Request, shares
from wellworn.recall.scoring import Scored
from wellworn.records import KINDS, Record
from wellworn.store import indexing, records
from wellworn.store.transaction import Transaction

_MESSAGE = KINDS.index("message")
_MAX_SPANS = 3
_MAX_COPIES = 1000
_MAX_LOOKALIKES = 8  # Episodes with the same words may differ in their steps and outcomes.
_SPARE_RECORDS = 8  # Outcomes and decay, known only from records, may rearrange the last places.
_CHARACTERS_PER_TOKEN = 4
_LINE_TOKENS = 6
_MIXER = np.uint64(0x9E3779B97F4A7C15)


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
        order = self._best_first(scored)
        return self._hits(scored, self._drafts(scored, order[self._enough(rows[order])]))

    def by_id(self, ids: Collection[str]) -> list[Hit]:
        """These records, if the request allows them, however poorly they match."""
        if not ids:
            return []
        seqs = list(records.seqs(self.tx, ids).values())
        rows = np.flatnonzero(
            np.isin(self.match.index.columns.seq, seqs, kind="sort") & self.allowed
        )
        scored = Scored.of(self.match, self.query, rows, self.weights)
        return self._hits(scored, self._drafts(scored, self._best_first(scored)))

    def _best_first(self, scored: Scored) -> Rows:
        return np.lexsort((-self.match.index.columns.seq[scored.rows], -scored.parts.sum(axis=1)))

    def _drafts(self, scored: Scored, order: Rows) -> dict[int, _Draft]:
        """A draft for each record by `seq`, best first. A repeated message has only one."""
        columns = self.match.index.columns
        rows = scored.rows[order]
        wanted = (columns.seq, columns.start, columns.stop, columns.kind)
        drafts: dict[int, _Draft] = {}
        sayers: dict[int, list[int]] = {}
        for position, saying, seq, start, stop, kind in zip(
            order.tolist(),
            self._sayings(rows).tolist(),
            *(c[rows].tolist() for c in wanted),
            strict=True,
        ):
            earlier = sayers.setdefault(saying, [])
            if earlier and kind == _MESSAGE:
                drafts[earlier[0]].copies.add(seq)
            elif len(earlier) < _MAX_LOOKALIKES:
                earlier.append(seq)
                drafts.setdefault(seq, _Draft(position, [])).spans.append((start, stop))
        return drafts

    def _sayings(self, rows: Rows) -> Array:
        """A hash, equal for passages in which one voice says the same thing of the same days."""
        index, columns = self.match.index, self.match.index.columns
        same = (columns.wording, columns.first_name, columns.last_name, columns.first_day)
        sayings = (columns.traits[rows] & int(Trait.BY_USER)).astype(np.uint64)
        for column in (*same, columns.kind, index.status):
            sayings = sayings * _MIXER + column[rows].astype(np.uint64)
        return sayings

    def _enough(self, rows: Rows) -> Mask:
        """Of rows that are best first, those of the records to read, and of their repeats."""
        columns, request = self.match.index.columns, self.request
        seqs, kinds, sayings = columns.seq[rows], columns.kind[rows], self._sayings(rows)
        is_new = _is_first(seqs) & _is_first(sayings)
        cost = _LINE_TOKENS + (columns.stop[rows] - columns.start[rows]) / _CHARACTERS_PER_TOKEN
        budget = math.inf if request.budget is None else request.budget
        # When messages alone can fill the budget, no other kind gets more than its share.
        is_crowded = cost[is_new & (kinds == _MESSAGE)].sum() > budget
        share, kept = shares(request.settings), np.zeros(len(rows), bool)
        for kind in set(kinds.tolist()):
            own = np.flatnonzero(is_new & (kinds == kind))
            room = budget * share[KINDS[kind]] if is_crowded else budget
            fitting = int(cost[own].cumsum().searchsorted(room, "right"))
            fitting = fitting if request.limit is None else min(fitting, request.limit)
            kept[own[: fitting + _SPARE_RECORDS]] = True
        return np.isin(seqs, seqs[kept]) | np.isin(sayings, sayings[kept])

    def _hits(self, scored: Scored, drafts: dict[int, _Draft]) -> list[Hit]:
        hits, days = [], self.match.index.columns.first_day[scored.rows].tolist()
        for seq, current in records.by_seq(self.tx, drafts).items():
            draft = drafts[seq]
            record = self._as_it_was(current, scored.rows[draft.position])
            if self.request.allows(record):
                hit = Hit(record, scored.why(draft.position), draft.spans[:_MAX_SPANS], seq)
                is_whole = draft.spans[0] == (0, len(record.text))
                hit.may_name_days = not is_whole or bool(days[draft.position])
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


def _is_first(values: Array) -> Mask:
    first = np.zeros(len(values), bool)
    first[np.unique(values, return_index=True)[1]] = True
    return first
