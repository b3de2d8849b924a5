"""Patterns: their small language, and the book that holds ours and the user's.

A phrasing is plain words with `(one|of these)`, `[optional words]`, `<list>` for a word from a
list, and `{reader}` for a value. It is not a regular expression, so a user's cannot run away.
"""

import re
import tomllib
from collections import defaultdict
from collections.abc import Iterator
from functools import cache, cached_property, lru_cache
from itertools import pairwise
from pathlib import Path

import msgspec

from wellworn.errors import InvalidInput
from wellworn.facts.claim import ENDS_BY
from wellworn.facts.extractor.values import READERS, Reader, ending_in
from wellworn.settings.facts import FactPattern
from wellworn.text.calendar import MONTHS, WEEKDAYS

_TOKEN = re.compile(r"\{\w+\}|<\w+>|[()\[\]|,$]|[^\s()\[\]|,${}<>]+|\S")
_SYNTAX = {"(": "(?:", ")": ")", "[": "(?:", "]": ")?", "|": "|", ",": ","}
_CLAUSE_END = (
    r"(?= ?(?:$|[,.;!)–—](?! ?\d)|- |(?:and|but|so|because|now|anymore|too|again"
    r"|last|this|since|recently"
    r"|yesterday|these days|(?:a few|\w+) \w+ ago|for (?:\w+ ){0,2}years"
    rf"|(?:in|on) (?:\d{{4}}|{'|'.join((*MONTHS, *WEEKDAYS))}))\b))"
)
_FIELDS = {"subject", "speaker", "value", "said"}
_MAX_GROUPS, _MAX_VALUES = 8, 2


class _Book(msgspec.Struct):
    words: dict[str, str]
    cues: dict[str, str]
    same: dict[str, str]
    pattern: list[FactPattern]


class Phrasing:
    """One way of saying a pattern, compiled when it is first needed."""

    def __init__(self, source: str, pattern: FactPattern) -> None:
        self.pattern = pattern
        self.tokens: list[str] = _TOKEN.findall(source)
        self.slots = [token[1:-1] for token in self.tokens if token.startswith("{")]

    def read(self, predicate: str) -> Iterator[tuple[dict[str, str], str]]:
        """For each value that the predicate gives: the template's fields, and the unread text."""
        match = self.regex.match(predicate)
        if match is None:
            return
        fields = {name: text.strip() for name, text in match.groupdict("").items()}
        if not self.slots:
            yield fields | {"said": match.group().strip()}, predicate[match.end() :]
            return
        *inner, last = self.slots
        if not all(_reads_whole(slot, fields[slot]) for slot in inner):
            return
        values, rest = reader(last)(fields[last])
        if rest and not self.tokens[-1].startswith("{"):
            return
        said = predicate[: match.start(last)].strip()
        for value in values:
            yield (
                fields | {last: value, "value": value, "said": said},
                rest + predicate[match.end() :],
            )

    @cached_property
    def regex(self) -> re.Pattern[str]:
        *body, last = self.tokens
        ending = rf" (?P<{last[1:-1]}>.+)" if last.startswith("{") else _translate(last)
        return re.compile("".join(map(_translate, body)) + ending, re.IGNORECASE)


class Patterns:
    """Phrasings by whom they are said of and their first word, so that few are ever tried."""

    def __init__(self, patterns: list[FactPattern]) -> None:
        self._by_opening: dict[tuple[str, str], list[Phrasing]] = defaultdict(list)
        for pattern in patterns:
            for phrasing in (Phrasing(source, pattern) for source in pattern.match):
                for word in _openings(phrasing.tokens):
                    self._by_opening[pattern.subject, word].append(phrasing)

    def opening_with(self, subject: str, predicate: str) -> list[Phrasing]:
        return self._by_opening.get((subject, predicate.partition(" ")[0].lower()), [])


@lru_cache(maxsize=32)
def patterns_with(extra: tuple[FactPattern, ...]) -> Patterns:
    """The built-in patterns, after the user's, which therefore win."""
    for pattern in extra:
        for source in pattern.match:
            _check(source, pattern)
    return Patterns([*extra, *_book().pattern])


def attributes() -> dict[str, bool]:
    """The built-in attributes, and whether each holds one value at a time."""
    return {
        pattern.attribute: pattern.exclusive
        for pattern in _book().pattern
        if "{" not in pattern.attribute and not pattern.attribute.startswith(ENDS_BY)
    }


def usual_name(attribute: str) -> str:
    """What the attribute's synonyms share: a new "boss" replaces the old "manager"."""
    return _book().same.get(attribute, attribute)


def cues(attribute: str) -> str:
    """Words that a question about the attribute may use, and its facts' text may lack."""
    return _book().cues.get(attribute, "")


@cache
def word_list(name: str) -> frozenset[str]:
    entries = {" ".join(entry.split()) for entry in _book().words[name].split(",")}
    included = {entry for entry in entries if entry.startswith("<")}
    return frozenset(entries - included).union(*(word_list(entry[1:-1]) for entry in included))


def any_of(name: str) -> str:
    """A regular expression for the words of a list, longest first."""
    return "|".join(map(re.escape, sorted(word_list(name), key=lambda word: (-len(word), word))))


@cache
def reader(name: str) -> Reader:
    return READERS.get(name) or ending_in(word_list(name))


@cache
def _book() -> _Book:
    written = Path(__file__).with_name("english.toml").read_text(encoding="utf-8")
    return msgspec.convert(tomllib.loads(written), _Book)


def _reads_whole(slot: str, text: str) -> bool:
    values, rest = reader(slot)(text)
    return bool(values) and not rest


def _translate(token: str) -> str:
    if token.startswith("{"):
        return rf" (?P<{token[1:-1]}>[^,;]{{1,60}}?)(?![\w-])"
    if token.startswith("<"):
        return rf" ?(?P<{token[1:-1]}>{any_of(token[1:-1])})(?![\w-])"
    if token == "$":
        return _CLAUSE_END
    return _SYNTAX.get(token) or rf" ?{re.escape(token)}(?![\w-])"


def _openings(tokens: list[str]) -> set[str]:
    """The words that a phrasing can start with: its first, or those of its first choice."""
    if tokens[0].startswith("<"):
        return {entry.split()[0] for entry in word_list(tokens[0][1:-1])}
    if tokens[0] != "(":
        return {tokens[0].lower()}
    choice = tokens[: tokens.index(")")]
    return {word.lower() for mark, word in pairwise(choice) if mark in "(|"}


def _check(source: str, pattern: FactPattern) -> None:
    if problem := _problem(Phrasing(source, pattern)):
        raise InvalidInput(f"The fact pattern {source!r} {problem}. See docs/facts.md.")


def _problem(phrasing: Phrasing) -> str | None:
    tokens, pattern = phrasing.tokens, phrasing.pattern
    lists = {token[1:-1] for token in tokens if token.startswith("<")}
    known = _book().words.keys()
    if not re.match(r"<|\(? ?[\w']", " ".join(tokens)):
        return "must start with a word, or a choice of words"
    lists |= {pattern.unless} if pattern.unless else set()
    if unknown := (lists - known) | (set(phrasing.slots) - known - READERS.keys()):
        return f"names no known reader or list: {', '.join(sorted(unknown))}"
    if len(phrasing.slots) > _MAX_VALUES or tokens.count("(") + tokens.count("[") > _MAX_GROUPS:
        return f"may have {_MAX_VALUES} values and {_MAX_GROUPS} brackets at most"
    try:
        fields = _FIELDS | phrasing.regex.groupindex.keys()
    except re.error:
        return "has unbalanced brackets, or uses one reader twice"
    templates = f"{pattern.text} {pattern.entity} {pattern.attribute} {pattern.value}"
    available = fields if phrasing.slots or "{value}" not in pattern.value else fields - {"value"}
    if missing := set(re.findall(r"\{(\w+)\}", templates)) - available:
        return f"gives nothing for {', '.join(sorted(missing))}"
    return None
