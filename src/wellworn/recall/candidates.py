"""Picks the few rows of an index that are worth scoring by every cue."""

import math
from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from wellworn.index.columns import (
    NONE,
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
from wellworn.index.scope_index import ScopeIndex
from wellworn.recall import cues, matching, relevance
from wellworn.recall.cues import Pool
from wellworn.recall.matching import Match, Query
from wellworn.recall.request import Hit, Search, shares
from wellworn.recall.scoring import Scored
from wellworn.records import KINDS, Kind, Record, StoredMessage
from wellworn.store import passages, records
from wellworn.store.transaction import Transaction
from wellworn.text.filler import is_answer, is_filler
from wellworn.text.spans import without_envelope
from wellworn.text.terms import words

_FEWEST = 64
_TOKENS_PER_RECORD = 24
_WIDENING = 4
# An assistant restates a subject at length, and its passages would crowd out the user's own.
_ASSISTANT_HANDICAP = 0.2
_TELLING_BONUS = 0.2


def strengths(match: Match, query: Query, by_meaning: bool) -> Scores:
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


def promise(match: Match, query: Query, strength: Scores) -> Scores:
    """The strength, with a first guess at what the cues will add. The shortlist goes by this."""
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


def wanted_records(request: Search) -> int | None:
    """How many records the context could hold at most; `None` if it has no bound."""
    by_budget = None if request.budget is None else request.budget // _TOKENS_PER_RECORD
    return min((count for count in (request.limit, by_budget) if count is not None), default=None)


def _strongest(
    tx: Transaction, match: Match, strength: Scores, rows: Rows, request: Search
) -> Rows:
    """Looks further down for as long as repeats or the `where` filter leave too few."""
    if not len(rows):
        return rows
    wanted = wanted_records(request)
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
    for condition in request.where.conditions:
        if (marks := condition.marks) is not None:
            holders = match.index.metadata.holders(tx, marks)
            rows = rows[np.isin(match.index.columns.seq[rows], holders)]
    return rows


# Turns one scope's best rows into hits, each with its record.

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
    meaning: relevance.Meaning | None
    request: Search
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
                    hit.is_undated = not self.match.index.columns.first_day.item(row)
                if copies and (others := sorted(copies - {seq})[-_MAX_COPIES:]):
                    hit.copies = passages.times(self.tx, others)
                hits.append(hit)
        return hits

    def _as_it_was(self, current: Record, version: int) -> Record:
        earlier = (old for old in records.history(self.tx, current) if old.version == version)
        return replace(next(earlier, current), used=current.used, helped=current.helped)


# Where a ranking stops: how many records are read, and which of them are worth showing.

_SPARE_RECORDS = 8  # Outcomes and decay, known only from records, may rearrange the last places.
_CHARACTERS_PER_TOKEN = 4
_LINE_TOKENS = 8

# Scores are log-odds: a hit that is 3.7 below the best is about 40 times less likely to be wanted.
_GAP, _GAP_FOR_MANY = 3.7, 4.6
_RELEVANCE_DECAY = 4.0
_LEADING = 3  # This many of each kind are shown whatever their gap, if they beat chance.
_WEAKEST_SUPPORT = -0.06
_FILLER_TERMS = 12


def relevant(hits: list[Hit], request: Search, wants_many: bool) -> list[Hit]:
    """Of hits that are best first, those to show, each with its relevance.

    A caller who gives a limit, or no floor, is searching and also gets the weaker matches.
    """
    floor = request.settings.relevance_floor
    # A stored copy of the chat under way matches best, and must not outshine what it asks for.
    rivals = [hit for hit in hits if hit.record.text not in request.recent] or hits
    margin = max((hit.margin for hit in rivals), default=-math.inf)
    if not hits or relevance.of_margin(margin) < floor:
        return []
    _rate(hits, margin, rivals[0].score)
    if request.limit is not None or not floor:
        return hits

    gap = _GAP_FOR_MANY if wants_many else _GAP
    weakest = min(margin, 0.0) + _WEAKEST_SUPPORT
    best: dict[Kind, float] = {}
    places: Counter[Kind] = Counter()
    kept = []
    for hit in hits:
        kind, beats_chance = hit.record.kind, hit.margin >= min(margin, 0)
        if hit.support < weakest:
            continue
        if hit.record.text not in request.recent:
            # Kinds score on different cues, so one that has a true match sets its own bar.
            best.setdefault(kind, hit.score if beats_chance else rivals[0].score)
            places[kind] += 1
        is_leading = beats_chance and places[kind] <= _LEADING
        if is_leading or hit.score >= best.get(kind, hit.score) - gap:
            kept.append(hit)
    return kept


def _rate(hits: list[Hit], margin: float, top_score: float) -> None:
    """The likeliest hit gets the relevance of the best margin, and the others a part of that."""
    weights = [
        relevance.of_margin(min(max(hit.support, -1.0), margin))
        * math.exp(min(hit.score - top_score, 0.0) / _RELEVANCE_DECAY)
        for hit in hits
    ]
    scale = relevance.of_margin(margin) / (max(weights) or 1.0)
    rated = set(hits)
    for hit, weight in zip(hits, weights, strict=True):
        hit.relevance = weight * scale
        for needed in hit.with_needs() if hit.needs else ():
            if needed not in rated:
                needed.relevance = hit.relevance


def without_acknowledgements(hits: list[Hit], index: ScopeIndex, rows: Rows) -> list[Hit]:
    """Drops messages such as "Thanks, Ana!". A "yes" to a question stays, with that question."""
    messages = {hit.seq: hit for hit in hits if isinstance(hit.record, StoredMessage)}
    speakers = {getattr(hit.record, "speaker", None) or "" for hit in messages.values()}
    names = {word for speaker in speakers for word in words(speaker)}
    columns, dropped = index.columns, set()
    for row in rows[
        (columns.length[rows] <= _FILLER_TERMS) & is_among(columns.seq[rows], messages)
    ]:
        hit, before = messages[columns.seq[row]], index.threads.previous[row]
        if not is_filler(text := without_envelope(hit.record.text), names):
            continue
        was_asked = before != NONE and columns.traits[before] & int(Trait.ASKS)
        question = messages.get(columns.seq[before]) if was_asked and is_answer(text) else None
        if question and not is_filler(question.record.text, names):
            hit.needs.append(question)
        elif not hit.record.pinned:
            dropped.add(hit)
    return [hit for hit in hits if hit not in dropped]


def enough(tx: Transaction, columns: Columns, rows: Rows, sayings: Array, request: Search) -> Mask:
    """Of rows that are best first, those of the records to read, and of their repeats."""
    kinds, places = columns.kind[rows], np.arange(len(rows))
    same_record, same_saying = first_equal(columns.seq[rows]), first_equal(sayings)
    is_new = (same_record == places) & (same_saying == places)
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
    wanted: Mask = kept[same_record] | kept[same_saying]
    return wanted


def _may_rise(tx: Transaction, columns: Columns, rows: Rows, request: Search) -> Mask:
    """Below the last message that can fit, only a record's own standing could win it a place."""
    seqs = columns.seq[rows]
    favoured = passages.with_standing(tx, seqs.tolist(), request.session) if len(rows) else []
    return is_among(seqs, favoured)
