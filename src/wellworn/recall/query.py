"""What a query's wording says about the records that would answer it."""

import re
from dataclasses import dataclass
from datetime import datetime
from typing import Self

from wellworn.text.dates import find_dates
from wellworn.text.envelopes import without_envelope
from wellworn.text.terms import fold, hash_term, stop_words, terms

# A long query is a whole prompt, and a prompt states its subject at the start or at the end.
MAX_SEARCHED_CHARS = 2000

_ASKS_WHEN = re.compile(
    r"\bwhen\b|\bhow long\b|\b(?:what|which) (?:day|date|time|week|month|year)\b"
    r"|\bhow many (?:day|week|month|year)s\b"
)
_ASKS_AMOUNT = re.compile(r"\bhow (?:many|much|often|old|far)\b")
_ASKS_NAME = re.compile(r"\b(?:who|where|which|names?|called)\b")
_ABOUT_USER = re.compile(r"\b(?:i|my|me|we|our)\b")
_ABOUT_ASSISTANT = re.compile(
    r"(?<!can )(?<!could )\byou (?:[a-z]{2,12}ed|said|told|gave|wrote|made|sent|found)\b"
    r"|\b(?:did|have|had) you\b|\bremind me\b|\byour (?:answer|advice|suggestion|recommendation)"
)


@dataclass(frozen=True)
class Query:
    terms: tuple[int, ...]
    """Hashed, each once."""
    days: tuple[tuple[int, int], ...]
    """The first and last day, as ordinals, of each period that it names."""
    now: datetime
    asks_when: bool
    asks_amount: bool
    asks_name: bool
    about_user: bool
    about_assistant: bool

    @classmethod
    def read(cls, text: str, now: datetime) -> Self:
        folded = fold(text)
        about_assistant = bool(_ABOUT_ASSISTANT.search(folded))
        return cls(
            terms=tuple(dict.fromkeys(map(hash_term, terms(text) or stop_words(text)))),
            days=tuple((m.first.toordinal(), m.last.toordinal()) for m in find_dates(text, now)),
            now=now,
            asks_when=bool(_ASKS_WHEN.search(folded)),
            asks_amount=bool(_ASKS_AMOUNT.search(folded)),
            asks_name=bool(_ASKS_NAME.search(folded)),
            about_user=bool(_ABOUT_USER.search(folded)) and not about_assistant,
            about_assistant=about_assistant,
        )


def searched_part(text: str) -> str:
    text = without_envelope(text)
    if len(text) <= MAX_SEARCHED_CHARS:
        return text.strip()
    half = MAX_SEARCHED_CHARS // 2
    return f"{text[:half]} {text[-half:]}"
