"""The cues that are read from each candidate and its surroundings. `scoring` weighs and sums them.

A cue's name starts with the group under which `why` reports it. A cue that does not apply to a
query is left out.
"""

from collections.abc import Iterator
from functools import cached_property
from typing import TypeAlias

import numpy as np

from wellworn.index.columns import NONE, Array, Mask, Rows, first_equal, largest
from wellworn.index.passages import Trait
from wellworn.recall import matching
from wellworn.recall.matching import Match, Query
from wellworn.records import KINDS
from wellworn.text.terms import hash_term, stop_words, terms

Cues: TypeAlias = Iterator[tuple[str, Array]]

ROLE = int(Trait.BY_USER | Trait.BY_ASSISTANT)
_MESSAGE = KINDS.index("message")
_DAY_SECONDS = 86_400
_LONG_QUERY_TERMS = 16
_SHORT_PASSAGE_TERMS, _LONG_PASSAGE_TERMS = 5, 25
_ONE_LINE_TERMS = 10
_PRIOR_ROWS = 8  # The mean of a few vectors is no common theme, so it is shrunk towards zero.
_LEADERS, _LEADERS_OF_MANY = 16, 48
_TEMPERATURE = 1.5  # A leader that is this far behind the best has 1/e of its vote.
_STRETCHES = 8  # Variety divides the time that the leaders span into this many.
_DISTINCT, _SAME = 0.35, 0.55  # Between these cosines, two passages come to say the same.
_CLOSER_WHEN_LONG = 0.4
_MOST_REPEATS = 4  # More cost nothing further, so that like items sink but stay in a context.
_AS_ALIKE_AS_ITEMS = 0.3
_NEARLY_THE_QUERY = 0.9
_ON_SUBJECT = 0.25
_PREFERENCE_TERMS = [hash_term(term) for term in terms("prefer preference")]
_DENIAL_TERMS = [hash_term(term) for term in terms("never") + stop_words("never")]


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
        # Notes that one voice files in a row share a session, but do not answer each other.
        self.in_monologue = self._same_voice(self.before) & self._same_voice(self.after)
        self.in_monologue &= self.columns.start[rows] == 0
        self.is_one_line = self.in_monologue & (self.columns.length[rows] <= _ONE_LINE_TERMS)
        self.is_message = self.columns.kind[rows] == _MESSAGE
        # For each row, the position of the first one of its session.
        self.session = first_equal(self.threads.first[rows])
        # For each row of the index and for `NONE`, its position in `rows`, or `NONE`.
        self.position = np.full(len(match.index) + 1, NONE, np.int32)
        self.position[rows] = np.arange(len(rows))

    def has(self, trait: Trait) -> Mask:
        has: Mask = self.traits & int(trait) != 0
        return has

    def among(self, rows: Rows) -> Mask:
        """Whether each row of the pool is one of these rows of the index."""
        among = np.zeros(len(self.rows) + 1, bool)
        among[self.position[rows]] = True  # The others land in the spare last place.
        return among[:-1]

    def _same_voice(self, near: Rows) -> Mask:
        """Whether each row has no such neighbour, or one with its own speaker and role."""
        names = self.columns.first_name
        same_role = (self.traits ^ self.columns.traits[near]) & ROLE == 0
        same: Mask = (near == NONE) | (same_role & (names[near] == names[self.rows]))
        return same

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
    def vectors(self) -> "_CentredVectors | None":
        index = self.match.index
        return _CentredVectors(index.embeddings.units(self.rows)) if index.has_vectors else None


class _CentredVectors:
    """The candidates' vectors less their mean, so that cosines show what sets them apart."""

    def __init__(self, units: Array) -> None:
        mean = np.full(len(units), 1 / (len(units) + _PRIOR_ROWS), np.float32) @ units
        self.commonness = units @ mean
        units -= mean
        self.centred = _normalised(units)


def measure(pool: Pool) -> dict[str, Array]:
    """Each cue's value for each row of the pool."""
    groups = (_own_match, _neighbours, _session, _speaker, _dates, _wording)
    return {name: values for group in groups for name, values in group(pool)}


def telling_rows(match: Match, query: Query) -> dict[str, Rows]:
    """The rows in which a user makes a sort of statement that this sort of query needs."""
    traits, postings, found = match.index.columns.traits, match.index.postings, {}
    if query.asks_help or not (query.looks_back or query.asks_many):
        found["instruction"] = np.flatnonzero(traits & int(Trait.INSTRUCTS) != 0)
    if query.asks_help:
        found["preference"] = postings.find(_PREFERENCE_TERMS).row
    if query.asks_whether:
        found["denial"] = postings.find(_DENIAL_TERMS).row
    return {name: rows[traits[rows] & int(Trait.BY_ASSISTANT) == 0] for name, rows in found.items()}


def _own_match(pool: Pool) -> Cues:
    query, shares = pool.query, pool.match.shares
    yield "meaning", pool.meaning
    yield "terms", pool.bm25
    yield "terms.coverage", pool.match.coverage[pool.rows]
    if not pool.meaning.any():
        yield "terms.without_embedder", pool.bm25
    # One vector blurs a long query, while its many terms single a passage out.
    yield "terms.by_query_length", pool.bm25 * min(len(shares) / _LONG_QUERY_TERMS, 1)
    # A note or a fact has no neighbours to speak for it, so its own match counts for more.
    yield "meaning.alone", pool.meaning * pool.alone
    yield "terms.alone", pool.bm25 * pool.alone
    # One line has so few words that a question often shares none, or one by accident.
    yield "meaning.one_line", pool.match.similarity[pool.rows] * pool.is_one_line
    yield "wording.one_line", pool.is_one_line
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
    together[pool.is_one_line] = pool.held[pool.is_one_line]
    yield "neighbours.coverage", (together @ pool.match.shares).clip(max=1)


def _session(pool: Pool) -> Cues:
    session, size = pool.session, len(pool.rows)
    yield "session.opening", (pool.before == NONE) & (pool.after != NONE)
    for name, scores in ("meaning", pool.meaning), ("terms", pool.bm25):
        best = np.zeros(size, np.float32)
        np.maximum.at(best, session, scores)
        yield f"session.best_{name}", best[session]

    # The turn that brings a subject up tells the news. Later ones tend only to react to it.
    holder, term = np.nonzero(pool.held)
    is_first = first_equal(session[holder] * pool.held.shape[1] + term) == np.arange(len(term))
    holder, shares = holder[is_first], pool.match.shares[term[is_first]]
    yield "session.first_mention", np.bincount(holder, shares, size).clip(max=1)
    coverage = np.bincount(session[holder], shares, size).clip(max=1)[session]
    yield "session.coverage", coverage
    if pool.query.asks_many:
        yield "session.coverage_when_asked_for_many", coverage * ~pool.alone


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
        said = matching.said_near(query, columns, rows)
        yield "dates.said_in_period", said == 1
        yield "dates.said_near_period", said
        yield "dates.speaks_of_period", matching.speaks_of(query, columns, rows)
        yield "dates.period_alone", matching.named_alone(query, columns, rows)
    days = np.abs(query.now.timestamp() - columns.at[rows]) / _DAY_SECONDS
    yield "recency", 1 / (1 + np.log1p(days))


def _wording(pool: Pool) -> Cues:
    query, columns, rows = pool.query, pool.columns, pool.rows
    yield "wording.short", (columns.length[rows] < _SHORT_PASSAGE_TERMS) & ~pool.in_monologue
    yield "wording.later_passage", (columns.start[rows] > 0) & pool.is_message
    yield "wording.question", pool.has(Trait.ASKS)
    if not query.asks_summary:
        yield "wording.first_person", pool.has(Trait.FIRST_PERSON) & ~pool.is_one_line
    if query.asks_amount:
        yield "wording.number_when_asked", pool.has(Trait.NUMBER)
    if query.asks_name:
        yield "wording.name_when_asked", pool.has(Trait.NAME)
    for name, holders in telling_rows(pool.match, query).items():
        # It counts only as far as it is on the query's subject.
        bearing = np.maximum(pool.match.similarity[rows], pool.match.coverage[rows]) / _ON_SUBJECT
        yield f"wording.{name}", pool.among(holders) * bearing.clip(0, 1) ** 2


def compare(pool: Pool, scores: Array) -> Cues:
    """The cues that compare each candidate with the leaders: the best rows by these scores.

    In each table here, a row is a candidate and a column is a leader.
    """
    query, columns, rows = pool.query, pool.columns, pool.rows
    top = largest(scores, _LEADERS_OF_MANY if query.asks_many else _LEADERS)
    votes = np.exp((scores[top] - scores[top[0]]) / _TEMPERATURE).astype(np.float32)
    votes /= votes.sum()

    seq = columns.seq[rows]
    distance = seq[:, None] - seq[top]
    same_session = pool.session[:, None] == pool.session[top]
    just_after = (same_session & (distance > 0) & (distance <= 2)) @ votes
    yield "leaders.just_after", just_after * ~pool.in_monologue
    yield "leaders.same_session", (same_session & (distance != 0)) @ votes
    if query.asks_many:
        kind, at = columns.kind[rows], columns.at[rows]
        ahead = (distance != 0) & (scores[top] > scores[:, None]) & (kind[:, None] == kind[top])
        stretch = max(np.ptp(at[top]) // _STRETCHES, _DAY_SECONDS)
        same_time = np.abs(at[:, None] - at[top]) < stretch // 2
        yield "variety.same_time", np.log1p((ahead & same_time).sum(axis=1))
    if pool.vectors is None:
        return

    vectors, before = pool.vectors.centred, pool.position[pool.before]
    yield "variety.echo", np.vecdot(vectors, vectors.take(before, axis=0)) * (before != NONE)
    if query.asks_many:
        repeats = _repeats(pool, top)
        if not query.counts_times:
            beaten = repeats * ahead
            count = beaten.sum(axis=1).clip(max=_MOST_REPEATS)
            yield "variety.repeat", beaten.max(axis=1) * np.log1p(count)
        # Pseudo-relevance feedback: the items that lead a list are like those still missing.
        alike = (vectors @ vectors[top].T).clip(max=_AS_ALIKE_AS_ITEMS)
        yield "leaders.similar", (alike * (1 - repeats) * ~same_session) @ votes


def _repeats(pool: Pool, top: Rows) -> Array:
    """From 0 to 1, how far each row says the same as each leader, apart from the query's subject.

    It goes by their cosine once the query's direction is taken out of both.
    """
    units = pool.match.index.embeddings.units(pool.rows)
    along = pool.match.similarity[pool.rows].clip(0, _NEARLY_THE_QUERY)
    rest = np.sqrt(1 - along**2)
    cosines = (units @ units[top].T - np.outer(along, along[top])) / np.outer(rest, rest[top])
    # Long passages on one subject have close vectors even when each has news of its own.
    length = np.minimum(pool.columns.length[pool.rows] / np.float32(_LONG_PASSAGE_TERMS), 1)
    cosines -= _CLOSER_WHEN_LONG * length[:, None]
    repeats: Array = ((cosines - _DISTINCT) / (_SAME - _DISTINCT)).clip(0, 1)
    return repeats


def _normalised(vectors: Array) -> Array:
    vectors *= 1 / np.maximum(np.sqrt(np.vecdot(vectors, vectors)), 0.01)[:, None]
    return vectors


# The weight of each cue. `python -m benchmarks.recall.fit` prints this table.

WEIGHTS = {
    "meaning": 0.33,
    "meaning.alone": 0.17,
    "meaning.common": -1.62,
    "meaning.one_line": 3.63,
    "meaning.when_asked_for_help": 0.3,
    "terms": 0.51,
    "terms.alone": -0.7,
    "terms.by_query_length": 2.48,
    "terms.coverage": 0.83,
    "terms.implied": 2.57,
    "terms.without_embedder": 1.2,
    "neighbours.after_meaning": 0.07,
    "neighbours.coverage": 1.11,
    "neighbours.none": 2.1,
    "neighbours.question_meaning": 0.12,
    "neighbours.question_terms": 0.28,
    "neighbours.question_to_named_speaker": 0.88,
    "neighbours.two_before_meaning": 0.04,
    "session.best_meaning": 0.25,
    "session.best_terms": 0.18,
    "session.coverage": 0.93,
    "session.coverage_when_asked_for_many": -1.04,
    "session.first_mention": 0.59,
    "session.opening": 0.62,
    "speaker.assistant": -1.9,
    "speaker.assistant_meaning_when_asked_about_user": -0.4,
    "speaker.assistant_when_asked_about_it": 0.71,
    "speaker.assistant_when_asked_for_summary": 0.39,
    "speaker.named": 1.67,
    "dates.mentioned": 0.06,
    "dates.mentioned_when_asked": 0.84,
    "dates.period_alone": 10.0,
    "dates.said_in_period": 1.06,
    "dates.said_near_period": 1.62,
    "dates.speaks_of_period": 1.32,
    "recency": 0.1,
    "recency.restated": 1.0,
    "wording.denial": 0.96,
    "wording.first_person": 0.53,
    "wording.instruction": 2.61,
    "wording.later_passage": -1.82,
    "wording.name_when_asked": 1.02,
    "wording.number_when_asked": 0.88,
    "wording.one_line": -1.82,
    "wording.preference": 2.25,
    "wording.question": -0.21,
    "wording.short": -0.45,
    "leaders.just_after": 1.79,
    "leaders.same_session": 0.56,
    "leaders.similar": 1.96,
    "variety.echo": -0.75,
    "variety.repeat": -2.5,
    "variety.same_time": -0.5,
}
