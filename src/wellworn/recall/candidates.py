"""Picks the few rows of an index that are worth scoring by every cue, and reads their records.

A cheap first pass over all rows makes a shortlist. `Finder` scores that, and reads only as many
records as the context could hold.
"""

import math
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from wellworn.index.columns import (
    Array,
    Columns,
    Mask,
    Rows,
    Scores,
    first_equal,
    is_among,
    largest,
)
from wellworn.index.passages import Trait, hash_label
from wellworn.recall import cues, matching, relevance
from wellworn.recall.cues import Pool
from wellworn.recall.matching import Match, Query
from wellworn.recall.request import Hit, Search, shares
from wellworn.recall.scoring import Scored
from wellworn.records import KINDS, Record
from wellworn.store import passages, records
from wellworn.store.transaction import Transaction

_FEWEST = 64
_TOKENS_PER_RECORD = 24
_WIDENING = 4
# An assistant restates a subject at length, and its passages would crowd out the user's own.
_ASSISTANT_HANDICAP = 0.2
_TELLING_BONUS = 0.2

_MESSAGE = KINDS.index("message")
_MAX_SPANS = 3
_MAX_COPIES = 1000
_MAX_LOOKALIKES = 8  # Episodes with the same words may differ in their steps and outcomes.
_MIXER = np.uint64(0x9E3779B97F4A7C15)

_SPARE_RECORDS = 8  # Outcomes and decay, known only from records, may rearrange the last places.
_CHARACTERS_PER_TOKEN = 4
_LINE_TOKENS = 8


def first_pass_scores(match: Match, query: Query, by_meaning: bool) -> Scores:
    """A cheap first score for every row, on the scale of a similarity."""
    if by_meaning:
        strength = match.similarity[:-1] + 0.5 * match.coverage[:-1]
    else:
        strength = (match.coverage[:-1] > 0) + match.coverage[:-1]
    if query.days:
        columns, every_row = match.index.columns, slice(None)
        said = matching.said_near(query, columns, every_row)
        strength += 0.25 * np.maximum(said, matching.speaks_of(query, columns, every_row))
        strength += 0.5 * matching.named_alone(query, columns, every_row)
    return strength


def shortlist_scores(match: Match, query: Query, strength: Scores) -> Scores:
    """The first-pass scores, with a rough guess at what the cues will add."""
    by_assistant = match.index.columns.traits & int(Trait.BY_ASSISTANT) != 0
    handicap = 0 if query.about_assistant else _ASSISTANT_HANDICAP
    guess: Scores = strength - np.float32(handicap) * by_assistant
    for rows in cues.telling_rows(match, query).values():
        guess[rows] += _TELLING_BONUS
    return guess


def shortlist(
    tx: Transaction, match: Match, strength: Scores, relevant: Mask, request: Search
) -> Rows:
    """The strongest rows among the messages, the other kinds and the session under way."""
    index = match.index
    messages = index.has_kind(["message"])
    groups = [relevant & messages]
    if (others := relevant & ~messages).any():
        groups += [others & index.has_kind([kind]) for kind in request.kinds - {"message", "skill"}]
    if request.session:
        groups.append(relevant & (index.columns.session == hash_label(request.session)))
    picks = [_strongest(tx, match, strength, np.flatnonzero(group), request) for group in groups]
    return np.concatenate(picks)


def _wanted_records(request: Search) -> int | None:
    """How many records the context could hold at most; `None` if it has no bound."""
    by_budget = None if request.budget is None else request.budget // _TOKENS_PER_RECORD
    return min((count for count in (request.limit, by_budget) if count is not None), default=None)


def _strongest(
    tx: Transaction, match: Match, strength: Scores, rows: Rows, request: Search
) -> Rows:
    """The best-scoring rows. It looks further down while duplicates or `where` leave too few."""
    if not len(rows):
        return rows
    wanted = _wanted_records(request)
    enough = len(rows) if wanted is None else max(wanted, _FEWEST)
    columns, first_count = match.index.columns, 2 * enough
    count = first_count
    while True:
        best = passing_filter(tx, match, rows[largest(strength[rows], count)], request)
        found = min(len(set(column[best].tolist())) for column in (columns.wording, columns.seq))
        if found >= enough or count >= len(rows):
            return best
        if count == first_count:
            rows = _narrowed_by_index(tx, match, rows, request)
        count *= _WIDENING


def passing_filter(tx: Transaction, match: Match, rows: Rows, request: Search) -> Rows:
    """The rows whose records pass the `where` filter."""
    if not request.where.conditions:
        return rows
    seqs = match.index.columns.seq[rows]
    metadata = passages.metadata(tx, set(seqs.tolist()))
    return rows[is_among(seqs, [seq for seq, d in metadata.items() if request.where.matches(d)])]


def _narrowed_by_index(tx: Transaction, match: Match, rows: Rows, request: Search) -> Rows:
    """Drops the rows that the metadata index shows cannot pass `where`."""
    for condition in request.where.conditions:
        if (marks := condition.marks) is not None:
            holders = match.index.metadata.holders(tx, marks)
            rows = rows[np.isin(match.index.columns.seq[rows], holders)]
    return rows


class _Draft(NamedTuple):
    """What the index says of a record, from its best passage."""

    why: dict[str, float]
    version: int
    row: int
    spans: list[tuple[int, int]]
    copies: set[int]


@dataclass(frozen=True)
class Finder:
    """Scores one scope's rows by every cue, and turns the best into hits with their records."""

    tx: Transaction
    match: Match
    allowed: Mask
    query: Query
    meaning: relevance.QueryEmbedding | None
    request: Search
    weights: Mapping[str, float]

    def among(self, rows: Rows) -> list[Hit]:
        """The best of these rows: a few more records than the context can hold."""
        scored = Scored.of(Pool(self.match, self.query, rows), self.weights)
        order = self._best_first(scored)
        keys = self._duplicate_keys(rows[order])
        kept = _rows_to_read(self.tx, self.match.index.columns, rows[order], keys, self.request)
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
            record = (
                current if version == current.version else self._earlier_version(current, version)
            )
            if self.request.allows(record):
                hit = Hit(record, why, spans[:_MAX_SPANS], seq)
                if spans[0] == (0, len(record.text)):
                    hit.is_undated = not self.match.index.columns.first_day.item(row)
                if copies and (others := sorted(copies - {seq})[-_MAX_COPIES:]):
                    hit.copies = passages.times(self.tx, others)
                hits.append(hit)
        return hits

    def _earlier_version(self, current: Record, version: int) -> Record:
        earlier = (old for old in records.history(self.tx, current) if old.version == version)
        return replace(next(earlier, current), used=current.used, helped=current.helped)


def _rows_to_read(
    tx: Transaction, columns: Columns, rows: Rows, duplicate_keys: Array, request: Search
) -> Mask:
    """Of rows that are best first, those whose records could fit, and their duplicates."""
    kinds, places = columns.kind[rows], np.arange(len(rows))
    same_record, same_text = first_equal(columns.seq[rows]), first_equal(duplicate_keys)
    is_new = (same_record == places) & (same_text == places)
    cost = _LINE_TOKENS + (columns.stop[rows] - columns.start[rows]) / _CHARACTERS_PER_TOKEN
    budget = math.inf if request.budget is None else request.budget

    def leading(kind: int, room: float) -> Rows:
        own = np.flatnonzero(is_new & (kinds == kind))
        fitting = int(cost[own].cumsum().searchsorted(room, "right"))
        return own[: min(fitting, request.limit or fitting) + _SPARE_RECORDS]

    # When messages alone can fill the budget, no other kind gets more than its share.
    message_cost = cost * (is_new & (kinds == _MESSAGE))
    is_crowded = message_cost.sum() > budget
    share, kept = shares(request.settings), np.zeros(len(rows), bool)
    for kind in set(kinds.tolist()):
        kept[leading(kind, budget * share[KINDS[kind]] if is_crowded else budget)] = True
    if is_crowded:
        trailing = np.flatnonzero(kept & (places > places[kept & (kinds == _MESSAGE)][-1]))
        kept[trailing] = _may_rise(tx, columns, rows[trailing], request)
    wanted: Mask = kept[same_record] | kept[same_text]
    return wanted


def _may_rise(tx: Transaction, columns: Columns, rows: Rows, request: Search) -> Mask:
    """Below the last message that can fit, only a record's own standing could win it a place."""
    seqs = columns.seq[rows]
    favoured = passages.with_standing(tx, seqs.tolist(), request.session) if len(rows) else []
    return is_among(seqs, favoured)
