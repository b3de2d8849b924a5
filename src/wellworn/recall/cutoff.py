"""Where a ranking stops: how many records are read, and which of them are worth showing."""

import math
from collections import Counter

import numpy as np

from wellworn.index.arrays import Array, Mask, Rows, first_equal, is_among
from wellworn.index.columns import Columns
from wellworn.index.passages import Trait
from wellworn.index.scope_index import ScopeIndex
from wellworn.index.threads import NONE
from wellworn.recall import relevance
from wellworn.recall.hits import Hit
from wellworn.recall.request import Request, shares
from wellworn.records import KINDS, Kind, StoredMessage
from wellworn.store import indexing
from wellworn.store.transaction import Transaction
from wellworn.text.envelopes import without_envelope
from wellworn.text.filler import is_answer, is_filler
from wellworn.text.terms import words

_MESSAGE = KINDS.index("message")
_SPARE_RECORDS = 8  # Outcomes and decay, known only from records, may rearrange the last places.
_CHARACTERS_PER_TOKEN = 4
_LINE_TOKENS = 8

# Scores are log-odds: a hit that is 3.7 below the best is about 40 times less likely to be wanted.
_GAP, _GAP_FOR_MANY = 3.7, 4.6
_RELEVANCE_DECAY = 4.0
_LEADING = 3  # This many of each kind are shown whatever their gap, if they beat chance.
_WEAKEST_SUPPORT = -0.06
_FILLER_TERMS = 12


def relevant(hits: list[Hit], request: Request, wants_many: bool) -> list[Hit]:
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


def enough(tx: Transaction, columns: Columns, rows: Rows, sayings: Array, request: Request) -> Mask:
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


def _may_rise(tx: Transaction, columns: Columns, rows: Rows, request: Request) -> Mask:
    """Below the last message that can fit, only a record's own standing could win it a place."""
    seqs = columns.seq[rows]
    favoured = indexing.with_standing(tx, seqs.tolist(), request.session) if len(rows) else []
    return is_among(seqs, favoured)
