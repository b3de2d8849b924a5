"""Reads a short note in German, Spanish or Chinese as a subject and one value.

"Die Miete beträgt 950 Euro" and "Die Miete wurde auf 1020 Euro erhöht" both give a number of euros
for {miete}. Every word that `languages.toml` does not list stays in the subject, the value or its
unit, so a word that is not understood keeps two notes apart.
"""

import re
import tomllib
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache, lru_cache
from importlib.resources import files
from typing import Literal, NamedTuple

from wellworn.text.english import STOP_WORDS
from wellworn.text.spans import sentences, without_envelope
from wellworn.text.terms import fold

_MAX_CHARACTERS, _MAX_HINTING = 160, 1000
_MAX_UNIT = 3
_AMOUNTS = ("day", "clock", "duration", "number")
_ONE_VALUE = ("home", "work", "name", "place")
_VERBS = ("is", "measure", *_ONE_VALUE)

_HAN = re.compile("[\u4e00-\u9fff]")
_ONLY_ENGLISH = STOP_WORDS - {"a", "also", "am", "an", "has", "he", "her", "in", "me", "no", "so"}
_ONLY_ENGLISH -= {"was", "will"}
_TOKEN = re.compile(r"(?P<number>\d+(?:[.,:/-]\d+)*)|[\u4e00-\u9fff]|[^\W_\u4e00-\u9fff]+|[$€£¥%]")
_ASKS_OR_QUOTES = re.compile('[?¿？"“”„«»「`]')
_SECOND_CLAUSE = re.compile(r"[,;] |[，；]")


class _Token(NamedTuple):
    role: str
    """A key of `languages.toml`, or `word`."""
    text: str


@dataclass(frozen=True)
class ForeignStatement:
    subject: tuple[str, ...]
    verb: _Token | None
    kind: str
    """What its amount measures, or `word`."""
    value: frozenset[str]
    unit: frozenset[str]
    """The words after an amount."""
    is_news: bool
    is_qualified: bool = False
    """It has other words than the amount after its verb."""
    language: str = ""

    @property
    def topic(self) -> str:
        return f"subject {' '.join(self.subject)}"

    def verdict(self, new: "ForeignStatement") -> Literal["read", "doubt"] | None:
        """Whether a later statement of the same speaker replaces this one, or only may."""
        if self.subject != new.subject or new.value <= self.value:
            return None
        if self.kind == new.kind == "word":
            return self._by_words(new)
        verbs = {verb for verb in (self.verb, new.verb) if verb and verb.role != "is"}
        if self.kind != new.kind or len(verbs) > 1:
            return None
        if not new.unit <= self.unit:  # The word that it adds may tell of the change.
            return "doubt" if self.unit < new.unit else None
        if self.value <= new.value:  # "On Monday", then "on Monday at ten".
            return None
        is_repeated = self.verb and self.verb == new.verb and self.unit == new.unit
        # Anna can be in the office on Mondays and on Fridays.
        is_one_of_many = self.kind in ("day", "clock") and self.is_qualified
        return "read" if new.is_news or (is_repeated and not is_one_of_many) else "doubt"

    def is_sibling(self, new: "ForeignStatement") -> bool:
        """Whether the later one plainly says the same kind of thing about another subject."""
        one, other = set(self.subject), set(new.subject)
        is_alike = (self.language, self.kind) == (new.language, new.kind)
        is_alike &= self.kind != "word" or self.verb in (None, new.verb)
        return bool(is_alike and new.verb and one - other and other - one)

    def _by_words(self, new: "ForeignStatement") -> Literal["read", "doubt"] | None:
        roles = {verb.role for verb in (self.verb, new.verb) if verb}
        if self.value <= new.value or len(roles - {"is"}) > 1:
            return None
        has_one_value = new.verb and len(roles) == 1 and new.verb.role in _ONE_VALUE
        if has_one_value:
            return "read" if new.is_news else "doubt"
        # People say much about themselves, and little of it replaces anything.
        return "doubt" if new.is_news and self.subject != ("me",) else None


@lru_cache(maxsize=4096)
def foreign_statement(text: str) -> ForeignStatement | None:
    """For one plain clause that gives one thing a value."""
    text = without_envelope(text)
    if len(text) > _MAX_CHARACTERS or _ASKS_OR_QUOTES.search(text) or _SECOND_CLAUSE.search(text):
        return None
    language, said = _tokens(text)
    if not said or len(sentences(text)) != 1 or any(t.role == "unsettled" for t in said):
        return None
    found = _with_amount(said) if any(t.role in _AMOUNTS for t in said) else _with_words(said)
    return found and replace(found, language=language)


def language_of(text: str) -> str:
    """Which of these languages it seems to be in: "de", "es", "zh", or none."""
    return _tokens(text[:_MAX_HINTING])[0]


def tells_of_change(text: str) -> bool:
    """Whether a text in one of these languages has a word that announces a change or an end."""
    if _ASKS_OR_QUOTES.search(text):
        return False
    _, said = _tokens(text[:_MAX_HINTING])
    return any(token.role in ("news", "ending") for token in said)


def _with_amount(said: list[_Token]) -> ForeignStatement | None:
    """The last amount is the value. One before it is part of a name, as in "Raum 4"."""
    stop = max(place for place, token in enumerate(said) if token.role in _AMOUNTS) + 1
    start = stop
    while start and said[start - 1].role in _AMOUNTS:
        start -= 1
    before, amount, after = said[:start], said[start:stop], said[stop:]
    unit = frozenset(_content(after))
    if not _content(before) or len(unit) > _MAX_UNIT or any(t.role in _VERBS for t in after):
        return None
    verb = next((token for token in before if token.role in _VERBS), None)
    return ForeignStatement(
        subject=tuple(sorted(_content(before))),
        verb=verb,
        kind=next(kind for kind in _AMOUNTS if any(token.role == kind for token in amount)),
        value=frozenset(token.text for token in amount),
        unit=unit,
        is_news=any(token.role == "news" for token in said),
        is_qualified=bool(unit or (verb and _content(before[before.index(verb) :]))),
    )


def _with_words(said: list[_Token]) -> ForeignStatement | None:
    """The subject comes before the verb. In Chinese, "改成" and its like are that verb."""
    verbs = [place for place, token in enumerate(said) if token.role in _VERBS]
    news = [place for place, token in enumerate(said) if token.role == "news"]
    if not (verbs or news):
        return None
    place = verbs[0] if verbs else news[-1]
    verb, after = said[place] if verbs else None, said[place + 1 :]
    # "Jetzt wohne ich in Ulm" and "vivo en Lugo" are about the speaker.
    is_inverted = bool(after) and after[0].text == "ich"
    subject = _content([*said[:place], *after[:is_inverted]])
    if not subject and verb and verb.text.endswith("o"):
        subject = ["me"]
    if not subject or not (value := _content(after[is_inverted:])):
        return None
    return ForeignStatement(
        tuple(sorted(subject)), verb, "word", frozenset(value), frozenset(), bool(news)
    )


def _content(said: list[_Token]) -> list[str]:
    kept = ("word", "ending", *_AMOUNTS)
    return [t.text if t.role in kept else "me" for t in said if t.role in (*kept, "me")]


def _tokens(text: str) -> tuple[str, list[_Token]]:
    """The language that knows most of its words, and its reading. Nothing, if it may be English."""
    folded = " ".join(fold(text).split())
    if _HAN.search(folded):
        language, said = "zh", list(_read(folded, "zh"))
    elif not _ONLY_ENGLISH.isdisjoint(re.findall(r"[\w']+", folded)):
        return "", []
    else:
        readings = ((each, list(_read(folded, each))) for each in ("de", "es"))
        language, said = max(readings, key=lambda reading: _known(reading[1]))
        if not _known(said):
            return "", []
    return language, [token for token in said if token.role != "light"]


def _known(said: list[_Token]) -> int:
    """How many of its words show the language. An English note can have "in", "a" or "April"."""
    others = ("word", "day", "number")
    return sum(token.role not in others and token.text not in STOP_WORDS for token in said)


def _read(folded: str, language: str) -> Iterator[_Token]:
    place, previous = 0, ""
    while plain := _TOKEN.search(folded, place):
        role, found = plain.lastgroup or "word", plain
        for listed_role, pattern in _patterns(language):
            listed = pattern.match(folded, plain.start())
            if listed and (listed.end() > found.end() or found is plain):
                role, found = listed_role, listed
        if role == "duration" and previous != "number":  # "Per minute" is a unit.
            role = "word"
        yield _Token(role, found[0])
        place, previous = found.end(), role


@cache
def _patterns(language: str) -> list[tuple[str, re.Pattern[str]]]:
    """One for each role. Of two that match as much, the first wins."""
    listings = tomllib.loads(files(__package__).joinpath("languages.toml").read_text("utf-8"))
    end = "" if language == "zh" else r"\b"
    patterns = []
    for role, listing in listings[language].items():
        entries = sorted(listing.split(), key=len, reverse=True)
        patterns.append((role, re.compile(f"(?:{'|'.join(entries).replace('_', ' ')}){end}")))
    return patterns
