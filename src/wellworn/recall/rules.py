"""Puts the rules that bear on a query at the head of its ranking, and keeps the others out."""

import re
from dataclasses import replace

import numpy as np

from wellworn.core.scope import Scope
from wellworn.facts.rules import book
from wellworn.facts.rules.meaning import meaning as read_rule
from wellworn.index.arrays import Scores
from wellworn.recall.hits import Hit
from wellworn.recall.ranking import Meaning
from wellworn.recall.request import Request
from wellworn.recall.topics import Topics
from wellworn.records import Fact, Record, StoredMessage
from wellworn.store import records
from wellworn.text.terms import terms

# A rule's bearing adds up its cosine with the query, their shared topic, and their shared words.
_TOPIC_WEIGHT, _WORD_WEIGHT = 0.8, 0.1
_RULE_MARGIN, _QUERY_MARGIN = 0.08, 0.12
_BEARS = 0.24
_SHARE_OF_BEST = 0.4
_MOST_SHOWN = 12
_LEAD = 1.0
_ASKS_FOR_RULES = re.compile(
    r"\b(?:my|our) (?:standing )?(?:rules|instructions|constraints|restrictions|conventions)\b", re.I
)


def with_rules(
    scope: Scope, request: Request, meaning: Meaning | None, ranked: list[Hit]
) -> list[Hit]:
    """A question about the past is left to the ranking, which knows the rules that held then."""
    if "fact" not in request.kinds or request.as_of or not request.query:
        return ranked
    found = [each for home in scope.readable for each in _bearings(home, request, meaning)]
    if not found:
        return ranked
    found.sort(key=lambda pair: pair[0], reverse=True)
    least = max(_BEARS, _SHARE_OF_BEST * found[0][0])
    if _ASKS_FOR_RULES.search(request.query):
        least = -np.inf
    bearing = [(score, rule) for score, rule in found if score >= least][:_MOST_SHOWN]
    top = max((hit.score for hit in ranked), default=0.0)
    leading = [
        Hit(rule, {"rule": top + _LEAD + max(score, 0)}, relevance=float(np.clip(2 * score, 0.5, 1)))
        for score, rule in bearing
    ]
    return leading + _others(scope, request, ranked, [rule for _, rule in bearing])


def _bearings(scope: Scope, request: Request, meaning: Meaning | None) -> list[tuple[float, Fact]]:
    with scope.read() as tx:
        rules = book.by_seq(tx)
    if not rules:
        return []
    asked = set(terms(request.query))
    shared = np.array([len(asked & read_rule(rule.text).matter) for rule in rules.values()])
    if meaning is None:
        scores = _BEARS * np.minimum(shared, 2)
    else:
        scores = _WORD_WEIGHT * np.minimum(shared, 2) + _nearness(scope, list(rules), meaning)
    return [
        (float(score), rule)
        for score, rule in zip(scores, rules.values(), strict=True)
        if request.allows(rule) and rule.id not in request.exclude
    ]


def _nearness(scope: Scope, seqs: list[int], meaning: Meaning) -> Scores:
    stored, nothing = scope.vectors(seqs), np.zeros_like(meaning.vector)
    vectors = np.array([stored.get(seq, nothing) for seq in seqs])
    topics, space, baseline = scope.engine.part(Topics), scope.engine.space, meaning.baseline
    theirs = topics.of(space, vectors, baseline, _RULE_MARGIN)
    own = topics.of(space, meaning.vector[None], baseline, _QUERY_MARGIN)
    cosines = (vectors @ meaning.vector - baseline) / (1 - baseline)
    return np.asarray(cosines + _TOPIC_WEIGHT * np.minimum(theirs, own).max(axis=1), np.float32)


def _others(scope: Scope, request: Request, ranked: list[Hit], shown: list[Fact]) -> list[Hit]:
    """The ranking without what the shown rules already say, and without the other rules.

    A caller who gives a `limit` is searching, and may find any rule.
    """
    asked, top = set(terms(request.query)), max((hit.score for hit in ranked), default=0.0)
    dropped = [(rule, _dropped_values(scope, rule)) for rule in shown if rule.version > 1]
    kept = []
    for hit in ranked:
        record = hit.record
        is_aside = book.is_rule(record) and request.limit is None and hit.score < top
        if is_aside or book.restates(record, shown):
            continue
        if isinstance(record, StoredMessage):
            if request.limit is None and _adds_nothing(record, shown, asked):
                continue
            if any(record.at <= rule.at and _echoes(record, rule, old) for rule, old in dropped):
                hit.record = replace(record, status="outdated")
        kept.append(hit)
    return kept


def _adds_nothing(message: StoredMessage, shown: list[Fact], asked: set[str]) -> bool:
    """Whether a shown rule was drawn from it, and the query names nothing else that it says."""
    said = {term for rule in shown if message.id in rule.sources for term in terms(rule.text)}
    return bool(said) and asked.isdisjoint(set(terms(message.text)) - said)


def _dropped_values(scope: Scope, rule: Fact) -> set[str]:
    """What only a rule's earlier versions asked for, such as the prefix 'x_'."""
    home = next(readable for readable in scope.readable if readable.name == rule.scope)
    with home.read() as tx:
        versions = records.history(tx, rule)
    earlier = {value for old in versions for value in read_rule(old.text).choices}
    return earlier - read_rule(rule.text).choices


def _echoes(message: Record, rule: Fact, old_values: set[str]) -> bool:
    """Whether it repeats a replaced rule, as in the reply "Sure, I'll start them with 'x_'"."""
    text = message.text.casefold()
    if message.id in rule.sources or not old_values:
        return False
    return any(re.search(rf"(?<!\w){re.escape(value)}(?!\w)", text) for value in old_values)
