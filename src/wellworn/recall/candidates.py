"""Picks the few rows of an index that are worth scoring by every cue."""

import numpy as np

from wellworn.index.arrays import Mask, Rows, Scores, is_among, largest
from wellworn.index.passages import Trait, hash_label
from wellworn.recall import cues, matching
from wellworn.recall.matching import Match
from wellworn.recall.query import Query
from wellworn.recall.request import Request
from wellworn.store import indexing
from wellworn.store.transaction import Transaction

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
    tx: Transaction, match: Match, strength: Scores, relevant: Mask, request: Request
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


def wanted_records(request: Request) -> int | None:
    """How many records the context could hold at most; `None` if it has no bound."""
    by_budget = None if request.budget is None else request.budget // _TOKENS_PER_RECORD
    return min((count for count in (request.limit, by_budget) if count is not None), default=None)


def _strongest(
    tx: Transaction, match: Match, strength: Scores, rows: Rows, request: Request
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


def passing_filter(tx: Transaction, match: Match, rows: Rows, request: Request) -> Rows:
    """The rows whose records pass the `where` filter."""
    if not request.where.conditions:
        return rows
    seqs = match.index.columns.seq[rows]
    metadata = indexing.metadata(tx, set(seqs.tolist()))
    return rows[is_among(seqs, [seq for seq, d in metadata.items() if request.where.matches(d)])]


def _narrowed_by_index(tx: Transaction, match: Match, rows: Rows, request: Request) -> Rows:
    for condition in request.where.conditions:
        if (marks := condition.marks) is not None:
            holders = match.index.metadata.holders(tx, marks)
            rows = rows[np.isin(match.index.columns.seq[rows], holders)]
    return rows
