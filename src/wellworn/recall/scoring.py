"""A hit's score, in log-odds: its passage's weighted cues, plus its record's standing."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np

from wellworn.engine import lifecycle
from wellworn.index.columns import Array, Rows, first_equal, largest
from wellworn.index.passages import Trait
from wellworn.learn.lesson_text import is_noise
from wellworn.recall import cues
from wellworn.recall.cues import ROLE, WEIGHTS, Pool
from wellworn.recall.request import Hit, Search
from wellworn.records import Fact, Record
from wellworn.settings import Settings
from wellworn.text.terms import hash_term, stop_words, terms

_GROUPS = tuple(dict.fromkeys(name.partition(".")[0] for name in WEIGHTS))
_GROUP_OF = {name: _GROUPS.index(name.partition(".")[0]) for name in WEIGHTS}
_RESTATED = "recency.restated"

# MemCryst multiplies a similarity by its factors. Here, their logarithms are added, times this.
_FACTOR_WEIGHT = 5.0
_SUPPORT_STEP, _MAX_SUPPORT = 0.05, 6
_PINNED = 1.0
_PRIMED = 0.1
_SAME_SESSION = 0.75
_HOT = 0.75

# Each sign's part in the log-odds that a rival is the answer, rather than the best message.
# `python -m benchmarks.recall.updates` prints this table.
RESTATEMENT_WEIGHTS = {
    "base": -1.34,
    "score_gap": 0.81,
    "cosine": 3.19,
    "keeps_terms": 1.62,
    "tells_of_change": 1.77,
    "named_speaker": -0.59,
    "long": -3.03,
    "long_in_same_session": 3.06,
    "one_has_figure": -1.26,
}

_RIVALS = 24
_MOST_LIFTED = 3
_AS_LIKELY = 1.0  # Rivals within this of the likeliest are taken for versions of one statement.
_STEP = 0.05
_LONG_TERMS = 12
_USUAL_COSINE = 0.6  # Stands in for that of two passages with the same terms, without vectors.
_CHANGE_WORDS = """now instead anymore longer actually new update change move switch swap replace
rename raise increase extend reduce lower drop cut shorten adjust revise reschedule postpone push
upgrade"""
_CHANGE_TERMS = [hash_term(term) for term in terms(_CHANGE_WORDS) + stop_words(_CHANGE_WORDS)]


@dataclass(frozen=True)
class Scored:
    """The weighted cues of some rows."""

    rows: Rows
    parts: Array
    """For each row, what each group of cues adds."""
    measured: Mapping[str, Array]
    """The unweighted cues, from which weights are fitted."""

    @classmethod
    def of(cls, pool: cues.Pool, weights: Mapping[str, float], *, compare: bool = True) -> Self:
        """With `compare`, the rows are all the candidates, and are judged by the leaders too."""
        if not len(pool.rows):
            return cls(pool.rows, np.zeros((0, len(_GROUPS))), {})
        measured = cues.measure(pool)
        parts = _parts(measured, weights)
        if compare:
            compared = dict(cues.compare(pool, parts.sum(axis=1)))
            parts += _parts(compared, weights)
            measured |= compared
            lifts = restatement_lifts(pool, parts.sum(axis=1))
            parts[:, _GROUP_OF[_RESTATED]] += weights[_RESTATED] * lifts
        return cls(pool.rows, parts, measured)

    def whys(self, positions: Rows) -> list[dict[str, float]]:
        return [dict(zip(_GROUPS, own, strict=True)) for own in self.parts[positions].tolist()]


def weights_in(settings: Settings) -> Mapping[str, float]:
    return WEIGHTS | settings.cue_weights if settings.cue_weights else WEIGHTS


def _parts(measured: Mapping[str, Array], weights: Mapping[str, float]) -> Array:
    by_group = np.zeros((len(measured), len(_GROUPS)))
    for position, name in enumerate(measured):
        by_group[position, _GROUP_OF[name]] = weights[name]
    return np.array(list(measured.values()), np.float64).T @ by_group


def is_servable(record: Record, request: Search) -> bool:
    """Whether it may be shown: it is no noise, has enough support, and has not faded."""
    settings = request.settings
    if isinstance(record, Fact) and (
        record.support < settings.min_fact_support or is_noise(record)
    ):
        return False
    can_fade = settings.is_lossy and not _is_hot(record, request)
    return not (can_fade and lifecycle.has_faded(record, request.now, settings))


def _is_hot(record: Record, request: Search) -> bool:
    under_way = request.session is not None and record.session == request.session
    return under_way and lifecycle.is_hot(record.at, request.now, request.settings)


def add_standing(hit: Hit, request: Search) -> None:
    """Adds what a record earns apart from the query: outcomes, support, a pin and the session."""
    record = hit.record
    if record.used and request.settings.rank_by_outcomes:
        helpfulness = (record.helped + 1) / (record.used + 2)
        hit.add("outcomes", _FACTOR_WEIGHT * math.log(0.5 + helpfulness))
    if isinstance(record, Fact):
        repeats = min(record.support, _MAX_SUPPORT) - 1
        hit.add("support", _FACTOR_WEIGHT * math.log1p(_SUPPORT_STEP * max(repeats, 0)))
    if record.pinned:
        hit.add("pinned", _PINNED)
    if record.promoted:
        hit.add("priming", _PRIMED * lifecycle.priming(record, request.now))
    if request.session is not None and record.session == request.session:
        hit.add("under_way", _SAME_SESSION + _HOT * _is_hot(record, request))


def put_hot_first(hits: list[Hit], request: Search) -> None:
    """Lifts the latest turns of the session under way above the rest.

    Done after packing, so that a long session's faint matches cannot take the whole budget.
    """
    hot = [hit for hit in hits if _is_hot(hit.record, request)]
    others = [hit.score for hit in hits if hit not in hot]
    if hot and others:
        gap = max(others) - min(hit.score for hit in hot)
        for hit in hot:
            hit.add("under_way", max(gap + _HOT, 0.0))


# When the question is about now, a later statement of the best message's subject goes above it. An
# update often matches less well than the original, since it takes the subject as known. Unlike
# supersession this marks nothing and hides nothing: it only reorders the leaders.


def restatement_lifts(
    pool: Pool, scores: Array, weights: Mapping[str, float] = RESTATEMENT_WEIGHTS
) -> Array:
    """What to add to each score. For a question about how things began, earlier statements rise."""
    added = np.zeros(len(scores))
    places = contenders(pool, scores)
    if len(places) < 2:
        return added
    best, rivals = places[0], places[1:]
    found = restatement_features(pool, scores, places)
    odds = np.sum([weights[name] * feature for name, feature in found.items()], axis=0)
    # A short note names its subject: with other terms and no word of change, it has another one.
    odds[~(found["long"] | found["keeps_terms"] | found["tells_of_change"])] = -np.inf
    risen = rivals[odds > max(0, odds.max() - _AS_LIKELY)][-_MOST_LIFTED:]
    added[risen] = scores[best] - scores[risen] + _STEP * np.arange(1, len(risen) + 1)
    return added


def contenders(pool: Pool, scores: Array) -> Rows:
    """The position of the best message, then its speaker's leading ones since, in time order."""
    messages = np.flatnonzero(pool.is_message)
    if pool.query.wants is None or not len(messages):
        return messages[:0]
    columns, top = pool.columns, messages[largest(scores[messages], _RIVALS)]
    rows = pool.rows[top]
    seq, role, name = columns.seq[rows], pool.traits[top] & ROLE, columns.first_name[rows]
    eligible = (first_equal(seq) == np.arange(len(top))) & (role == role[0]) & (name == name[0])
    order = np.lexsort((seq, columns.at[rows]))
    order = order[eligible[order]][:: -1 if pool.query.wants == "earliest" else 1]
    places: Rows = top[order[order.argmin() :]]  # Position 0 is the best.
    return places


def restatement_features(pool: Pool, scores: Array, places: Rows) -> dict[str, Array]:
    """How each contender after the first compares with it."""
    index, rows = pool.match.index, pool.rows[places]
    held = pool.held[places]
    shared = (held[1:] & held[0]).sum(axis=1) / max(held[0].sum(), 1)
    if index.has_vectors:
        vectors = index.embeddings.units(rows)
        cosine = vectors[1:] @ vectors[0]
    else:
        cosine = _USUAL_COSINE * shared
    changed = pool.among(index.postings.find(_CHANGE_TERMS).row)[places]
    has_figure = pool.has(Trait.NUMBER)[places]
    is_long = pool.columns.length[rows[1:]] > _LONG_TERMS
    each = np.ones(len(places) - 1, bool)
    return {
        "base": each,
        "score_gap": scores[places[1:]] - scores[places[0]],
        "cosine": cosine,
        "keeps_terms": shared == 1,
        "tells_of_change": each & changed[0] if pool.query.wants == "earliest" else changed[1:],
        "named_speaker": each & pool.named[places[0]],
        "long": is_long,
        "long_in_same_session": is_long & (pool.session[places[1:]] == pool.session[places[0]]),
        "one_has_figure": has_figure[1:] != has_figure[0],
    }
