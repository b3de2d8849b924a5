"""Names and numbers, which no rewording changes."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from wellworn.facts.change.vocabulary import SECONDS, UNITS
from wellworn.facts.grounding.clauses import Word
from wellworn.text.english import MONTHS, NUMBER_WORDS, WEEKDAYS
from wellworn.text.terms import terms

_SPELLED = NUMBER_WORDS | {
    word: value
    for value, spellings in enumerate(
        """zwei/dos/deux/两/二/twice/both/couple/twins/fortnight drei/tres/trois/三/third
        vier/cuatro/quatre/四/fourth funf/cinco/cinq/五/fifth sechs/seis/六/sixth
        sieben/siete/七/seventh acht/ocho/huit/八/eighth neun/nueve/九/ninth
        zehn/diez/dix/十/tenth/decade""".split(),  # noqa: SIM905
        start=2,
    )
    for word in spellings.split("/")
}
# These show a number in a message. In a claim they are ordinary words.
_ONLY_IMPLIED = frozenset({"one", "both", "couple", "twins", "fortnight", "decade", "third"})
_SCALES = {"hundred": 100, "k": 1e3, "thousand": 1e3, "grand": 1e3, "million": 1e6, "dozen": 12}
_NUMERAL = re.compile(r"v?(\d+(?:[.,:]\d+)*)-?([a-z]*)(?:-[a-z]+)*")
_IDENTIFIER = re.compile(r"\w[_@]\w|\w\w\.[a-z]\w|\w/\w+/|[a-z]\d|-\w+-\w*\d|[a-z][A-Z]")


class Number(NamedTuple):
    forms: frozenset[str]
    """Each way in which its value could be written, since 2 pm is 14:00."""
    unit: str
    """The word after it."""
    word: Word


def numbers(words: Sequence[Word]) -> list[Number]:
    found: list[Number] = []
    for word in words:
        before = word.beside(-1)
        if before and before.text in NUMBER_WORDS and _spelled(f"{before.text}-{word.text}"):
            continue  # The end of "forty five".
        found += _numbers_in(word)
    return found


def is_number(word: Word) -> bool:
    return word.text.partition("-")[0] not in _ONLY_IMPLIED and any(_numbers_in(word))


def is_unit(word: Word) -> bool:
    before = word.beside(-1)
    return word.text in UNITS.keys() | _SCALES.keys() and before is not None and is_number(before)


def _spelled(text: str) -> int | None:
    first, _, rest = text.partition("-")
    ones = NUMBER_WORDS.get(rest.partition("-")[0])
    if first not in _SPELLED or ones is None:
        return None
    return _SPELLED[first] + ones if _SPELLED[first] >= 20 and ones < 10 else None


def _numbers_in(word: Word) -> Iterator[Number]:
    after, next_after = word.text_beside(1), word.text_beside(2)
    first, _, rest = word.text.partition("-")
    if numeral := _NUMERAL.fullmatch(word.text):
        digits, unit = numeral.groups()
    elif value := _spelled(word.text):
        digits, unit = str(value), ""
    elif value := _spelled(f"{word.text}-{after}"):
        digits, unit, after = str(value), "", next_after
    elif first in _SPELLED:
        digits, unit = str(_SPELLED[first]), rest.partition("-")[0]
    else:
        is_range = word.text[0].isdigit()  # Or a date, or a fraction.
        parts = re.findall(r"\d+(?:[.:]\d+)?", word.text) if is_range else ()
        yield from (Number(frozenset(_forms(part, "", word)), "", word) for part in parts)
        return
    unit = unit or after
    yield Number(frozenset(_forms(digits, unit, word)), unit, word)


def _forms(digits: str, unit: str, word: Word) -> Iterator[str]:
    if re.fullmatch(r"\d{1,3}([,.]\d{3})+", digits):
        yield re.sub("[,.]", "", digits)
    digits = re.sub(r"^0+(?=\d)|[:.]00?$", "", digits).replace(",", ".")
    if re.fullmatch(r"\d{1,15}(\.\d{1,15})?", digits) and (unit in _SCALES or unit == "m"):
        yield f"{float(digits) * _SCALES.get(unit, 1e6):.0f}"
        if unit != "m":
            return
    yield digits
    hour, colon, minutes = digits.partition(":")
    if unit == "pm" and hour.isdecimal() and len(hour) <= 2:
        yield f"{int(hour) % 12 + 12}{colon}{minutes}"
    if "half" in (word.text_beside(-1), word.text_beside(-2)):
        yield f"{digits}:30"


def same_number(claimed: Number, said: Number) -> bool:
    """45 minutes is not 45 seconds, but 2 minutes is 120 seconds."""
    one, other = UNITS.get(claimed.unit), UNITS.get(said.unit)
    if one and other and one[0] == other[0] and one != other:
        return bool(_seconds(claimed) & _seconds(said))
    return not claimed.forms.isdisjoint(said.forms)


def _seconds(number: Number) -> set[int]:
    length = SECONDS.get(UNITS[number.unit][1])
    return {
        int(form) * length for form in number.forms if length and form.isdecimal() and len(form) < 9
    }


def is_name(word: Word) -> bool:
    """For a word of a claim, which is written with care: a capital after its first word counts."""
    if not word.stem or is_number(word) or is_unit(word) or word.is_person:
        return False
    return word.is_name or bool(_IDENTIFIER.search(word.written)) or _is_a_slug(word.text)


def _is_a_slug(text: str) -> bool:
    """Such as "web-assets-eu", but not "state-of-the-art"."""
    inner = text.split("-")[1:-1]
    return bool(inner) and all(terms(part) and part != "year" for part in inner)


def kind(word: Word) -> str:
    """Literals of one kind can stand in each other's place. Other words have no kind."""
    if is_number(word):
        return "number"
    if word.text.removesuffix("s") in WEEKDAYS and len(word.text) > 3:
        return "weekday"
    if word.text in MONTHS and word.written.istitle():
        return "month"
    return "name" if is_name(word) else ""


def is_given(literal: Word, words: Sequence[Word]) -> bool:
    """Whether `words` have this name or number. "Two cats and three dogs" has no three cats."""
    if not is_number(literal):
        return is_named(literal, words)
    said = numbers(words)
    for claimed in numbers([literal]):
        counts_things = bool(terms(claimed.unit)) and claimed.unit not in UNITS
        of_the_same = [number for number in said if counts_things and number.unit == claimed.unit]
        bare = [number for number in said if not terms(number.unit)]
        if not any(same_number(claimed, n) for n in (of_the_same + bare if of_the_same else said)):
            return False
    return True


def is_named(name: Word, words: Sequence[Word]) -> bool:
    """Whether `words` have this name, its adjective ("Brazilian") or its initials ("NYC")."""
    bare = name.text.removesuffix("'s")
    capitals = [word for word in name.clause if word.is_name]
    initials = "".join(word.text[0] for word in capitals)
    for word in words:
        text = word.text.removesuffix("'s")
        shorter, longer = sorted((bare, text), key=len)
        root = shorter.rstrip("aey") if len(longer) > len(shorter) + 1 else shorter
        is_derived = len(shorter) > 4 and longer.startswith(root) and longer.isalpha()
        is_dated = any(bare in each and each[bare] == each.get(text) for each in (MONTHS, WEEKDAYS))
        is_short = word.written.isupper() and len(text) > 1 and text in initials
        is_part = bare in re.split(r"[-/_.]", text) or longer.endswith(f"/{shorter}")
        if name.stem == word.stem or is_derived or is_dated or is_short or is_part:
            return True
    return False
