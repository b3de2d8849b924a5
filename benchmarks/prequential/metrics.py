"""Scores from 0 to 1 for a reply against the accepted answers."""

import re
from collections import Counter
from collections.abc import Sequence

_ARTICLES = {"a", "an", "the"}
_LATEX_LAYOUT = re.compile(r"\\left|\\right|\\[!,; ]|[\s$]")


def token_f1(reply: str, answers: Sequence[str]) -> float:
    """The best overlap of words with any answer, ignoring case, punctuation and articles."""
    return max(_f1(Counter(_words(reply)), Counter(_words(answer))) for answer in answers)


def exact(reply: str, answers: Sequence[str]) -> float:
    return float(any(_words(reply) == _words(answer) for answer in answers))


def contains(reply: str, answers: Sequence[str]) -> float:
    """The share of the answers that the reply holds as whole words."""
    said = f" {' '.join(_words(reply))} "
    return sum(f" {' '.join(_words(answer))} " in said for answer in answers) / len(answers)


def boxed(reply: str, answers: Sequence[str]) -> float:
    """Whether the last `\\boxed{...}` is an answer, letter for letter apart from layout."""
    return float(any(_formula(reply) == _formula(answer) for answer in answers))


METRICS = {"f1": token_f1, "exact": exact, "contains": contains, "boxed": boxed}


def _words(text: str) -> list[str]:
    words = re.sub(r"[^\w\s]", "", text.lower()).split()
    # The "A" of a multiple choice is no article.
    return [word for word in words if word not in _ARTICLES] or words


def _f1(said: Counter[str], wanted: Counter[str]) -> float:
    shared = (said & wanted).total()
    return 2 * shared / (said.total() + wanted.total()) if shared else 0.0


def _formula(text: str) -> str:
    _, box, rest = text.rpartition("\\boxed{")
    formula = _up_to_closing_brace(rest) if box else text
    return re.sub(r"\\[dt]frac", r"\\frac", _LATEX_LAYOUT.sub("", formula))


def _up_to_closing_brace(text: str) -> str:
    depth = 1
    for position, character in enumerate(text):
        depth += {"{": 1, "}": -1}.get(character, 0)
        if depth == 0:
            return text[:position]
    return text
