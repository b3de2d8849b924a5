"""The cues that compare each candidate with the leaders: the best rows by the other cues."""

import numpy as np

from wellworn.index.arrays import Array, Mask, Rows, largest
from wellworn.index.passages import Trait
from wellworn.index.threads import NONE
from wellworn.recall.cues import Cues, Pool
from wellworn.recall.matching import Match
from wellworn.records import KINDS

_LEADERS = 16
_TEMPERATURE = 1.5  # A leader that is this far behind the best has 1/e of its say.
_LEADERS_OF_MANY = 48
_STRETCHES = 8
_REPEAT = 0.45
_REPEAT_COSINE = 0.6
_DAY_SECONDS = 86_400

_MESSAGE = KINDS.index("message")
_MAX_RESTATEMENTS = 2
_RESTATEMENT_GAP = 3.0
_FIGURES_COSINE = 0.4
_SHORT_TERMS = 12
_KEPT_BY_SHORT, _KEPT_BY_LONG = 0.99, 0.5
_STEP = 0.05


def measure(pool: Pool, scores: Array) -> Cues:
    """In each table here, a row is a candidate and a column is a leader."""
    query, columns, rows = pool.query, pool.columns, pool.rows
    top = largest(scores, _LEADERS_OF_MANY if query.asks_many else _LEADERS)
    votes = np.exp((scores[top] - scores[top[0]]) / _TEMPERATURE).astype(np.float32)
    votes /= votes.sum()

    seq = columns.seq[rows]
    distance = seq[:, None] - seq[top]
    same_session = pool.session[:, None] == pool.session[top]
    yield "leaders.just_after", (same_session & (distance > 0) & (distance <= 2)) @ votes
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
    yield "variety.echo", np.einsum("ij,ij->i", vectors, vectors[before]) * (before != NONE)
    if query.asks_many:
        cosines = vectors @ vectors[top].T
        # Pseudo-relevance feedback: the items that lead a list are like those still missing.
        yield "leaders.similar", (cosines.clip(max=_REPEAT) * ~same_session) @ votes
        repeats = ((cosines - _REPEAT).clip(min=0) * ahead).sum(axis=1) / (1 - _REPEAT)
        yield "variety.repeat", np.log1p(repeats)


def restated(pool: Pool, scores: Array) -> Array:
    """What puts later statements of the best message's subject just above it, the latest first.

    For a question about how things began, the same for earlier ones. An update often matches a
    question less well than the original, since it takes the subject as known.
    """
    match, query, rows = pool.match, pool.query, pool.rows
    columns, lifts = match.index.columns, np.zeros(len(rows))
    messages = np.flatnonzero(columns.kind[rows] == _MESSAGE)
    if query.wants is None or len(messages) < 2:
        return lifts
    top = messages[largest(scores[messages], _LEADERS)]
    top = top[scores[top] >= scores[top[0]] - _RESTATEMENT_GAP]
    top = top[_restates_first(match, rows[top], pool.held[top])]
    order = np.lexsort((columns.seq[rows[top]], columns.at[rows[top]]))
    if query.wants == "earliest":
        order = order[::-1]
    beyond = order[order.argmin() + 1 :]  # Position 0 is the best.
    beyond = beyond[np.sort(beyond.argsort()[:_MAX_RESTATEMENTS])]
    steps = _STEP * np.arange(1, len(beyond) + 1)
    lifts[top[beyond]] = scores[top[0]] - scores[top[beyond]] + steps
    return lifts


def _restates_first(match: Match, rows: Rows, held: Mask) -> Mask:
    """Which rows say, in the same voice, something about the first one's subject. It does too."""
    index, columns, first = match.index, match.index.columns, rows[0]
    traits = columns.traits[rows]
    alike = (traits ^ traits[0]) & int(Trait.BY_USER | Trait.BY_ASSISTANT) == 0
    alike &= columns.first_name[rows] == columns.first_name[first]
    alike &= columns.seq[rows] != columns.seq[first]

    kept = (held & held[0]) @ match.shares
    # A short note names its subject, so without one of the terms it is about another thing. A long
    # turn may leave some out, if it offers a figure for the first one's figure.
    has_number = traits & int(Trait.NUMBER) != 0
    both_figures = has_number & has_number[0]
    is_loose = (columns.length[rows] > _SHORT_TERMS) & both_figures
    alike &= (kept > 0) & (kept >= kept[0] * np.where(is_loose, _KEPT_BY_LONG, _KEPT_BY_SHORT))
    if index.has_vectors:
        vectors = index.directions.units(rows)
        alike &= vectors @ vectors[0] >= np.where(both_figures, _FIGURES_COSINE, _REPEAT_COSINE)
    alike[0] = True
    return np.asarray(alike)
