"""One ranking of the records of a scope and of those that it shares, cut where relevance ends."""

import math
from collections import Counter

import numpy as np

from wellworn.engine.scope import Scope
from wellworn.index.columns import (
    NONE,
    Mask,
    Rows,
    Scores,
    is_among,
)
from wellworn.index.passages import Trait, hash_label
from wellworn.index.scope_index import ScopeIndex
from wellworn.recall import candidates, matching, relevance
from wellworn.recall.candidates import Finder
from wellworn.recall.links import LinkedHits
from wellworn.recall.matching import Match, Query, SearchedScope, match
from wellworn.recall.relevance import QueryEmbedding
from wellworn.recall.request import Hit, Search, best_first
from wellworn.recall.scoring import weights_in
from wellworn.records import Kind, StoredMessage
from wellworn.store import records, scopes
from wellworn.store.transaction import Transaction
from wellworn.text.filler import is_answer, is_filler
from wellworn.text.spans import without_envelope
from wellworn.text.terms import words

_WEAKEST = 0.12  # A passage that matches less well is a candidate only as another's neighbour.

# Scores are log-odds: a hit that is 3.7 below the best is about 40 times less likely to be wanted.
_GAP, _GAP_FOR_MANY = 3.7, 4.6
_RELEVANCE_DECAY = 4.0
_LEADING = 3  # This many of each kind are shown whatever their gap, if they beat chance.
_WEAKEST_SUPPORT = -0.06
_FILLER_TERMS = 12


def rank(scope: Scope, request: Search, meaning: QueryEmbedding | None) -> list[Hit]:
    """Everything relevant that a context might hold, best first."""
    floor = request.settings.relevance_floor
    with scope.read() as tx:
        found = shortlists(scope, tx, request, meaning)
        # Only what the request allows can match by chance.
        size = sum(
            len(rows) if request.where.conditions else int(np.count_nonzero(finder.allowed))
            for finder, rows in found
        )
        margins = [
            relevance.margins(finder.match, rows, request.query, finder.query, meaning, size)
            for finder, rows in found
        ]
        if not any(relevance.from_margin(own.max()) >= floor for own in margins):
            return []
        hits = []
        for (finder, rows), own in zip(found, margins, strict=True):
            best = finder.among(rows)
            relevance.note_margins(best, finder.match.index, rows, own)
            linked = LinkedHits(finder, best).linked()
            hits += _without_acknowledgements(linked, finder.match.index, rows)
    return _worth_showing(best_first(hits), request, found[0][0].query.asks_many)


def shortlists(
    scope: Scope, tx: Transaction, request: Search, meaning: QueryEmbedding | None
) -> list[tuple[Finder, Rows]]:
    """The candidates of each scope that has any."""
    reads = [
        tx,
        *(scopes.begin_read(tx.connection, s.name, scopes.digest(s.name)) for s in scope.shared),
    ]
    query = Query.read(request.query, request.now)
    sources = [
        _searched_scope(read, scope.engine.indexes.get(read), request, query, meaning)
        for read in reads
    ]
    if query.asks_recap:
        index = sources[0].index
        talk = request.allowed_rows(index) & index.has_kind(["message"])
        if request.session:  # The conversation under way is in the prompt already.
            others = talk & (index.columns.session != hash_label(request.session))
            talk = others if others.any() else talk
        query = matching.on_last_day(query, index.columns, talk)
    finders = [
        Finder(
            read,
            found,
            _allowed(read, found, request),
            query,
            meaning,
            request,
            weights_in(request.settings),
        )
        for read, found in zip(reads, match(sources, query.terms), strict=True)
    ]
    strengths = [candidates.first_pass_scores(f.match, query, meaning is not None) for f in finders]
    weakest = min(request.settings.relevance_floor, _WEAKEST)
    listed = [
        (finder, _candidate_rows(finder, strength, weakest))
        for finder, strength in zip(finders, strengths, strict=True)
    ]
    return [(finder, rows) for finder, rows in listed if len(rows)]


def _searched_scope(
    tx: Transaction,
    index: ScopeIndex,
    request: Search,
    query: Query,
    meaning: QueryEmbedding | None,
) -> SearchedScope:
    """A scope's index with each row's similarity to the query, exact or through pgvector."""
    held = index.held_at(request.as_of)
    if meaning is None or not len(index):
        return SearchedScope(index, held, np.zeros(len(index), np.float32))
    if index.has_vectors:
        return SearchedScope(index, held, meaning.similarity(index.embeddings))
    likely = matching.likely_rows(
        tx, index, request.allowed_rows(index), meaning.vector, query.terms
    )
    rows = np.concatenate([likely, matching.sample_rows(index)])
    found = meaning.similarity(matching.read_embeddings(tx, index, rows, len(meaning.vector)))
    similarity = np.zeros(len(index), np.float32)
    similarity[rows] = found
    return SearchedScope(index, held, similarity, sample=found[len(likely) :])


def _allowed(tx: Transaction, found: Match, request: Search) -> Mask:
    """The rows that the request allows, less the excluded records and their duplicates."""
    allowed = request.allowed_rows(found.index)
    if request.exclude:
        columns = found.index.columns
        excluded = np.isin(columns.seq, list(records.seqs(tx, request.exclude).values()))
        allowed &= ~np.isin(columns.wording, columns.wording[excluded])
    return allowed


def _candidate_rows(finder: Finder, strength: Scores, floor: float) -> Rows:
    relevant = finder.allowed & (strength >= floor) if floor else finder.allowed
    scores = candidates.shortlist_scores(finder.match, finder.query, strength)
    rows = candidates.shortlist(finder.tx, finder.match, scores, relevant, finder.request)
    # An answer often shares no word with its question, so the neighbours come too.
    around = finder.match.index.threads.around(rows, finder.allowed)
    return candidates.passing_filter(finder.tx, finder.match, around, finder.request)


# Which of the ranked hits are worth showing


def _worth_showing(hits: list[Hit], request: Search, wants_many: bool) -> list[Hit]:
    """Of hits that are best first, those to show, each with its relevance.

    A caller who gives a limit, or no floor, is searching and also gets the weaker matches.
    """
    floor = request.settings.relevance_floor
    # A stored copy of the chat under way matches best, and must not outshine what it asks for.
    rivals = [hit for hit in hits if hit.record.text not in request.recent] or hits
    margin = max((hit.margin for hit in rivals), default=-math.inf)
    if not hits or relevance.from_margin(margin) < floor:
        return []
    _set_relevance(hits, margin, rivals[0].score)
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


def _set_relevance(hits: list[Hit], margin: float, top_score: float) -> None:
    """The likeliest hit gets the relevance of the best margin, and the others a part of that."""
    weights = [
        relevance.from_margin(min(max(hit.support, -1.0), margin))
        * math.exp(min(hit.score - top_score, 0.0) / _RELEVANCE_DECAY)
        for hit in hits
    ]
    scale = relevance.from_margin(margin) / (max(weights) or 1.0)
    rated = set(hits)
    for hit, weight in zip(hits, weights, strict=True):
        hit.relevance = weight * scale
        if hit.needs:
            for needed in hit.with_needs():
                if needed not in rated:
                    needed.relevance = hit.relevance


def _without_acknowledgements(hits: list[Hit], index: ScopeIndex, rows: Rows) -> list[Hit]:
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
