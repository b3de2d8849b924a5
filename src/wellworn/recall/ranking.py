"""One ranking of the records of a scope and of those that it shares."""

import numpy as np

from wellworn.engine.scope import Scope
from wellworn.index.columns import Mask, Rows, Scores
from wellworn.index.passages import hash_label
from wellworn.index.scope_index import ScopeIndex
from wellworn.recall import candidates, matching, relevance
from wellworn.recall.candidates import Finder
from wellworn.recall.links import Findings
from wellworn.recall.matching import Match, Query, Source, match
from wellworn.recall.relevance import Meaning
from wellworn.recall.request import Hit, Search, best_first
from wellworn.recall.scoring import weights_in
from wellworn.store import records, scopes
from wellworn.store.transaction import Transaction

_WEAKEST = 0.12  # A passage that matches less well is a candidate only as another's neighbour.


def rank(scope: Scope, request: Search, meaning: Meaning | None) -> list[Hit]:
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
        if not any(relevance.of_margin(own.max()) >= floor for own in margins):
            return []
        hits = []
        for (finder, rows), own in zip(found, margins, strict=True):
            best = finder.among(rows)
            relevance.note_margins(best, finder.match.index, rows, own)
            linked = Findings(finder, best).linked()
            hits += candidates.without_acknowledgements(linked, finder.match.index, rows)
    return candidates.relevant(best_first(hits), request, found[0][0].query.asks_many)


def shortlists(
    scope: Scope, tx: Transaction, request: Search, meaning: Meaning | None
) -> list[tuple[Finder, Rows]]:
    """The candidates of each scope that has any."""
    reads = [
        tx,
        *(scopes.begin_read(tx.connection, s.name, scopes.digest(s.name)) for s in scope.shared),
    ]
    query = Query.read(request.query, request.now)
    sources = [
        _source(read, scope.engine.indexes.get(read), request, query, meaning) for read in reads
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
    strengths = [candidates.strengths(f.match, query, meaning is not None) for f in finders]
    weakest = min(request.settings.relevance_floor, _WEAKEST)
    listed = [
        (finder, _rows(finder, strength, weakest))
        for finder, strength in zip(finders, strengths, strict=True)
    ]
    return [(finder, rows) for finder, rows in listed if len(rows)]


def _source(
    tx: Transaction, index: ScopeIndex, request: Search, query: Query, meaning: Meaning | None
) -> Source:
    held = index.held_at(request.as_of)
    if meaning is None or not len(index):
        return Source(index, held, np.zeros(len(index), np.float32))
    if index.has_vectors:
        return Source(index, held, meaning.similarity(index.directions))
    likely = matching.likely_rows(
        tx, index, request.allowed_rows(index), meaning.vector, query.terms
    )
    rows = np.concatenate([likely, matching.sample_rows(index)])
    found = meaning.similarity(matching.directions_of(tx, index, rows, len(meaning.vector)))
    similarity = np.zeros(len(index), np.float32)
    similarity[rows] = found
    return Source(index, held, similarity, sample=found[len(likely) :])


def _allowed(tx: Transaction, found: Match, request: Search) -> Mask:
    allowed = request.allowed_rows(found.index)
    if request.exclude:
        columns = found.index.columns
        excluded = np.isin(columns.seq, list(records.seqs(tx, request.exclude).values()))
        allowed &= ~np.isin(columns.wording, columns.wording[excluded])
    return allowed


def _rows(finder: Finder, strength: Scores, floor: float) -> Rows:
    relevant = finder.allowed & (strength >= floor) if floor else finder.allowed
    promise = candidates.promise(finder.match, finder.query, strength)
    rows = candidates.shortlist(finder.tx, finder.match, promise, relevant, finder.request)
    # An answer often shares no word with its question, so the neighbours come too.
    around = finder.match.index.threads.around(rows, finder.allowed)
    return candidates.passing_filter(finder.tx, finder.match, around, finder.request)
