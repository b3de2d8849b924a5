"""The cues that are read from each candidate and its surroundings. `scoring` weighs and sums them.

A cue's name starts with the group under which `why` reports it. A cue that does not apply to a
query is left out.
"""

from collections.abc import Iterator
from functools import cached_property
from typing import TypeAlias

import numpy as np

from wellworn.index.arrays import Array, Mask, Rows, first_equal
from wellworn.index.passages import Trait
from wellworn.index.threads import NONE
from wellworn.recall import periods
from wellworn.recall.matching import Match
from wellworn.recall.query import Query
from wellworn.records import KINDS
from wellworn.text.terms import hash_term, stop_words, terms

Cues: TypeAlias = Iterator[tuple[str, Array]]

_MESSAGE = KINDS.index("message")
_DAY_SECONDS = 86_400
_LONG_QUERY_TERMS = 16
_SHORT_PASSAGE_TERMS = 5
_PRIOR_ROWS = 8  # The mean of a few vectors is no common theme, so it is shrunk towards zero.
# For each sort of statement: its words, and the traits that rule a passage out.
_TELLING = {
    name: ([hash_term(term) for term in terms(words) + stop_words(words)], barred)
    for name, words, barred in (
        ("instruction", "always whenever", Trait.BY_ASSISTANT | Trait.ASKS),
        ("preference", "prefer preference", Trait.BY_ASSISTANT),
        ("denial", "never", Trait.BY_ASSISTANT),
    )
}


class Pool:
    """The rows that are scored together, and the tables that several cues read."""

    def __init__(self, match: Match, query: Query, rows: Rows) -> None:
        self.match, self.query, self.rows = match, query, rows
        self.columns, self.threads = match.index.columns, match.index.threads
        self.meaning, self.bm25 = match.meaning[rows], match.terms[rows]
        self.traits = self.columns.traits[rows]
        self.before, self.after = self.threads.previous[rows], self.threads.next[rows]
        self.two_before = np.where(self.before == NONE, NONE, self.threads.previous[self.before])
        self.two_after = np.where(self.after == NONE, NONE, self.threads.next[self.after])
        self.alone = (self.before == NONE) & (self.after == NONE)
        self.is_message = self.columns.kind[rows] == _MESSAGE
        # For each row, the position of the first one of its session.
        self.session = first_equal(self.threads.first[rows])
        # For each row of the index and for `NONE`, its position in `rows`, or `NONE`.
        self.position = np.full(len(match.index) + 1, NONE, np.int32)
        self.position[rows] = np.arange(len(rows))

    def has(self, trait: Trait) -> Mask:
        has: Mask = self.traits & int(trait) != 0
        return has

    @cached_property
    def held(self) -> Mask:
        """For each row, whether it holds each of the query's terms."""
        found = self.match.occurrences
        held = np.zeros((len(self.rows) + 1, len(self.match.shares)), bool)
        held[self.position[found.row], found.term] = True  # Other rows land in the spare last one.
        return held[:-1]

    @cached_property
    def named(self) -> Mask:
        """Whether the query names each row's speaker."""
        sought = np.array(self.query.terms, np.uint32)[:, None]
        first, last = self.columns.first_name[self.rows], self.columns.last_name[self.rows]
        return np.asarray(((first == sought) | (last == sought)).any(axis=0))

    @cached_property
    def vectors(self) -> "Vectors | None":
        index = self.match.index
        return Vectors(index.directions.units(self.rows)) if index.has_vectors else None


class Vectors:
    """The candidates' vectors without what they all share, so that cosines show what else does."""

    def __init__(self, units: Array) -> None:
        mean = units.sum(axis=0) / np.float32(len(units) + _PRIOR_ROWS)
        self.commonness = units @ mean
        units -= mean
        self.centred = _normalised(units)


def measure(pool: Pool) -> dict[str, Array]:
    groups = (_own_match, _neighbours, _session, _speaker, _dates, _wording)
    return {name: values for group in groups for name, values in group(pool)}


def telling_rows(match: Match, query: Query) -> dict[str, Rows]:
    """The rows in which a user has a word that marks the sort of statement that the query needs.

    They are found in the postings, so that stored passages need no trait for them.
    """
    wanted = {
        "instruction": query.asks_help or not (query.looks_back or query.asks_many),
        "preference": query.asks_help,
        "denial": query.asks_whether,
    }
    traits, found = match.index.columns.traits, {}
    for name, (words, barred) in _TELLING.items():
        if wanted[name]:
            rows = match.index.postings.find(words).row
            found[name] = rows[traits[rows] & int(barred) == 0]
    return found


def _own_match(pool: Pool) -> Cues:
    query, shares = pool.query, pool.match.shares
    yield "meaning", pool.meaning
    yield "terms", pool.bm25
    yield "terms.coverage", pool.match.coverage[pool.rows]
    # One vector blurs a long query, while its many terms single a passage out.
    yield "terms.by_query_length", pool.bm25 * min(len(shares) / _LONG_QUERY_TERMS, 1)
    # A note or a fact has no neighbours to speak for it, so its own match counts for more.
    yield "meaning.alone", pool.meaning * pool.alone
    yield "terms.alone", pool.bm25 * pool.alone
    if query.asks_help:
        yield "meaning.when_asked_for_help", pool.meaning
    if vectors := pool.vectors:
        # Small talk is near to everything, and so to every query.
        yield "meaning.common", vectors.commonness
        # A term's sense is the mean of the rows that hold it: "Paris" then stands in for "city".
        senses = _normalised(pool.held.T.astype(np.float32) @ vectors.centred)
        yield "terms.implied", ((vectors.centred @ senses.T).clip(min=0) * ~pool.held) @ shares


def _neighbours(pool: Pool) -> Cues:
    meaning, bm25 = pool.match.meaning, pool.match.terms
    yield "neighbours.none", pool.alone
    yield "neighbours.after_meaning", meaning[pool.after]
    yield "neighbours.two_before_meaning", meaning[pool.two_before]
    question = np.where(pool.columns.traits[pool.before] & int(Trait.ASKS), pool.before, NONE)
    yield "neighbours.question_meaning", meaning[question]
    yield "neighbours.question_terms", bm25[question]
    yield "neighbours.question_to_named_speaker", bm25[question] * pool.named

    held = np.concatenate([pool.held, np.zeros_like(pool.held[:1])])
    together = pool.held.copy()
    for near in pool.before, pool.after, pool.two_before, pool.two_after:
        together |= held.take(pool.position[near], axis=0)
    yield "neighbours.coverage", (together @ pool.match.shares).clip(max=1)


def _session(pool: Pool) -> Cues:
    session, size = pool.session, len(pool.rows)
    yield "session.opening", (pool.before == NONE) & (pool.after != NONE)
    for name, scores in ("meaning", pool.meaning), ("terms", pool.bm25):
        best = np.zeros(size, np.float32)
        np.maximum.at(best, session, scores)
        yield f"session.best_{name}", best[session]
        if name == "terms" and pool.query.asks_many:
            yield "session.best_terms_when_asked_for_many", best[session] * ~pool.alone

    # The turn that brings a subject up tells the news. Later ones tend only to react to it.
    holder, term = np.nonzero(pool.held)
    is_first = first_equal(session[holder] * pool.held.shape[1] + term) == np.arange(len(term))
    holder, shares = holder[is_first], pool.match.shares[term[is_first]]
    yield "session.first_mention", np.bincount(holder, shares, size).clip(max=1)
    yield "session.coverage", np.bincount(session[holder], shares, size).clip(max=1)[session]


def _speaker(pool: Pool) -> Cues:
    query, by_assistant = pool.query, pool.has(Trait.BY_ASSISTANT)
    yield "speaker.named", pool.named
    if query.about_assistant:
        yield "speaker.assistant_when_asked_about_it", by_assistant
    elif query.asks_summary:
        yield "speaker.assistant_when_asked_for_summary", by_assistant
    else:
        yield "speaker.assistant", by_assistant
        if query.about_user:
            # It repeats the user's subject at length, so its likeness to the query says less.
            yield "speaker.assistant_meaning_when_asked_about_user", by_assistant * pool.meaning


def _dates(pool: Pool) -> Cues:
    query, columns, rows = pool.query, pool.columns, pool.rows
    dated = columns.first_day[rows] != 0
    yield "dates.mentioned", dated
    if query.asks_when:
        yield "dates.mentioned_when_asked", dated
    if query.days:
        said = periods.said_near(query, columns, rows)
        yield "dates.said_in_period", said == 1
        yield "dates.said_near_period", said
        yield "dates.speaks_of_period", periods.speaks_of(query, columns, rows)
        yield "dates.period_alone", periods.named_alone(query, columns, rows)
    days = np.abs(query.now.timestamp() - columns.at[rows]) / _DAY_SECONDS
    yield "recency", 1 / (1 + np.log1p(days))


def _wording(pool: Pool) -> Cues:
    query, columns, rows = pool.query, pool.columns, pool.rows
    yield "wording.short", (columns.length[rows] < _SHORT_PASSAGE_TERMS) & ~pool.alone
    yield "wording.later_passage", (columns.start[rows] > 0) & pool.is_message
    yield "wording.question", pool.has(Trait.ASKS)
    if not query.asks_summary:
        yield "wording.first_person", pool.has(Trait.FIRST_PERSON)
    if query.asks_amount:
        yield "wording.number_when_asked", pool.has(Trait.NUMBER)
    if query.asks_name:
        yield "wording.name_when_asked", pool.has(Trait.NAME)
    for name, holders in telling_rows(pool.match, query).items():
        is_holder = np.zeros(len(rows) + 1, bool)
        is_holder[pool.position[holders]] = True
        yield f"wording.{name}", is_holder[:-1]


def _normalised(vectors: Array) -> Array:
    vectors /= np.sqrt(np.einsum("ij,ij->i", vectors, vectors)).clip(min=0.01)[:, None]
    return vectors
