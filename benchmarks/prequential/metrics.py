"""Scores from 0 to 1 for a reply against the accepted answers."""

import re
from collections import Counter
from collections.abc import Sequence

_ARTICLES = {"a", "an", "the"}
_BOX = re.compile(r"\\(?:boxed|fbox)\s*(?:\{|([^\s$]+))")
# Each makes two ways to write one answer the same.
_SPELLINGS = [
    (r"(?<=[\d}])\s*\\(?:text|mbox)\{ [^{}]*\}(?:\^\d)?$", ""),  # a unit
    (r"\\(?:text|textbf|mbox|mathrm)\{([^{}]*)\}", r"\1"),
    (r"(?<=\d)(?:\{,\}|,\\!)(?=\d{3})", ""),
    (r"\\left|\\right|(?<!\\)\\[!,; ]|\\?[$%]|\s|\^\{?\\circ\}?", ""),
    (r"\\[dt]frac", r"\\frac"),
    (r"\\(frac|sqrt)(\w)", r"\\\1{\2}"),
    (r"(\\frac\{\w+\})(\w)", r"\1{\2}"),
    (r"^\w{1,2}=(?!.*=)", ""),
    (r"(?<!\d)\.(?=\d)", "0."),
    (r"^0\.5$", "1/2"),
    (r"^(-?)(\d+)/(\d+)$", r"\1\\frac{\2}{\3}"),
    (r"^\\frac\{-(\d+)\}", r"-\\frac{\1}"),
]


def token_f1(reply: str, answers: Sequence[str]) -> float:
    """The best overlap of words with any answer, ignoring case, punctuation and articles."""
    return max(_f1(Counter(_words(reply)), Counter(_words(answer))) for answer in answers)


def exact(reply: str, answers: Sequence[str]) -> float:
    return float(any(_words(reply) == _words(answer) for answer in answers))


def contains(reply: str, answers: Sequence[str]) -> float:
    """The share of the answers that the reply holds as whole words."""
    said = f" {' '.join(_words(reply))} "
    return sum(f" {' '.join(_words(answer))} " in said for answer in answers) / len(answers)


def contains_any(reply: str, answers: Sequence[str]) -> float:
    return float(contains(reply, answers) > 0)


def chosen(reply: str, choices: Sequence[str]) -> str:
    """The one choice that the reply is closest to. If there is none, the reply itself."""
    scores = [exact(reply, [choice]) + token_f1(reply, [choice]) for choice in choices]
    best = max(scores)
    return choices[scores.index(best)] if best >= 0.5 and scores.count(best) == 1 else reply


def boxed(reply: str, answers: Sequence[str]) -> float:
    """Whether the last `\\boxed{...}` is an answer, apart from layout and units."""
    return float(any(_formula(reply) == _formula(answer) for answer in answers))


def in_box(text: str) -> str | None:
    """What the text's last box holds."""
    if not (boxes := list(_BOX.finditer(text))):
        return None
    return boxes[-1][1] or _up_to_closing_brace(text[boxes[-1].end() :])


METRICS = {
    "f1": token_f1,
    "exact": exact,
    "contains": contains,
    "contains_any": contains_any,
    "boxed": boxed,
}


def _words(text: str) -> list[str]:
    words = re.sub(r"[^\w\s]", "", text.lower()).split()
    # The "A" of a multiple choice is no article.
    return [word for word in words if word not in _ARTICLES] or words


def _f1(said: Counter[str], wanted: Counter[str]) -> float:
    shared = (said & wanted).total()
    return 2 * shared / (said.total() + wanted.total()) if shared else 0.0


def _formula(text: str) -> str:
    formula = (in_box(text) or text).strip()
    for pattern, plain in _SPELLINGS:
        formula = re.sub(pattern, plain, formula)
    return formula


def _up_to_closing_brace(text: str) -> str:
    depth = 1
    for position, character in enumerate(text):
        depth += {"{": 1, "}": -1}.get(character, 0)
        if depth == 0:
            return text[:position]
    return text
