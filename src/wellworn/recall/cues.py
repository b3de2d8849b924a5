"""The cues by which candidates are scored. A score is their sum, weighted by `weights.WEIGHTS`.

A cue's name starts with the group under which `why` reports it. A cue that does not apply to a
query is left out.
"""

from collections.abc import Iterator
from typing import TypeAlias

import numpy as np

from wellworn.index.arrays import Array, Rows, first_equal
from wellworn.index.passages import Trait
from wellworn.index.threads import NONE
from wellworn.recall import periods
from wellworn.recall.matching import Match
from wellworn.recall.query import Query

Cues: TypeAlias = Iterator[tuple[str, Array]]

_DAY_SECONDS = 86_400


def measure(match: Match, query: Query, rows: Rows) -> dict[str, Array]:
    groups = (_own_match, _neighbours, _session, _speaker, _dates, _wording)
    return {name: values for group in groups for name, values in group(match, query, rows)}


def _has(match: Match, rows: Rows, trait: Trait) -> Array:
    has: Array = match.index.columns.traits[rows] & int(trait) != 0
    return has


def _own_match(match: Match, query: Query, rows: Rows) -> Cues:
    threads = match.index.threads
    meaning, terms = match.meaning[rows], match.terms[rows]
    yield "meaning", meaning
    yield "terms", terms
    yield "terms.coverage", match.coverage[rows]
    # A note or a fact has no neighbours to speak for it, so its own match counts for more.
    alone = (threads.previous[rows] == NONE) & (threads.next[rows] == NONE)
    yield "meaning.alone", meaning * alone
    yield "terms.alone", terms * alone


def _neighbours(match: Match, query: Query, rows: Rows) -> Cues:
    threads = match.index.threads
    before, after = threads.previous[rows], threads.next[rows]
    places = {
        "before": before,
        "after": after,
        "two_before": np.where(before == NONE, NONE, threads.previous[before]),
        "two_after": np.where(after == NONE, NONE, threads.next[after]),
        "question": np.where(_has(match, before, Trait.ASKS), before, NONE),
    }
    for place, neighbours in places.items():
        yield f"neighbours.{place}_meaning", match.meaning[neighbours]
        yield f"neighbours.{place}_terms", match.terms[neighbours]


def _session(match: Match, query: Query, rows: Rows) -> Cues:
    first = match.index.threads.first
    session = first_equal(first[rows])
    for name, scores in ("meaning", match.meaning), ("terms", match.terms):
        best = np.zeros(len(rows), np.float32)
        np.maximum.at(best, session, scores[rows])
        yield f"session.best_{name}", best[session]


def _speaker(match: Match, query: Query, rows: Rows) -> Cues:
    columns, terms = match.index.columns, np.array(query.terms, np.uint32)
    named = (columns.first_name[rows, None] == terms) | (columns.last_name[rows, None] == terms)
    yield "speaker.named", named.any(axis=1)
    by_assistant = _has(match, rows, Trait.BY_ASSISTANT)
    if query.about_user:
        yield "speaker.assistant_when_asked_about_user", by_assistant
    if query.about_assistant:
        yield "speaker.assistant_when_asked_about_it", by_assistant


def _dates(match: Match, query: Query, rows: Rows) -> Cues:
    columns = match.index.columns
    dated = columns.first_day[rows] != 0
    yield "dates.mentioned", dated
    if query.asks_when:
        yield "dates.mentioned_when_asked", dated
    if query.days:
        yield "dates.said_in_period", periods.said_near(query, columns, rows)
        yield "dates.speaks_of_period", periods.speaks_of(query, columns, rows)
    days = np.abs(query.now.timestamp() - columns.at[rows]) / _DAY_SECONDS
    yield "recency", 1 / (1 + np.log1p(days))


def _wording(match: Match, query: Query, rows: Rows) -> Cues:
    yield "wording.length", np.log1p(match.index.columns.length[rows])
    yield "wording.first_person", _has(match, rows, Trait.FIRST_PERSON)
    yield "wording.second_person", _has(match, rows, Trait.SECOND_PERSON)
    yield "wording.question", _has(match, rows, Trait.ASKS)
    if query.asks_amount:
        yield "wording.number_when_asked", _has(match, rows, Trait.NUMBER)
    if query.asks_name:
        yield "wording.name_when_asked", _has(match, rows, Trait.NAME)
