"""Narrow questions about one turn, which even a small model answers better than it reads a chat."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias, TypeVar

from wellworn.engine.scope import Scope, consult, most_that_fit
from wellworn.facts.claim import Claim
from wellworn.facts.excerpts import Excerpt, Turn
from wellworn.records import Fact
from wellworn.text.spans import clip

#: So that one turn cannot cost dozens of calls.
_MOST_FOR_A_TURN = 6
_STATEMENT_CHARACTERS = 500

T = TypeVar("T")

Answer: TypeAlias = Literal["changed", "holds", "unrelated", "unclear"]
#: Any other news means that the fact holds. Without those choices, a small model calls it an end.
_ANSWERS: dict[str, Answer] = {
    "ended": "changed",
    "replaced": "changed",
    "unrelated": "unrelated",
    "unclear": "unclear",
}


@dataclass(frozen=True)
class _Change:
    means: str
    """Asked for first: a model judges better once it has put the turn in its own words."""
    news: Literal["mention", "trouble", "pause", "unrelated", "ended", "replaced", "unclear"]


@dataclass(frozen=True)
class _Kind:
    kind: Literal["remark", "request", "limit", "instruction"]


@dataclass(frozen=True)
class _Check:
    shown: Literal["yes", "no"]


def is_borne_out(
    scope: Scope, claim: str, turns: Sequence[Turn], known: Sequence[str], temperature: float = 0.0
) -> bool:
    """The second check: the model is asked about this one claim, with no hint that it is its own.

    A model that misreads a whole conversation is seldom wrong about so narrow a question.
    `turns` is the cited turn, after any that explain it. `known` is the facts that lent it words.
    """

    def variables(count: int) -> dict[str, Any]:
        return {"claim": claim, "turns": turns[-count:], "known": known}

    count = most_that_fit(scope, "fact_check", _Check, len(turns), variables) or 1
    reply = consult(scope, "fact_check", _Check, temperature=temperature, **variables(count))
    return reply.shown == "yes"


class Questions:
    """Asks about changes and rules in one excerpt, at most `_MOST_FOR_A_TURN` times a turn."""

    def __init__(self, scope: Scope, excerpt: Excerpt, temperature: float) -> None:
        self._scope, self._excerpt, self._temperature = scope, excerpt, temperature
        self._left = _MOST_FOR_A_TURN * len(excerpt.new)

    def about_change(self, earlier: Fact | Claim, turn: Turn) -> Answer:
        statement = clip(earlier.text, _STATEMENT_CHARACTERS)
        reply = self._ask("fact_change", _Change, turn, statement=statement)
        return _ANSWERS.get(reply.news, "holds") if reply else "unclear"

    def kind_of(self, words: str, turn: Turn) -> str | None:
        instructions = self._scope.settings.fact_instructions
        reply = self._ask("rule_check", _Kind, turn, words=words, instructions=instructions)
        return reply.kind if reply else None

    def _ask(self, template: str, shape: type[T], turn: Turn, **given: object) -> T | None:
        """`None` if enough has been asked, or the question is too long for the model."""
        options = ([turn], self._excerpt.setting_of(turn))

        def variables(option: int) -> dict[str, Any]:
            return {**given, "turns": options[option - 1]}

        fullest = most_that_fit(self._scope, template, shape, len(options), variables)
        if not (fullest and self._left):
            return None
        self._left -= 1
        chosen = variables(fullest)
        return consult(self._scope, template, shape, temperature=self._temperature, **chosen)
