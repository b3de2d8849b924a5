"""Whether a match means anything: it must beat the best that chance gives in a store of its size.

A score only orders one query's candidates. A margin over chance compares across queries and
stores, so it decides whether there is a context at all. `benchmarks.quiet` measures the constants.
"""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from wellworn.engine.engine import VectorSpace
from wellworn.engine.scope import Scope
from wellworn.index.columns import NONE, Array, Rows, Scores, is_among
from wellworn.index.scope_index import Embeddings, ScopeIndex
from wellworn.models import minilm, transformer
from wellworn.recall import matching
from wellworn.recall.matching import Match, Query, without_speakers
from wellworn.recall.request import Hit
from wellworn.text.english import COMMON_WORDS, EVERYDAY_WORDS, STOP_WORDS
from wellworn.text.terms import hash_term, terms, words

_BLIND_BASELINE = 0.98  # An embedder that finds unrelated texts this alike tells us nothing.
# The standard deviation of MiniLM's similarities among the unrelated texts. Another embedder's are
# divided by how much more they spread, up to this limit.
_USUAL_SPREAD, _MAX_STRETCH = 0.077, 1.3
# The first three unrelated texts in other languages. A multilingual embedder sees what they are.
_TRANSLATIONS = (
    "Die Fähre verlässt den Hafen im Morgengrauen.",
    "¿Qué factura cuestionó el auditor?",
    "把面团揉到光滑为止。",
)
_TRANSLATED = 0.4
# Embedders put all texts that have no topic near each other, so a few samples locate the rest.
_SMALL_TALK = (
    "ok then",
    "thanks, that's great",
    "oh well, never mind",
    "yes, right",
    "haha, I see",
    "sorry, wait",
)
_MAX_SMALL_TALK_WORDS = 10
_SMALL_TALK_VAGUENESS = 0.6
_HARMLESS_VAGUENESS, _VAGUENESS_COST, _MAX_VAGUENESS_COST = 0.4, 0.8, 0.4

# What the best passage seldom exceeds for an unrelated query, in varied stores of these sizes.
# The last entries are extrapolated.
_LOG_SIZES = np.log([1, 12, 30, 100, 500, 1_200, 5_000, 50_000, 1_000_000])
_CHANCE_STRENGTH = (0.18, 0.2, 0.26, 0.285, 0.315, 0.35, 0.43, 0.53, 0.6)
_CHANCE_COVERAGE = (0.0, 0.09, 0.14, 0.2, 0.27, 0.31, 0.38, 0.5, 0.6)
# A large store on few subjects gives chance few tries. A match that leads the tenth best by this
# much only has to beat what chance gives in a store of 200.
_RUNNER_UP, _CLEAR_LEAD, _MODEST_STORE = 10, 0.17, 200

# These are added to a margin.
_PERSONAL = 0.08  # A question about oneself or a speaker is more likely to be meant for memory.
# A few notes rarely share a word with a question. One about the world tends to name its subject.
_FEW_NOTES, _PLAIN_QUESTION = 200, 0.03
_FOREIGN_AND_IMPERSONAL = -0.025  # In other languages, we see less of what a prompt is for.
_IN_CONVERSATION = 0.15  # A turn can answer in words that only the rest of its session explains.
_COVERAGE, _LITERAL_COVERAGE = 0.35, 1.0
_COMMON_TERM = 0.6
_NO_MATCH = -0.3
_NEAR_DATE, _ON_DATE = 0.1, 0.6

_LUMPED = 0.2  # A higher median similarity shows that the embedder sees only the language.
_ENGLISH = STOP_WORDS | COMMON_WORDS | EVERYDAY_WORDS
# Not the "me" of "tell me a joke", nor the "I" of "how do I tie a knot?".
_ABOUT_ONESELF = re.compile(r"(?i)\b(?:my|we|our|(?<!how do )(?<!how can )i|me(?=.{0,200}\?))\b")
# The same in German, Spanish and Chinese, for an embedder that reads them.
_FOREIGN_SELF = re.compile(
    r"(?i)\b(?:(?<!wie kann )ich|wir|(?:mein|unser)(?:e[mnrs]?)?|yo|mis?|tengo|soy|nuestr[oa]s?)\b"
    r"|(?<![给帮诉教为])我"
)
_SHORT_WORD = re.compile("[a-z\u0370-\u052f]{1,3}")  # In Latin, Greek or Cyrillic letters.
_NAMES = re.compile(r" (?:[A-Z][a-z]|\d)")
_IDENTIFIER = re.compile(r"[a-z][-_./]?\d|\d[a-z]|[a-z][_./][a-z]|\d{3}")

_AT_CHANCE = 0.2  # The relevance of a margin of 0, which is the default `relevance_floor`.
_STEEPNESS = 12.0


class Scale(NamedTuple):
    """Turns an embedder's cosines into similarities, on which chance looks as it does to MiniLM."""

    baseline: float = minilm.BASELINE
    """The cosine that it gives to unrelated texts: near 0 for some embedders, 0.8 for others."""
    stretch: float = 1.0
    """How much further than MiniLM's those cosines stray from the baseline."""
    is_multilingual: bool = False

    def __call__(self, cosines: Array) -> Array:
        return (cosines - self.baseline) / ((1 - self.baseline) * self.stretch)


@dataclass(frozen=True)
class QueryEmbedding:
    """What the embedder makes of a query."""

    vector: Scores
    scale: Scale
    vagueness: float = 0.0
    """0 if the query is unlike small talk, and 1 if it is as near as the samples are."""
    is_foreign_and_personal: bool = False
    """The query says "I" or "my" in another language, and the embedder reads that language."""

    @property
    def is_small_talk(self) -> bool:
        return self.vagueness > _SMALL_TALK_VAGUENESS

    def similarity(self, embeddings: Embeddings) -> Scores:
        """A row that has no vector gets 0."""
        scaled = self.scale(embeddings.cosines(self.vector))
        return np.asarray(scaled * (embeddings.scale > 0), dtype=np.float32)


class _Samples:
    """How an embedder scores the sample texts. Each part is measured once for an open store."""

    def __init__(self) -> None:
        self._scale: Scale | None = None
        self._small_talk: Array | None = None

    def scale(self, space: VectorSpace) -> Scale:
        if self._scale is None:
            self._scale = _measured_scale(space)
        return self._scale

    def vagueness(self, space: VectorSpace, vector: Scores) -> float:
        if self._small_talk is None:
            self._small_talk = np.asarray(space.embed(_SMALL_TALK, as_query=True))
        baseline = self.scale(space).baseline
        among_samples = (_mean_cosine(self._small_talk) - baseline) / (1 - baseline)
        if among_samples < 0.1:  # This embedder does not group them, as a bag of words would not.
            return 0.0
        own = (float((self._small_talk @ vector).mean()) - baseline) / (1 - baseline)
        return own / among_samples


def _measured_scale(space: VectorSpace) -> Scale:
    name = space.embedder.name if space.embedder else ""
    if name == minilm.MiniLM.name:
        return Scale()
    rows = np.asarray(space.embed([*_TRANSLATIONS, *minilm.unrelated_texts()]))
    translations, vectors = np.split(rows, [len(_TRANSLATIONS)])
    cosines = (vectors @ vectors.T)[np.triu_indices(len(vectors), k=1)]
    # Such a model was centred on these very texts, which therefore seem further apart than others.
    baseline = minilm.BASELINE if name.startswith(transformer.PREFIX) else float(cosines.mean())
    spread = float(cosines.std()) / max(1 - baseline, 1 - _BLIND_BASELINE)
    scale = Scale(baseline, min(max(spread / _USUAL_SPREAD, 1.0), _MAX_STRETCH))
    is_multilingual = baseline < _BLIND_BASELINE and bool(
        scale((translations @ vectors.T).diagonal()).min() > _TRANSLATED
    )
    return scale._replace(is_multilingual=is_multilingual)


def embed_query(scope: Scope, query: str) -> QueryEmbedding | None:
    vectors = scope.engine.space.embed([without_speakers(scope, query)], as_query=True)
    if vectors is None:
        return None
    samples, space = scope.engine.part(_Samples), scope.engine.space
    if (scale := samples.scale(space)).baseline >= _BLIND_BASELINE:
        return None
    is_short = len(query.split()) <= _MAX_SMALL_TALK_WORDS
    vagueness = samples.vagueness(space, vectors[0]) if is_short else 0.0
    is_personal = scale.is_multilingual and bool(_FOREIGN_SELF.search(query))
    return QueryEmbedding(vectors[0], scale, vagueness, is_personal)


def margins(
    match: Match, rows: Rows, text: str, query: Query, meaning: QueryEmbedding | None, size: int
) -> Array:
    """By how much each row beats the best of `size` unrelated passages, as a similarity."""
    said = words(text)
    by_named = is_among(match.index.columns.first_name[rows], query.terms)
    is_own = bool(meaning and meaning.is_foreign_and_personal)
    is_personal = by_named | (bool(_ABOUT_ONESELF.search(text)) or query.about_assistant or is_own)
    lead: Array = _PERSONAL * is_personal + _by_date(match, rows, query)
    # "The Who" is a name, but a longer run of stop words is only a way of speaking.
    has_terms = len(said) <= 2 or not STOP_WORDS.issuperset(said)
    coverage = match.coverage[rows] * has_terms
    if meaning is None:
        return lead + (_by_terms(match, rows, query, said, size) if has_terms else _NO_MATCH)

    # A single word or an identifier is looked up, and a passage that holds it is what is wanted.
    is_literal = len(said) == 1 or (len(said) <= 4 and any(map(_IDENTIFIER.search, said)))
    strength: Array = match.similarity[rows] + coverage**2 * (
        _LITERAL_COVERAGE if is_literal else _COVERAGE
    )
    chance = _chance_level(strength, size, _CHANCE_STRENGTH)
    is_question = text.endswith(("?", "？") if meaning.scale.is_multilingual else "?")
    if not ((query.about_user or is_own) and is_question):
        excess = max(meaning.vagueness - _HARMLESS_VAGUENESS, 0.0)
        chance += min(_VAGUENESS_COST * excess, _MAX_VAGUENESS_COST)
    margin: Array = strength - chance
    is_plain = is_question and not (query.asks_help or _NAMES.search(text))
    if meaning.scale.is_multilingual and _is_foreign(said) and not is_own:
        margin += _FOREIGN_AND_IMPERSONAL
    is_understood = meaning.scale.is_multilingual or not _is_foreign(said)
    if size <= _FEW_NOTES and is_plain and is_understood:
        margin[margin.argmax()] += _PLAIN_QUESTION
    if not is_understood and (typical := _language_similarity(match)) > _LUMPED:
        margin = np.maximum(margin - typical, _by_terms(match, rows, query, said, size))
    if has_terms and (is_unembedded := (match.similarity[rows] == 0) & (coverage > 0)).any():
        # What was written while the embedder was down has only its keywords for now.
        margin = np.where(is_unembedded, _by_terms(match, rows, query, said, size), margin)
    return lead + margin


def note_margins(hits: list[Hit], index: ScopeIndex, rows: Rows, own: Array) -> None:
    """Gives each hit the best margin of its passages, and of those around them."""
    by_row = np.full(len(index) + 1, -np.inf, np.float32)  # The last entry is for `NONE`.
    by_row[rows] = own
    around = own
    for links in index.threads.previous, index.threads.next:
        near = links[rows]
        further = np.where(near == NONE, NONE, links[near])
        around = np.maximum(around, np.maximum(by_row[near], by_row[further]))
    is_alone = (index.threads.previous[rows] == NONE) & (index.threads.next[rows] == NONE)
    around = around + _IN_CONVERSATION * ~is_alone
    seqs = index.columns.seq[rows]
    by_seq = {hit.seq: hit for hit in hits}
    for hit in hits:
        hit.support = -math.inf
    wanted = is_among(seqs, by_seq)
    for seq, margin, support in zip(
        *(a[wanted].tolist() for a in (seqs, own, around)), strict=True
    ):
        hit = by_seq[seq]
        hit.margin, hit.support = max(hit.margin, margin), max(hit.support, support)


def from_margin(margin: float) -> float:
    """A margin as a relevance, from 0 to 1."""
    odds = _AT_CHANCE / (1 - _AT_CHANCE) * math.exp(_STEEPNESS * margin)
    return odds / (1 + odds)


def _chance_level(matches: Array, size: int, by_size: Sequence[float]) -> float:
    """The best that `size` unrelated passages would give, where these are the best ones here."""
    full, modest = np.interp(np.log([max(size, 1), _MODEST_STORE]), _LOG_SIZES, by_size)
    runner_up = np.sort(matches)[-_RUNNER_UP] if len(matches) >= _RUNNER_UP else 0.0
    return float(min(full, max(modest, runner_up + _CLEAR_LEAD)))


def _by_terms(match: Match, rows: Rows, query: Query, said: Sequence[str], size: int) -> Array:
    """The margin by keywords alone. A term that most passages have is the store's own topic."""
    found, count = match.occurrences, len(match.index)
    is_common = np.bincount(found.term, minlength=len(query.terms)) > count / 2
    worth = match.shares + is_common * _COMMON_TERM / max(len(query.terms), 1)
    if _is_foreign(said) and any(len(word) > 3 for word in said):
        # There is no list of stop words for other languages, but most of them are short.
        short = [word for word in said if _SHORT_WORD.fullmatch(word)]
        worth[is_among(np.array(query.terms), [*map(hash_term, terms(" ".join(short)))])] /= 4
    covered = np.bincount(found.row, worth[found.term], count)[rows].clip(max=1)
    return np.where(
        covered > 0, covered - _chance_level(covered, size, _CHANCE_COVERAGE), _NO_MATCH
    )


def _by_date(match: Match, rows: Rows, query: Query) -> Array:
    """A date is enough for "what happened yesterday?", and only helps a query that has a topic."""
    if not query.days:
        return np.zeros(len(rows))
    columns = match.index.columns
    near = np.maximum(
        matching.said_near(query, columns, rows), matching.speaks_of(query, columns, rows)
    )
    return near * (_NEAR_DATE + _ON_DATE / (1 + query.topic_size) ** 2)


def _language_similarity(match: Match) -> float:
    """An English embedder finds any two German texts alike. This is by how much, or 0."""
    if len(match.index) < 3:
        return 0.0
    return float(np.median(match.similarity[:-1]))


def _is_foreign(said: Sequence[str]) -> bool:
    return 3 * sum(word in _ENGLISH for word in said) < len(said)


def _mean_cosine(vectors: Array) -> float:
    cosines = vectors @ vectors.T
    return float((cosines.sum() - cosines.trace()) / (cosines.size - len(cosines)))
