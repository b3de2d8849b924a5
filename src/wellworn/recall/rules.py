"""Puts the rules that bear on a query at the head of its ranking, and keeps the others out."""

import re
from collections import defaultdict
from dataclasses import replace
from datetime import datetime
from itertools import pairwise, product
from pathlib import Path
from typing import NamedTuple

import numpy as np

from wellworn.base.containers import LruCache
from wellworn.engine.engine import VectorSpace
from wellworn.engine.scope import Scope
from wellworn.facts.rules import book
from wellworn.facts.rules.grammar import read_rules
from wellworn.facts.rules.meaning import rule_meaning
from wellworn.index.columns import Array, Scores
from wellworn.models.minilm import MiniLM
from wellworn.recall.matching import Query, asks_memory
from wellworn.recall.relevance import QueryEmbedding, Scale
from wellworn.recall.request import Hit, Search
from wellworn.records import SERVED_STATUSES, Fact, Record, StoredMessage
from wellworn.store import records
from wellworn.store.transaction import Transaction
from wellworn.text.terms import terms

# A rule's bearing adds up its cosine with the query, their shared topic, and their shared words.
_TOPIC_WEIGHT, _WORD_WEIGHT = 0.8, 0.1
_RULE_MARGIN, _QUERY_MARGIN = 0.05, 0.12
_RELEVANT, _RELEVANT_WITHOUT_TOPIC = 0.25, 0.28
_SHARE_OF_BEST, _SHARE_ACROSS_TOPICS = 0.6, 0.8
# "What's my job?" sets no task, and any sentence about oneself is faintly near its topic.
_LOOKS_UP = re.compile(
    r"(?:wh(?:at|ere|o|ich|en)(?: \w+)?(?:['’]?s| is| are| was| were| do| did| am) (?:my|i)"
    r"|tell me about my)\b(?! (?:need|have to|best|options?)\b)",
    re.I,
)
_SURE_TOPIC = 0.35
_PROMISE = re.compile(r"\bi(?:'ll| will)\b")
_MOST_SHOWN = 12
_LEAD = 1.0
_CACHED_SCOPES = 128
_ASKS_FOR_RULES = re.compile(
    r"\b(?:my|our) (?:standing )?(?:rules|instructions|constraints|restrictions|conventions)\b",
    re.I,
)

_PHRASES = Path(__file__).with_name("topics.txt")
_VECTORS = _PHRASES.with_suffix(".npy")
_NEAR = 0.21


class _ScoredRule(NamedTuple):
    rule: Fact
    score: float
    topics: Array
    """How near both it and the query are to each topic."""


class _ReplacedValue(NamedTuple):
    """A value that an earlier version of a rule asked for, such as the prefix 'x_'."""

    value: str
    rule: Fact
    since: datetime
    until: datetime


class _Rules:
    """A scope's rules at one revision, with all that does not depend on the query."""

    def __init__(self, tx: Transaction, earlier: "_Rules | None") -> None:
        found = book.by_seq(tx)
        self.state = tx.revision, tx.embedder
        self.rules = list(found.values())
        self.matters = [rule_meaning(rule.text).matter for rule in self.rules]
        self.dropped = [each for rule in self.rules for each in _replaced_values(tx, rule)]
        self._seqs = list(found)
        self._vectors_and_topics: tuple[Array, Array] | None = None
        # Most writes change no rule, and a recall often follows a write.
        if earlier and (earlier.rules, earlier.state[1]) == (self.rules, tx.embedder):
            known = earlier._vectors_and_topics
            if known and known[0].any(axis=1).all():  # A missing vector may have come since.
                self._vectors_and_topics = known

    def nearness(self, scope: Scope, query: QueryEmbedding) -> tuple[Array, Array]:
        """For each rule, its cosine with the query, and how near both are to each topic."""
        topics, space, scale = scope.engine.part(Topics), scope.engine.space, query.scale
        if self._vectors_and_topics is None:
            stored, nothing = scope.vectors(self._seqs), np.zeros_like(query.vector)
            rows = np.array([stored.get(seq, nothing) for seq in self._seqs])
            self._vectors_and_topics = rows, topics.of(space, rows, scale, _RULE_MARGIN)
        vectors, theirs = self._vectors_and_topics
        own = topics.of(space, query.vector[None], scale, _QUERY_MARGIN)
        return scale(vectors @ query.vector), np.minimum(theirs, own)


class _Cache(LruCache[int, _Rules]):
    def __init__(self) -> None:
        super().__init__(_CACHED_SCOPES)


def with_rules(
    scope: Scope, request: Search, meaning: QueryEmbedding | None, ranked: list[Hit]
) -> list[Hit]:
    """The ranking, headed by the rules that bear on the query.

    A question about the past is left to the ranking, which knows the rules that held then.
    """
    if request.kinds.isdisjoint(("fact", "message")) or request.as_of or not request.query:
        return ranked
    if asks_memory(request.query) and not _ASKS_FOR_RULES.search(request.query):
        return ranked
    books = [_rules_of(home) for home in scope.readable]
    found = [
        each
        for home, held in zip(scope.readable, books, strict=True)
        for each in _score_rules(home, held, request, meaning)
    ]
    if not found:
        return ranked
    found.sort(key=lambda each: each.score, reverse=True)
    wants_all = _ASKS_FOR_RULES.search(request.query)
    shown = [b for b in found if wants_all or b.score >= _threshold(b, found[0])]
    shown = shown[: None if wants_all else _MOST_SHOWN]
    top = max((hit.score for hit in ranked), default=0.0)
    leading = [
        Hit(rule, {"rule": top + _LEAD + max(score, 0)}, relevance=min(max(2 * score, 0.5), 1))
        for rule, score, _ in shown
    ]
    if "fact" not in request.kinds:
        return _as_turns(scope, request, leading, ranked)
    rules = [b.rule for b in found]
    rest = _without_rules(scope, request, meaning, ranked, rules, [b.rule for b in shown])
    for each in books:
        _mark_echoes(each.dropped, rest)
    return leading + rest


def _threshold(own: _ScoredRule, best: _ScoredRule) -> float:
    """The score that a rule needs. Off the best rule's topic it needs more, unless it is vital."""
    if not own.topics.any():
        return max(_RELEVANT_WITHOUT_TOPIC, _SHARE_OF_BEST * best.score)
    if not best.topics.any() or own.topics[best.topics.argmax()] or book.is_vital(own.rule):
        return _RELEVANT
    return max(_RELEVANT, _SHARE_ACROSS_TOPICS * best.score)


def _score_rules(
    scope: Scope, held: _Rules, request: Search, meaning: QueryEmbedding | None
) -> list[_ScoredRule]:
    if not held.rules:
        return []
    asked = set(terms(request.query))
    words = np.minimum([len(asked & matter) for matter in held.matters], 2)
    if meaning is None:
        topic, scores = np.zeros((len(words), 1)), _RELEVANT_WITHOUT_TOPIC * words
    else:
        cosine, topic = held.nearness(scope, meaning)
        if _LOOKS_UP.match(request.query):
            topic = np.where(topic >= _SURE_TOPIC, topic, 0)
        scores = cosine + _TOPIC_WEIGHT * topic.max(axis=1) + _WORD_WEIGHT * words
    return [
        _ScoredRule(rule, score, shared)
        for rule, score, shared in zip(held.rules, scores.tolist(), topic, strict=True)
        if request.allows(rule) and rule.id not in request.exclude
        if rule.support >= request.settings.min_fact_support
    ]


def _rules_of(scope: Scope) -> _Rules:
    cache = scope.engine.part(_Cache)
    with scope.read() as tx:
        held = cache.get(tx.scope)
        if held is None or held.state != (tx.revision, tx.embedder):
            held = cache.put(tx.scope, _Rules(tx, held))
    return held


def _as_turns(scope: Scope, request: Search, rules: list[Hit], ranked: list[Hit]) -> list[Hit]:
    """For a caller who wants messages and no facts, the turn that gave a rule stands for it."""
    homes = {readable.name: readable for readable in scope.readable}
    known, turns = {hit.record.id: hit for hit in ranked}, dict[str, Hit]()
    for rule in (hit for hit in rules if hit.record.sources):
        with homes[rule.record.scope].read() as tx:
            turn = records.get(tx, rule.record.sources[-1])
        is_served = isinstance(turn, StoredMessage) and turn.status in SERVED_STATUSES
        if turn and is_served and request.allows(turn) and turn.id not in request.exclude:
            hit = known.get(turn.id) or Hit(turn, {}, [(0, len(turn.text))])
            turns.setdefault(turn.id, hit).lift("rule", rule.score)
    return [*turns.values(), *(hit for hit in ranked if hit.record.id not in turns)]


def _without_rules(
    scope: Scope,
    request: Search,
    meaning: QueryEmbedding | None,
    ranked: list[Hit],
    rules: list[Fact],
    shown: list[Fact],
) -> list[Hit]:
    """The ranking without what the shown rules already say, and without the other rules.

    The turn that gave a rule stays if its other words bear on the query. A caller who gives a
    `limit` is searching, and may find any rule or turn.
    """
    ranked = [hit for hit in ranked if not book.restates(hit.record, shown)]
    if request.limit is not None or not request.settings.relevance_floor:
        return ranked
    asked, shown_ids = set(terms(request.query)), {rule.id for rule in shown}
    drawn: dict[str, list[Fact]] = defaultdict(list)
    for rule in rules:
        for id_ in (rule.id, *rule.sources):
            drawn[id_].append(rule)

    def is_needless(record: Record) -> bool:
        if record.id not in drawn or record.kind == "episode":
            return False
        rest = "" if book.is_rule(record) else record.text
        for said in read_rules(rest):
            rest = rest.replace(said.text, "")
        words = set(terms(rest)).difference(*(terms(rule.text) for rule in drawn[record.id]))
        if shown_ids.isdisjoint(rule.id for rule in drawn[record.id]):
            return not words and asked.isdisjoint(terms(record.text))
        return asked.isdisjoint(words) and not (words and _is_near(scope, meaning, rest))

    return [hit for hit in ranked if not is_needless(hit.record)]


def _is_near(scope: Scope, query: QueryEmbedding | None, text: str) -> bool:
    if query is None or (rows := scope.engine.space.embed([text])) is None:
        return False
    return bool(query.scale(rows @ query.vector)[0] >= _RELEVANT)


def _replaced_values(tx: Transaction, rule: Fact) -> list[_ReplacedValue]:
    versions = records.history(tx, rule) if rule.version > 1 else []
    return [
        _ReplacedValue(value, rule, old.at, following.at)
        for old, following in pairwise(versions)
        for value in rule_meaning(old.text).choices - rule_meaning(rule.text).choices
    ]


def _mark_echoes(dropped: list[_ReplacedValue], hits: list[Hit]) -> None:
    """Marks the turns that repeat a replaced rule, such as "Sure, I'll start them with 'x_'"."""
    for (value, rule, since, until), hit in product(dropped, hits):
        turn = hit.record
        if not isinstance(turn, StoredMessage) or turn.scope != rule.scope:
            continue
        if since <= turn.at <= until and turn.id not in rule.sources and _repeats(turn, value):
            hit.record = replace(turn, status="outdated")


def _repeats(turn: StoredMessage, value: str) -> bool:
    """A plain word such as "npm" has many uses, so it counts only in a promise."""
    text = turn.text.casefold()
    if value.isalpha() and not (turn.role == "assistant" and _PROMISE.search(text)):
        return False
    return re.search(rf"(?<!\w){re.escape(value)}(?!\w)", text) is not None


def answer_first(request: Search, hits: list[Hit]) -> list[Hit]:
    """Rules lead a task. For "what is the gate code?", the note that says so comes before them."""
    rules = [hit for hit in hits if "rule" in hit.why]
    if not rules or len(rules) == len(hits) or not request.query.endswith("?"):
        return hits
    query, best = Query.read(request.query, request.now), hits[len(rules)]
    if query.wants != "latest" or query.asks_help:
        return hits
    asked = set(terms(request.query))
    best_share, *rule_shares = (len(asked & set(terms(h.record.text))) for h in (best, *rules))
    is_update = "supersedes" in best.why or "later" in best.why
    is_direct = 2 * best_share >= len(asked) and best_share > max(rule_shares)
    if not is_direct and not (is_update and 2 * max(rule_shares) <= len(asked)):
        return hits
    best.lift("answer", max(rules[0].score, best.score) + _LEAD)
    return [best, *(hit for hit in hits if hit is not best)]


class Topics:
    """Everyday topics, through which a rule and a task meet though they share no word.

    "I'm allergic to peanuts" and "a quick dinner" are far apart for an embedder, yet each is near a
    phrase about food. `topics.txt` has a line of such phrases for each topic.

    `topics.npy` holds MiniLM's vectors of them, which take about 0.13 s of CPU to embed. A test
    fails if the two files disagree: after an edit, run `python -m wellworn.recall.rules`.
    """

    def __init__(self) -> None:
        lines = [line.split(" | ") for line in _PHRASES.read_text("utf-8").splitlines()]
        self.phrases = [phrase for line in lines for phrase in line]
        self._starts = np.cumsum([0, *map(len, lines[:-1])])
        self._vectors: Scores | None = None

    def vectors(self, space: VectorSpace) -> Scores:
        if self._vectors is None:
            is_known = space.embedder and space.embedder.name == MiniLM.name
            rows = np.load(_VECTORS) if is_known else space.embed(self.phrases)
            rows = np.asarray(rows, np.float32)
            self._vectors = rows / np.linalg.norm(rows, axis=1, keepdims=True)
        return self._vectors

    def of(self, space: VectorSpace, texts: Scores, scale: Scale, margin: float) -> Scores:
        """How near each text's vector is to each topic: 0 unless within `margin` of its nearest."""
        cosines = np.maximum.reduceat(texts @ self.vectors(space).T, self._starts, axis=1)
        near = scale(cosines)
        least = np.maximum(near.max(axis=1, keepdims=True) - margin, _NEAR)
        return np.where(near >= least, near, 0).astype(np.float32)


if __name__ == "__main__":
    packed = VectorSpace(MiniLM()).pack(Topics().phrases)
    np.save(_VECTORS, np.array([np.frombuffer(row or b"", np.int8) for row in packed]))
