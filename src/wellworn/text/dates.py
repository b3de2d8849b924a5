"""Find the dates that a text mentions, and resolve them against the time it was written.

English is read in full; Chinese and Japanese for written dates and the commonest relative words.
What could mean two different days, such as 03/04/2024, is left unresolved.
"""

import re
import string
from collections.abc import Callable, Iterable, Iterator
from datetime import date, datetime, timedelta
from functools import cache
from typing import NamedTuple

from wellworn.text import english
from wellworn.text.english import MONTHS, NUMBER_WORDS, SEASONS, UNITS, WEEKDAYS, Span


class DateMention(NamedTuple):
    """`text[start:stop]` names the days from `first` to `last`, both included."""

    start: int
    stop: int
    first: date
    last: date
    relative: bool  # the anchor was needed to resolve it
    is_guess: bool = False  # it could as well be on the other side of the anchor


class _Guess(NamedTuple):
    """The likelier of two readings. It is good enough to search by, but not to state."""

    first: date
    last: date


_Resolver = Callable[[re.Match[str], date], Span | None]


class _Rule(NamedTuple):
    triggers: frozenset[str]  # the pattern runs only on text that holds one of these words
    pattern: str
    resolve: _Resolver


_RULES: list[_Rule] = []
_HAS_YEAR, _HAS_CJK = "<year>", "<cjk>"  # triggers that are not words
_FOUR_DIGITS = re.compile(r"[12][09]\d\d")
_CJK_DATE_CHARACTERS = frozenset("天日周週月年晚")
_LOWER = str.maketrans(string.ascii_uppercase, string.ascii_lowercase)
_LETTERS_ONLY = bytes(byte if chr(byte) in string.ascii_lowercase else 32 for byte in range(256))


def find_dates(text: str, anchor: datetime) -> list[DateMention]:
    """The dates in `text`, in order and without overlaps, as seen from `anchor`'s own day."""
    lowered = text.lower()
    if len(lowered) != len(text):  # a few letters grow when lowered, which would shift offsets
        lowered = text.translate(_LOWER)
    by_trigger = _rules_by_trigger()
    due = {place for word in _triggers(lowered) & by_trigger.keys() for place in by_trigger[word]}
    day = anchor.date()
    found = [mention for place in sorted(due) for mention in _apply(_RULES[place], lowered, day)]
    mentions: list[DateMention] = []
    for mention in sorted(found, key=lambda mention: (mention.start, -mention.stop)):
        if not mentions or mention.start >= mentions[-1].stop:
            mentions.append(mention)
    return mentions


@cache
def _rules_by_trigger() -> dict[str, list[int]]:
    places: dict[str, list[int]] = {}
    for place, rule in enumerate(_RULES):
        for word in rule.triggers:
            places.setdefault(word, []).append(place)
    return places


def _triggers(lowered: str) -> set[str]:
    words = set(lowered.encode("ascii", "replace").translate(_LETTERS_ONLY).decode().split())
    if _FOUR_DIGITS.search(lowered):
        words.add(_HAS_YEAR)
    if not lowered.isascii() and not _CJK_DATE_CHARACTERS.isdisjoint(lowered):
        words.add(_HAS_CJK)
    return words


def _apply(rule: _Rule, lowered: str, today: date) -> Iterator[DateMention]:
    for match in _compiled(rule.pattern).finditer(lowered):
        try:
            span = rule.resolve(match, today)
        except (ValueError, OverflowError):  # 30 February, or a year beyond the calendar
            continue
        if span:
            relative = not match.groupdict().get("year")
            yield DateMention(match.start(), match.end(), *span, relative, isinstance(span, _Guess))


@cache
def _compiled(pattern: str) -> re.Pattern[str]:
    """Patterns compile on first use: a short-lived process needs few of them."""
    return re.compile(pattern.replace(" ", r"\s"), re.ASCII)


def _rule(triggers: Iterable[str], pattern: str) -> Callable[[_Resolver], _Resolver]:
    def register(resolve: _Resolver) -> _Resolver:
        _RULES.append(_Rule(frozenset(triggers), pattern, resolve))
        return resolve

    return register


def _any_of(words: Iterable[str]) -> str:
    return "|".join(sorted(words, key=len, reverse=True))


# Relative to today

_NAMED_DAYS = {
    "day before yesterday": -2,
    "yesterday": -1,
    "last night": -1,
    "today": 0,
    "tonight": 0,
    "this morning": 0,
    "this afternoon": 0,
    "this evening": 0,
    "tomorrow": 1,
    "day after tomorrow": 2,
}
_VAGUE_COUNTS = {"couple": (2, 3), "few": (2, 5), "several": (3, 7)}
_COUNT = (
    r"(?<![\d.,-])(?P<count>\d{1,3}|an?|(?:a )?(?:couple(?: of)?|few)|several"
    rf"|(?:[a-z]{{3,5}}ty[-\s])?(?:{_any_of(NUMBER_WORDS)}))"
)
_UNIT = rf"(?P<unit>{_any_of(UNITS)})s?"
_DIRECTIONS = {"last": -1, "past": -1, "this past": -1, "this": 0, "next": 1, "this coming": 1}


def _phrase(match: re.Match[str], group: str) -> str:
    return " ".join(match[group].split())


@_rule((name.split()[-1] for name in _NAMED_DAYS), rf"\b(?P<name>{_any_of(_NAMED_DAYS)})\b")
def _named_day(match: re.Match[str], today: date) -> Span:
    day = today + timedelta(days=_NAMED_DAYS[_phrase(match, "name")])
    return day, day


@_rule(["ago", "back"], rf"\b{_COUNT} {_UNIT} (?:ago|back)\b")
def _ago(match: re.Match[str], today: date) -> Span:
    fewest, most = _count(match["count"])
    return _reach(today, -most, match["unit"])[0], _reach(today, -fewest, match["unit"])[1]


@_rule(["now"], rf"\b{_COUNT} {_UNIT} from now\b")
def _from_now(match: re.Match[str], today: date) -> Span:
    fewest, most = _count(match["count"])
    return _reach(today, fewest, match["unit"])[0], _reach(today, most, match["unit"])[1]


@_rule([*UNITS, *(unit + "s" for unit in UNITS)], rf"\bin {_COUNT} {_UNIT}\b")
def _in_a_while(match: re.Match[str], today: date) -> Span | None:
    """Only when the sentence looks ahead: in "I read it in two days" it is a duration."""
    return _from_now(match, today) if _tense(match) > 0 else None


@_rule(
    ["last", "past", "next"],
    rf"\b(?:the|these) (?P<way>last|past|next) (?:{_COUNT} )?{_UNIT}\b(?! of\b)",
)
def _stretch(match: re.Match[str], today: date) -> Span | None:
    if not match["count"] and (match["way"] == "next" or match["unit"] == "night"):
        return None  # "the next day" follows a story's time, not the speaker's
    count = _count(match["count"] or "1")[1] * _DIRECTIONS[match["way"]]
    other_end = english.shift(today, count, match["unit"])
    return min(today, other_end), max(today, other_end)


@_rule(
    ["last", "this", "next"],
    rf"\b(?=[lnpt])(?<!\bthe )(?<!\bmy )(?P<way>{_any_of(_DIRECTIONS)}) "
    rf"(?P<name>{_any_of([*WEEKDAYS, *MONTHS, *SEASONS])}|weekend|week|month|quarter|year)"
    r"\b(?! of\b)",
)
def _last_this_next(match: re.Match[str], today: date) -> Span | None:
    way, name = _DIRECTIONS[_phrase(match, "way")], match["name"]
    if name in UNITS:
        return english.period(english.shift(today, way, name), name)
    if not way and name in ("may", "march", "sat", "sun"):
        return None  # "this may help"
    spans = _occurrences(name, today)
    if way < 0:
        return max(span for span in spans if span[1] < today)
    if way > 0:
        return min(span for span in spans if span[0] > today)
    return _nearest(spans, today, _tense(match))


@_rule(
    WEEKDAYS,
    rf"\b(?P<link>on|since|by|until|for|to) (?P<name>{_any_of(WEEKDAYS)})(?<=day)\b"
    r"(?!,? (?:the )?\d|['’]s)",
)
def _weekday(match: re.Match[str], today: date) -> Span | None:
    days, before = _occurrences(match["name"], today), _words_before(match)
    if _ARRANGES.search(before) and match["link"] != "since":
        # "I booked it on Monday" may be the day of the booking; "a table on Monday" is not.
        is_the_event = match["link"] != "on" or _ARRANGES_SOMETHING_NEW.search(before)
        coming = min(day for day in days if day[0] > today)
        is_clear = is_the_event and not _RECALLS.search(before) and (today, today) not in days
        return coming if is_clear else None
    tense = _tense(match)  # without one it is a habit: "we deploy on Friday"
    if not tense or match["link"] in ("for", "to"):
        return None
    return _nearest(days, today, tense)


def _count(phrase: str) -> tuple[int, int]:
    """The fewest and the most that a phrase such as "3", "twenty-one" or "a few" can mean."""
    words = phrase.replace("-", " ").split()
    for word in words:
        if word in _VAGUE_COUNTS:
            return _VAGUE_COUNTS[word]
    if words[0] in ("a", "an"):
        return 1, 1
    count = sum(int(word) if word.isdigit() else NUMBER_WORDS.get(word, 0) for word in words)
    return count, count


def _reach(today: date, count: int, unit: str) -> Span:
    """Days and weeks are counted to a day. Longer units are only as exact as the unit."""
    day = english.shift(today, count, unit)
    return (day, day) if unit in ("week", "fortnight") else english.period(day, unit)


def _occurrences(name: str, today: date) -> list[Span]:
    """The times that a weekday, month or season comes round, on both sides of today."""
    if name in WEEKDAYS:
        this_week = today + timedelta(days=WEEKDAYS[name] - today.weekday())
        return [(day := this_week + timedelta(weeks=weeks), day) for weeks in (-1, 0, 1)]
    return [_in_year(name, today.year + years) for years in (-2, -1, 0, 1)]


def _in_year(name: str, year: int) -> Span:
    if name in SEASONS:
        return english.months(year, SEASONS[name], 3)
    return english.months(year, MONTHS[name])


# Choosing between the last occurrence and the next

_CLAUSE_END = re.compile(r"[.!?;\n]")
_FUTURE = re.compile(
    r"\b(?:will|won't|shall|going to|gonna|plan(?:s|ning)?|due|scheduled|upcoming|until|let's"
    r"|see you|(?:am|is|are) [a-z]{2,12}ing)\b|['’](?:ll\b|(?:m|re) [a-z]{2,12}ing\b)"
)
_PAST = re.compile(
    r"\b(?:was|were|did|had|been|since|went|got|saw|met|ran|took|made|came|left|bought|won|lost"
    r"|gave|found|sent|began|wrote|ate|[a-z]{2,12}[a-df-z]ed)\b"
)


# These verbs are in the past tense, but what they arrange is still to come.
_ARRANGES = re.compile(
    r"\b(?:(?:re)?booked|reserved|(?:re)?scheduled|arranged|planned|postponed|delayed|invited"
    r"|registered|signed up|pencill?ed|(?:got|bought) (?:\w+ ){0,2}(?:tickets?|appointment|slot))\b"
    r"|\b(?:moved|pushed|shifted|changed|bumped|extended|brought|put|set|confirmed|agreed)\b"
    r"(?=.* (?:to|for|until) (?:the |next )?\S*$)"
)
_ARRANGES_SOMETHING_NEW = re.compile(r"\b(?:an?|some|two|tickets|over|round|in)\b")
_RECALLS = re.compile(
    r"\b(?:had|originally|last \w+)\b|\b(?:was|were) (?:booked|scheduled|planned)"
)
_NEAR = timedelta(days=120)
"""Without a tense, a date further off than this could be on either side of today."""


def _words_before(match: re.Match[str]) -> str:
    """The clause up to the date's first word."""
    first_word = match.start() + len(match[0].split()[0])
    end = first_word + 1 if match.groupdict().get("link") else match.start()
    return _CLAUSE_END.split(match.string[max(0, match.start() - 80) : end])[-1]


def _tense(match: re.Match[str]) -> int:
    """1 if the sentence around a date looks ahead, -1 if it looks back, 0 if it does not say."""
    before = _CLAUSE_END.split(match.string[max(0, match.start() - 80) : match.start()])[-1]
    after = _CLAUSE_END.split(match.string[match.end() : match.end() + 40])[0]
    for words in (before + match[0], after):
        if _FUTURE.search(words):
            return 1
        if _PAST.search(words):
            return -1
    return 0


def _in_which_year(spans: list[Span], today: date, match: re.Match[str]) -> Span | None:
    """For a date without a year. People seldom leave it out of one that is most of a year away."""
    before = _words_before(match)
    is_arranged = _ARRANGES.search(before) is not None
    tense = int(not _RECALLS.search(before)) if is_arranged else _tense(match)
    if (chosen := _nearest(spans, today, tense)) is None:
        return None
    if _distance(chosen, today) <= (2 * _NEAR if tense else _NEAR):
        return chosen
    return _Guess(*(_nearest(spans, today, 0) or chosen) if is_arranged else chosen)


def _distance(span: Span, today: date) -> timedelta:
    return max(span[0] - today, today - span[1])


def _nearest(spans: list[Span], today: date, tense: int) -> Span | None:
    """The occurrence nearest to today, among those that the tense allows."""
    allowed = [
        (first, last)
        for first, last in spans
        if not (tense < 0 and first > today) and not (tense > 0 and last < today)
    ]
    return min(allowed, key=lambda span: _distance(span, today), default=None)


# Written dates

_YEAR = r"(?P<year>(?:19|20)\d\d)(?!\d)"
_MONTH = rf"(?P<month>{_any_of(MONTHS)})\b"
_DAY = r"(?P<day>[0-3]?\d)(?P<ordinal>st|nd|rd|th)?\b"


@_rule(
    [_HAS_YEAR], rf"(?<![\w./-]){_YEAR}(?P<mark>[-/.])(?P<month>\d\d?)(?P=mark)(?P<day>\d\d?)(?!\d)"
)
@_rule([_HAS_CJK], rf"{_YEAR}年(?:(?P<month>\d\d?)月(?:(?P<day>\d\d?)[日号])?)?")
def _year_first(match: re.Match[str], today: date) -> Span:
    year = int(match["year"])
    if not match["month"]:
        return english.months(year, 1, 12)
    day = date(year, int(match["month"]), int(match["day"] or 1))
    return (day, day) if match["day"] else english.period(day, "month")


@_rule([_HAS_YEAR], rf"(?<![\w./-])(?P<one>\d\d?)(?P<mark>[-/.])(?P<two>\d\d?)(?P=mark){_YEAR}")
def _year_last(match: re.Match[str], today: date) -> Span | None:
    one, two, year = int(match["one"]), int(match["two"]), int(match["year"])
    if match["mark"] == "." or one > 12 or one == two:
        return date(year, two, one), date(year, two, one)
    return (date(year, one, two), date(year, one, two)) if two > 12 else None


@_rule(MONTHS, rf"\b{_MONTH}\.? (?:the )?{_DAY}(?![:%]|[.,]\d{{1,3}}\b)(?:(?:, ?| ){_YEAR})?")
@_rule(MONTHS, rf"(?<![\w:.]){_DAY}(?: of |[-\s])?{_MONTH}(?:(?:\.?, ?|\.? |-){_YEAR})?")
def _day_and_month(match: re.Match[str], today: date) -> Span | None:
    month, number = MONTHS[match["month"]], int(match["day"])
    if match["year"]:
        return (day := date(int(match["year"]), month, number)), day
    if match["month"] == "may" and not match["ordinal"] and _is_verb_may(match):
        return None
    years = range(today.year - 1, today.year + 2)
    days = [date(y, month, number) for y in years if number <= english.months(y, month)[1].day]
    return _in_which_year([(day, day) for day in days], today, match)


def _is_verb_may(match: re.Match[str]) -> bool:
    """Tell "step 3 may fail" from "on 3 May"."""
    before = match.string[max(0, match.start() - 8) : match.start()].split()[-1:]
    introduced = before and before[0] in ("on", "by", "from", "since", "until", "for", "is", "was")
    followed = re.match(r" [a-z]", match.string[match.end() : match.end() + 2])
    return match[0].endswith("may") and bool(followed) and not introduced


@_rule([_HAS_YEAR], rf"\b(?P<name>{_any_of([*MONTHS, *SEASONS])}|q[1-4])(?:[.,]| of)? {_YEAR}")
def _part_of_year(match: re.Match[str], today: date) -> Span:
    name, year = match["name"], int(match["year"])
    if name.startswith("q"):
        return english.months(year, int(name[1]) * 3 - 2, 3)
    return _in_year(name, year)


@_rule(
    MONTHS,
    rf"\b(?P<link>in|since|during|until|early|mid|late|(?:end|start|beginning|week) of)"
    rf"[-\s]{_MONTH}"
    r"(?![.,]? ?\d| of \d|['’]s)(?: (?P<way>last|this|next) year\b)?",
)
def _month_alone(match: re.Match[str], today: date) -> Span | None:
    if match["way"]:
        return _in_year(match["month"], today.year + _DIRECTIONS[match["way"]])
    return _in_which_year(_occurrences(match["month"], today), today, match)


@_rule(
    [_HAS_YEAR],
    rf"\b(?:in|since|during|until|year|early|mid|late|end of) {_YEAR}"
    r"(?![-/.,]\d|\w| (?:ms|tokens|bytes|steps|words)\b)",
)
def _year_alone(match: re.Match[str], today: date) -> Span:
    return english.months(int(match["year"]), 1, 12)


_CJK_RELATIVE = {
    word: (count, unit)
    for unit, listing in {
        "day": ("前天 一昨日", "昨天 昨日 昨晚", "今天 今日 今晚", "明天 明日", "后天 後天 明後日"),
        "week": ("上上周", "上周 上週 先週", "本周 这周 這週 今週", "下周 下週 来週", "下下周"),
        "month": ("", "上个月 上個月 先月", "这个月 這個月 今月", "下个月 下個月 来月", ""),
        "year": ("一昨年", "去年 昨年", "今年", "明年 来年", "再来年"),
    }.items()
    for count, words in enumerate(listing, start=-2)
    for word in words.split()
}


@_rule([_HAS_CJK], _any_of(_CJK_RELATIVE))
def _cjk_relative(match: re.Match[str], today: date) -> Span:
    count, unit = _CJK_RELATIVE[match[0]]
    return english.period(english.shift(today, count, unit), unit)
