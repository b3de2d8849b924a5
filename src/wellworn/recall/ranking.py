"""One ranking of the records of a scope and of those that it shares."""

from dataclasses import dataclass

import numpy as np

from wellworn.core.scope import Scope
from wellworn.index.arrays import Mask, Rows, Scores
from wellworn.index.directions import Directions
from wellworn.index.scope_index import ScopeIndex
from wellworn.recall import candidates, distant
from wellworn.recall.baseline import Baseline
from wellworn.recall.finder import Finder
from wellworn.recall.hits import Hit, best_first
from wellworn.recall.links import Findings
from wellworn.recall.matching import Match, Source, match
from wellworn.recall.query import Query, without_speakers
from wellworn.recall.request import Request
from wellworn.recall.scoring import weights_in
from wellworn.store import records, scopes
from wellworn.store.transaction import Transaction

_BLIND_BASELINE = 0.98  # An embedder that finds unrelated texts this alike tells us nothing.
_FOLLOWER_SHARE = 0.6  # Once something clears the floor, others need only this much of it.


@dataclass(frozen=True)
class Meaning:
    """The query's vector, and the cosine that its embedder gives to unrelated texts."""

    vector: Scores
    baseline: float

    def similarity(self, directions: Directions) -> Scores:
        """A row that has no vector gets 0."""
        above = directions.cosines(self.vector) - np.float32(self.baseline) * (directions.scale > 0)
        return np.asarray(above / (1 - self.baseline), dtype=np.float32)


def meaning_of(scope: Scope, query: str) -> Meaning | None:
    vectors = scope.embed([without_speakers(scope, query)])
    if vectors is None:
        return None
    baseline = scope.engine.part(Baseline).cosine(scope.engine.space)
    return Meaning(vectors[0], baseline) if baseline < _BLIND_BASELINE else None


def rank(scope: Scope, request: Request, meaning: Meaning | None) -> list[Hit]:
    """Everything relevant that a context might hold, best first."""
    with scope.read() as tx:
        found = shortlists(scope, tx, request, meaning)
        hits = [
            hit for finder, rows in found for hit in Findings(finder, finder.among(rows)).linked()
        ]
    return best_first(hits)


def shortlists(
    scope: Scope, tx: Transaction, request: Request, meaning: Meaning | None
) -> list[tuple[Finder, Rows]]:
    """The candidates of each scope that has any; none at all if nothing clears the floor."""
    reads = [
        tx,
        *(scopes.begin_read(tx.connection, s.name, scopes.digest(s.name)) for s in scope.shared),
    ]
    query = Query.read(request.query, request.now)
    sources = [
        _source(read, scope.engine.indexes.get(read), request, query, meaning) for read in reads
    ]
    finders = [
        Finder(
            read,
            found,
            _allowed(read, found, request),
            query,
            request,
            weights_in(request.settings),
        )
        for read, found in zip(reads, match(sources, query.terms), strict=True)
    ]
    strengths = [candidates.relevance(f.match, query, meaning is not None) for f in finders]
    floor = request.settings.relevance_floor
    pairs = list(zip(finders, strengths, strict=True))
    if floor and not any(
        (finder.allowed & (strength >= floor)).any() for finder, strength in pairs
    ):
        return []
    listed = [
        (finder, _rows(finder, strength, floor * _FOLLOWER_SHARE)) for finder, strength in pairs
    ]
    return [(finder, rows) for finder, rows in listed if len(rows)]


def _source(
    tx: Transaction, index: ScopeIndex, request: Request, query: Query, meaning: Meaning | None
) -> Source:
    held = index.held_at(request.as_of)
    if meaning is None or not len(index):
        return Source(index, held, np.zeros(len(index), np.float32))
    if index.has_vectors:
        return Source(index, held, meaning.similarity(index.directions))
    likely = distant.likely_rows(
        tx, index, request.allowed_rows(index), meaning.vector, query.terms
    )
    rows = np.concatenate([likely, distant.sample_rows(index)])
    found = meaning.similarity(distant.directions_of(tx, index, rows, len(meaning.vector)))
    similarity = np.zeros(len(index), np.float32)
    similarity[rows] = found
    return Source(index, held, similarity, sample=found[len(likely) :])


def _allowed(tx: Transaction, found: Match, request: Request) -> Mask:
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
    around = candidates.with_neighbours(finder.match, rows, finder.allowed)
    return candidates.matching(finder.tx, finder.match, around, finder.request)
