"""What a query's wording says about the records that would answer it."""

import re
from dataclasses import dataclass
from datetime import datetime
from typing import Literal, Self

from wellworn.core.scope import Scope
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
_COUNTS_TIMES = re.compile(r"\bhow (?:often|many times)\b")
_ASKS_NAME = re.compile(r"\b(?:who|where|which|names?|called)\b")
_ABOUT_USER = re.compile(r"\b(?:i|my|me|we|our)\b")
_ABOUT_ASSISTANT = re.compile(
    r"(?<!can )(?<!could )\byou (?:[a-z]{2,12}ed|said|told|gave|wrote|made|sent|found)\b"
    r"|\b(?:did|have|had) you\b|\bremind me\b|\byour (?:answer|advice|suggestion|recommendation)"
)
_ASKS_HELP = re.compile(
    r"\b(?:should|can|could) (?:i|we)\b|\b(?:i|we) should\b|\bhow (?:do (?:i|we)|to)\b"
    r"|\b(?:can|could|would) you\b|\b(?:suggest(?:ions)?|recommend(?:ations)?|tips|advice|ideas)\b"
    r"|\bwhat are some\b|^(?:please|help|write|draft|make|create|plan|book|add|fix|explain)\b"
)
_ASKS_SUMMARY = re.compile(r"\b(?:summar(?:y|i[sz]e)|sum up|overview|recap|catch me up)\b")
_ASKS_HISTORY = re.compile(
    r"\b(?:over time|timeline|(?:history|story) of|so far|throughout|(?:in|the|what|which) order)\b"
    r"|\bhow (?:has|have|did)\b.{1,80}\b(?:gone|go|been|changed?|evolved?|developed|progressed)\b"
)
_ASKS_LIST = re.compile(
    r"\b(?:what|which) (?:\w+ ){0,3}\w+[^\Ws]s (?:\w+ ){0,2}(?:has|have|did|do|does|are|were)\b"
    r"|\b(?:what|where|who) (?:are|were|has|have)\b|\bhow many\b"
    r"|\b(?:list|all the|all my|everything)\b"
)
_ASKS_WHETHER = re.compile(r"\bn?ever\b|^(?:have|has|did|do|does) (?!you)")
_NAME = re.compile(r"\b(\w+)(?:['’]s\b)? ?")
_ASKS_MEMORY = re.compile(
    r"\b(?:did|have|had|was|were) (?:i|we)\b|\bour (?:\w+ )?(?:conversation|discussion|chat)s\b"
    r"|\b(?:i|we)(?:'ve)? (?:said|mentioned|brought up|discussed|talked about)\b"
)
_OPENS_A_QUESTION = re.compile(
    r"(?:wh(?:at|ich|en|ere|o)|how|did|have|had|was|were|summari[sz]e"
    r"|(?:can|could) you (?:list|summari[sz]e|walk me|remind me|(?:give|provide).{,30}summary))\b"
)
_WANTS_ADVICE = re.compile(r"\b(?:should|suggest|recommend)\b")
_COMPARES = re.compile(r"\b(?:between|compared?|different|across|both|before|after)\b")
_ABOUT_THE_PAST = re.compile(r"\b(?:did|was|were|had|ago|ever)\b")
_ABOUT_THE_START = re.compile(
    r"\b(?:(?:previous|original|initial|former)(?:ly)?|used to|at first)\b"
)
# These ask what took place without saying what it was about.
_EMPTY_TERMS = frozenset(terms("happen go say tell talk discuss chat anything everything up"))
# In a request for a summary or a history, these describe the answer and not its subject.
_FRAMING_TERMS = _EMPTY_TERMS.union(
    terms(
        "summary summarize summarise sum overview recap timeline history story far list order"
        " give provide walk through mention bring conversation session throughout across"
        " over time only item different various aspect topic detail key main include complete full"
        " comprehensive brief quick develop evolve progress"
    )
)


@dataclass(frozen=True)
class Query:
    terms: tuple[int, ...]
    """Hashed, each once."""
    days: tuple[tuple[int, int], ...]
    """The first and last day, as ordinals, of each period that it names."""
    topic_size: int
    """How many of its terms say what it is about, apart from when."""
    now: datetime
    asks_when: bool
    asks_amount: bool
    asks_name: bool
    asks_help: bool
    """It wants advice or work done, rather than something remembered."""
    asks_summary: bool
    asks_many: bool
    """Its answer is a list, a count or a history, which takes many records."""
    counts_times: bool
    """It asks how often, so each repeat is part of the answer."""
    asks_whether: bool
    """It asks whether something was ever so, which a denial answers too."""
    looks_back: bool
    wants: Literal["latest", "earliest"] | None
    """Which statement answers it, if a thing was stated more than once."""
    about_user: bool
    about_assistant: bool

    @classmethod
    def read(cls, text: str, now: datetime) -> Self:
        folded = fold(text)
        about_assistant = bool(_ABOUT_ASSISTANT.search(folded))
        dates = find_dates(text, now)
        date_terms = {term for date in dates for term in terms(text[date.start : date.stop])}
        asks_summary = bool(_ASKS_SUMMARY.search(folded))
        asks_history = asks_summary or bool(_ASKS_HISTORY.search(folded))
        own_terms = terms(text)
        if asks_history:
            own_terms = [term for term in own_terms if term not in _FRAMING_TERMS] or own_terms
        asks_many = asks_history or bool(_ASKS_LIST.search(folded))
        looks_back = asks_history or about_assistant or bool(_ABOUT_THE_PAST.search(folded))
        asks_help = not looks_back and bool(_ASKS_HELP.search(folded))
        asks_when, asks_amount = bool(_ASKS_WHEN.search(folded)), bool(_ASKS_AMOUNT.search(folded))
        is_single = not _COMPARES.search(folded) and (
            asks_when or asks_amount or not (asks_help or asks_many)
        )
        wants: Literal["latest", "earliest"] | None = None
        if _ABOUT_THE_START.search(folded) and not (asks_history or about_assistant):
            wants = "earliest"
        elif is_single and not looks_back and all(date.last >= now.date() for date in dates):
            wants = "latest"
        return cls(
            terms=tuple(dict.fromkeys(map(hash_term, own_terms or stop_words(text)))),
            days=tuple((date.first.toordinal(), date.last.toordinal()) for date in dates),
            topic_size=len(set(own_terms) - date_terms - _EMPTY_TERMS),
            now=now,
            asks_when=asks_when,
            asks_amount=asks_amount,
            asks_name=bool(_ASKS_NAME.search(folded)),
            asks_help=asks_help,
            asks_summary=asks_summary,
            asks_many=asks_many,
            counts_times=bool(_COUNTS_TIMES.search(folded)),
            asks_whether=bool(_ASKS_WHETHER.search(folded)),
            looks_back=looks_back,
            wants=wants,
            about_user=bool(_ABOUT_USER.search(folded)) and not about_assistant,
            about_assistant=about_assistant,
        )


def asks_memory(text: str) -> bool:
    """Whether it is one question about what the user said or did, and sets no task."""
    folded = fold(text)
    first, *_ = re.split(r"[.?!\n]\s", folded, maxsplit=1)
    is_question = bool(_OPENS_A_QUESTION.match(first) and _ASKS_MEMORY.search(first))
    return is_question and not _WANTS_ADVICE.search(folded) and len(first) > len(folded) / 2


def searched_part(text: str) -> str:
    text = without_envelope(text)
    if len(text) <= MAX_SEARCHED_CHARS:
        return text.strip()
    half = MAX_SEARCHED_CHARS // 2
    return f"{text[:half]} {text[-half:]}"


def without_speakers(scope: Scope, text: str) -> str:
    """The query to embed. People do not say their own names, so a speaker's name would pull it
    towards the turns that greet them. The name is still searched for as a term.
    """
    capitalised = {word: terms(word) for word in _NAME.findall(text) if word.istitle()}
    hashes = {word: hash_term(own[0]) for word, own in capitalised.items() if own}
    if not hashes:
        return text
    with scope.read() as tx:
        speakers = scope.engine.indexes.get(tx).speakers_among(set(hashes.values()))
    rest = _NAME.sub(lambda word: "" if hashes.get(word[1]) in speakers else word[0], text)
    return rest if speakers and terms(rest) else text
