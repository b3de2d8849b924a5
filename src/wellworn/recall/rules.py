"""Puts the rules that bear on a query at the head of its ranking, and keeps the others out."""

from wellworn.core.scope import Scope
from wellworn.facts.rules import book
from wellworn.recall.hits import Hit
from wellworn.recall.ranking import Meaning
from wellworn.recall.request import Request
from wellworn.records import Fact

_BEARS = 0.25
_LEAD = 1.0


def with_rules(
    scope: Scope, request: Request, meaning: Meaning | None, ranked: list[Hit]
) -> list[Hit]:
    """A question about the past is left to the ranking, which knows the rules that held then."""
    if "fact" not in request.kinds or request.as_of or not request.query:
        return ranked
    found = [each for home in scope.readable for each in _bearings(home, request, meaning)]
    if not found:
        return ranked
    top = max((hit.score for hit in ranked), default=0.0)
    first = {hit.record.id for hit in ranked if hit.score == top}
    leading = [
        Hit(rule, {"rule": top + _LEAD + bearing}, relevance=min(1.0, 0.5 + bearing))
        for bearing, rule in sorted(found, key=lambda pair: -pair[0])
        if bearing >= _BEARS or rule.id in first
    ]
    shown = [hit.record for hit in leading if isinstance(hit.record, Fact)]
    rest = [hit for hit in ranked if not book.restates(hit.record, shown)]
    return leading + rest


def _bearings(scope: Scope, request: Request, meaning: Meaning | None) -> list[tuple[float, Fact]]:
    with scope.read() as tx:
        rules = {
            seq: rule
            for seq, rule in book.by_seq(tx).items()
            if request.allows(rule) and rule.id not in request.exclude
        }
    vectors = scope.vectors(rules) if rules and meaning else {}
    return [
        (float(vectors[seq] @ meaning.vector) if seq in vectors and meaning else 0.0, rule)
        for seq, rule in rules.items()
    ]
