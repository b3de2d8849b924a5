"""Patterns: their small language, and the book that holds ours and the user's.

A phrasing is plain words with `(one|of these)`, `[optional words]`, `<list>` for a word from a
list, and `{reader}` for a value. It is not a regular expression, so a user's cannot run away.

The *readers* come first. Each takes a value off the front of a text or refuses to, and returns the
values and the text that is left. A value that leans on its context ("it", "that place") is none.
"""

import re
import tomllib
from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import cache, cached_property, lru_cache
from itertools import pairwise
from pathlib import Path

import msgspec

from wellworn.errors import InvalidInput
from wellworn.settings import FactPattern
from wellworn.text.english import COMMON_WORDS, MONTHS, WEEKDAYS, word_set
from wellworn.text.entities import CAPITALISED

Reading = tuple[list[str], str]
Reader = Callable[[str], Reading]

_NOTHING: Reading = ([], "")
_MAX_WORDS = 8

_WORD = rf"(?:(?:St|Mt|Dr)\. )?(?:[A-Z]\.[A-Z]\.|{CAPITALISED}(?:'s(?= [A-Z]\w\w|[.,!]|$))?)"
_JOINT = r"(?:(?:of|de|del|da|van|von|am|upon|&) )?"
_PROPER = re.compile(rf"(?:the )?{_WORD}(?: {_JOINT}(?!I\b){_WORD}){{0,4}}(?![\w'/+])")
_REGION = re.compile(
    rf", (?!I\b){_WORD}(?: {_WORD})?(?=$|[.,;]| (?:and|but|with|now|last|in|for)\b)"
)
_END = re.compile(
    r"""[,;!?()\[\]¤–—\U0001f300-\U0001faff\u2600-\u27bf]|[.:](?!\w)|\ -|$
    |\ (?:and|or|but|because|since|so|as|though|although|while|which|who|that|where|too|also|now
        |anymore|any\ more|any\ longer|again|lately|recently|nowadays|these\ days|today|yesterday
        |tonight|right\ now|at\ all|at\ the\ moment|a\ lot|a\ bit|very\ much|more|the\ most|myself
        |after\ all|every|each|daily|twice|regularly|sometimes|a\ little|overall
        |in\ general|for\ sure
        |instead|either|already|obviously|unfortunately|sadly|up\ here|out\ here
        |lol|haha|rn|atm|tbh|tho|ngl|imo|lmao
        |btw|please|thanks|especially|fluently|named|called
        |(?:last|this|next)\ (?:night|week|weekend|month|year|spring|summer|autumn|fall|winter)
        |(?:(?:for|about|around|over|almost)\ )*(?:an?|a\ few|a\ couple\ of|\w+)
            \ (?:days?|weeks?|months?|years?)(?!\ old)
        |for\ (?:years|ages|a\ while))\b""",
    re.VERBOSE,
)
_CONTEXTUAL = re.compile(
    r"""^(?:to\ (?:know|hear|see|think|say|ask|be\ able)|how|what|when|where|why|that|both|all|some
        |any|each|such|being\ able|not|no|to$|one|so|very|more|most|much|about|with|in|on|at|for|of
        |by|like|too|been|a\ lot|a\ bit|a\ few|lots|is|are|was|and|or)\b
    |\b(?:i|me|you|your|yours|yourself|it|its|they|them|their|he|she|him|his|her|we|us|this|these
        |those|here|there|something|anything|everything|nothing|ones?
        |idea|ideas|same|other|how|what|then|trying\ out
        |is|are|was|were|has|have|had|will|would|can|could|does|did|not)\b
    |\b(?:the|a|an|to|of|in|on|at|for|with|about|from|my|our|by|than|be|doing|seeing|hearing
        |new|different|unique)$""",
    re.VERBOSE | re.IGNORECASE,
)
# "The colours" points at something in the conversation; "the sea" and "the Beatles" do not.
_STANDS_ALONE = re.compile(
    r"sea|ocean|beach|mountains|outdoors|countryside|rain|cold|heat|snow|sun|dark|gym|theat(?:re|er)"
    r"|opera|cinema|arts|piano|guitar|violin|[A-Z]\w+(?: (?:of|the|[A-Z]\w+)){0,4}"
)
_ENDS_IN_ARTICLE_AND_WORD = re.compile(r"\b(?:an?|the) [a-z]+$")
_ANOTHER_ADJECTIVE = re.compile(r", (?!(?:and|but|so|which|who|an?|the|my|it|he|she)\b)[a-z]")
_NO_QUOTES = str.maketrans("", "", '"“”')
_SEPARATOR = re.compile(r",? (?:and|or) (?:also )?|, ")
_REMARK_ON_A_SUGGESTION = re.compile(r"[^.;!]{0,60}\b(?:ideas?|options?|combo|suggestions?)\b")
_PREPOSITION = re.compile(r"(?<![\w-])(?:with|in|on|at|for|of|to|from|about|over)(?![\w-])")
_MODIFIER = re.compile(rf"{_PREPOSITION.pattern}|\b(?:living|based|working|by)\b")
_VERB_LIKE = re.compile(
    r"(?:live|work|like|love|hate|enjoy|prefer|speak|own|need|want|use|play|drive|find|feel|think"
    r"|know|make|get|go|try|keep|take|help|give|run|eat|drink|look|hope|see|plan)s?\b(?!-)"
    r"|(?:am|do|got|never|always|really|just|also|even|often|still|then|now|went|made|took)\b"
    r"|\w+(?:[^e]ed|ly)\b"
)
_NEVER_NAMES = COMMON_WORDS - {"april", "may", "june", "will"}
_NOT_NAMES = COMMON_WORDS | word_set("""
    constant fear hope peace town night home bed free fun hours pay cash peanuts tips pain poverty
    luxury student housing dorms suburbia chaos silence shorts jeans school college university
""")
_PARTICULAR = re.compile(rf"[\dA-Z@/]|\b(?:{'|'.join(MONTHS)})\b")


def name(text: str) -> Reading:
    """Capitalised words."""
    found = _PROPER.match(text)
    if found is None or found.group().lower() in _NEVER_NAMES:
        return _NOTHING
    return [found.group()], text[found.end() :]


def names(text: str) -> Reading:
    """A name, or a list of them: "Leo, Mia and Sam"."""
    listed, rest = name(text)
    while listed and (separator := _SEPARATOR.match(rest)):
        following, unread = name(rest[separator.end() :])
        if not following or following == ["I"] or not _END.match(unread):
            break
        listed, rest = listed + following, unread
    return listed, rest


_DESCRIPTION = re.compile(
    r"\w{4,}(?:ed|ing)|\w+(?:able|ous|less|ful)|(?:mis|un)\w{4,}|wrong|(?:in)?correct|fine|private"
)


def proper(text: str) -> Reading:
    """A name, also as typed in a hurry: one or two plain words that end the clause."""
    if not text[:1].islower() or text.startswith("the "):
        return name(text)
    phrase, rest = _phrase(text)
    words = phrase.split()
    if len(words) > 2 or not all(word.isalpha() and word not in _NOT_NAMES for word in words):
        return _NOTHING
    return _NOTHING if any(map(_DESCRIPTION.fullmatch, words)) else ([phrase.title()], rest)


def place(text: str) -> Reading:
    """A name, with its region if one follows: "Portland, Oregon"."""
    values, rest = proper(re.sub(r"^(?:downtown|central|rural|sunny|suburban) ", "", text))
    if values and (region := _REGION.match(rest)):
        return [values[0] + region.group()], rest[region.end() :]
    return values, rest


def thing(text: str) -> Reading:
    """A short phrase that means something on its own."""
    phrase, rest = _phrase(text)
    if not phrase or phrase.count(" ") >= _MAX_WORDS or _CONTEXTUAL.search(phrase):
        return _NOTHING
    if phrase.startswith("the ") and not _STANDS_ALONE.fullmatch(phrase[4:]):
        return _NOTHING
    if _ENDS_IN_ARTICLE_AND_WORD.search(phrase) and _ANOTHER_ADJECTIVE.match(rest):
        return _NOTHING  # "a safe, inviting place" was cut after its first adjective.
    if phrase.startswith("to ") and phrase.count(" ") == 1 and rest.strip(" .!"):
        return _NOTHING  # "to start each day with…" and "to mix and match styles" were cut short.
    return [phrase.strip("'").translate(_NO_QUOTES)], rest


def things(text: str) -> Reading:
    """A thing, or a list of them: "tea, olives and figs"."""
    values, rest = thing(text)
    if values and values[0].startswith("the ") and _REMARK_ON_A_SUGGESTION.match(rest):
        return _NOTHING
    if not values or _PREPOSITION.search(values[0].removeprefix("to ")) or " my " in values[0]:
        return values, rest
    listed, unread = list(values), rest
    while separator := _SEPARATOR.match(unread):
        item, unread = thing(unread[separator.end() :])
        if not item or item[0].count(" ") > 2 or _VERB_LIKE.match(item[0]):
            break
        if any(_VERB_LIKE.match(word) for word in item[0].split()[1:]):
            break  # "…and Bo likes figs" is a clause.
        listed += item
        if separator.group() != ", ":  # Only "and" shows that the commas were a list's.
            values, rest = list(listed), unread
    return values, rest


def number(text: str) -> Reading:
    found = re.match(r"\d{1,4}(?![\w%/:-]|[.,] ?\d)", text)
    return ([found.group()], text[found.end() :]) if found else _NOTHING


def verbatim(text: str) -> Reading:
    """The rest of the clause as written, for an address, a date or an instruction."""
    end = re.search(
        r"[;!?¤]|\.$|,? (?:and|but|because|so|please|thanks|now)\b|, (?:I|it)\b|$", text
    )
    value = text[: end.start()].rstrip(", ") if end else ""
    return ([value], text[len(value) :]) if 0 < len(value) <= 160 else _NOTHING


def particulars(text: str) -> Reading:
    """The same, if it holds a number, a name or an address rather than "wrong" or "private"."""
    values, rest = verbatim(text)
    return (values, rest) if values and _PARTICULAR.search(values[0]) else _NOTHING


def ending_in(nouns: frozenset[str]) -> Reader:
    """A reader of things whose last word or two are listed: "a senior data analyst".

    A model's name may follow, as in "iPhone 15 Pro". An entry such as "-ologist" is a suffix.
    """
    suffixes = tuple(noun[1:] for noun in nouns if noun.startswith("-"))

    def is_listed(value: str) -> bool:
        *before, last = words = value.lower().split()
        if len(words) > 5:
            return False
        endings = {last, last.removesuffix("s"), " ".join(words[-2:])}
        if last.endswith(suffixes) or not nouns.isdisjoint(endings):
            return True
        rest, _, written = value.rpartition(" ")
        return bool(before) and not written.islower() and is_listed(rest)

    def read(text: str) -> Reading:
        cut = _MODIFIER.search(text)
        head, tail = (text[: cut.start()], text[cut.start() :]) if cut else (text, "")
        values, rest = things(head.rstrip())
        if not values or not is_listed(values[0]):
            return _NOTHING
        return list(filter(is_listed, values)), f"{rest} {tail}".rstrip()

    return read


def _phrase(text: str) -> tuple[str, str]:
    end = _END.search(text)
    length = end.start() if end else len(text)
    return text[:length].strip(), text[length:]


# Patterns


class _Book(msgspec.Struct):
    words: dict[str, str]
    cues: dict[str, str]
    same: dict[str, str]
    pattern: list[FactPattern]


def cues(attribute: str) -> str:
    """Words that a question about the attribute may use, and its facts' text may lack."""
    return _book().cues.get(attribute, "")


@cache
def word_list(name: str) -> frozenset[str]:
    entries = {" ".join(entry.split()) for entry in _book().words[name].split(",")}
    included = {entry for entry in entries if entry.startswith("<")}
    return frozenset(entries - included).union(*(word_list(entry[1:-1]) for entry in included))


@cache
def reader(name: str) -> Reader:
    return READERS.get(name) or ending_in(word_list(name))


@cache
def _book() -> _Book:
    written = Path(__file__).with_name("english.toml").read_text(encoding="utf-8")
    return msgspec.convert(tomllib.loads(written), _Book)


READERS: dict[str, Reader] = {
    reader.__name__: reader
    for reader in (name, names, proper, place, thing, things, number, verbatim, particulars)
}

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


def pattern_for(attribute: str) -> FactPattern | None:
    """A built-in pattern that gives this attribute, for its type and whether it is exclusive."""
    lists = (name for name in ("only_relative", "kin", "device") if attribute in word_list(name))
    wanted = next((f"{{{name}}}" for name in lists), attribute)
    return next((pattern for pattern in _book().pattern if pattern.attribute == wanted), None)


def usual_name(attribute: str) -> str:
    """What the attribute's synonyms share: a new "boss" replaces the old "manager"."""
    return _book().same.get(attribute, attribute)


def any_of(name: str) -> str:
    """A regular expression for the words of a list, longest first."""
    return "|".join(map(re.escape, sorted(word_list(name), key=lambda word: (-len(word), word))))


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
