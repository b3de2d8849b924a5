"""Finds names in text, with no model.

`find_names` finds unknown names by their capitals and lists of ordinary words. `NameFinder` finds a
known name in any script, case, normal form or escaping.
"""

import html
import re
import unicodedata
from collections.abc import Iterable, Iterator
from urllib.parse import unquote

from wellworn.text.english import (
    ABBREVIATIONS,
    COMMON_WORDS,
    EVERYDAY_WORDS,
    NAMES_AND_WORDS,
    NUMBER_WORDS,
    STOP_WORDS,
)

MAX_NAME_LENGTH = 80

#: A capitalised word in Latin, Greek or Cyrillic script, such as Ana, O'Neil or Jean-Luc.
CAPITALISED = r"[A-ZÀ-ÖØ-ÞĀ-ɏΆ-ΩЀ-Я]\w{0,30}(?:(?:-|['’](?=[A-Z]))\w{1,30}){0,2}"

_RUN = re.compile(rf"(?<![\w'’/.-]){CAPITALISED}(?: {CAPITALISED}){{0,3}}(?!\w)")
# Any word may open a sentence with a capital, so there a name must behave like a subject.
_AS_SUBJECT = re.compile(
    r"['’]s\b| (?:is|was|has|had|can|cannot|does|did|will|won|said|told|went|got|and I"
    r"|isn|doesn|didn|just|also|never|always|[a-z]{2,12}(?:[^su\W]s|ed))\b"
)
_ORDINARY_ENDING = re.compile(
    r"\w{4,}(?:ing|ally|tion|sion|ness|ment|ship|ous|ful|less|able|ical|ized?|ively|ately|ities)s?"
)
_AFTER_A_LABEL = re.compile(r":| \d")
_DESCRIBING = re.compile(r"-(?:[a-z]{3,}ed|style|like|friendly|free|specific|driven)$")
_INFLECTIONS = {
    "s": [""],
    "es": [""],
    "ies": ["y"],
    "ied": ["y"],
    "ed": ["", "e"],
    "ing": ["", "e"],
}

# Written without spaces: Thai, Lao, Tibetan, Myanmar, Khmer, kana, Han, and Hangul, whose
# particles are joined to its words.
_UNSPACED = re.compile(
    "[\u0e00-\u109f\u1780-\u17ff\u3005\u3041-\u30ff\u3400-\u9fff\uac00-\ud7af\uf900-\ufaff"
    "\U00020000-\U0003ffff]"
)
_KATAKANA = re.compile("[\u30a1-\u30fa\u30fc]{2}")
# A Thai or Lao vowel that belongs with the consonant after it, or with the one before it.
_ONE_SYLLABLE = re.compile("[\u0e40-\u0e44\u0ec0-\u0ec4].|.[\u0e30\u0e32\u0eb0\u0eb2]")
_HONORIFIC = re.compile("^(?:คุณ)|(?:[\u3041-\u3096]+|[様氏君殿]|先生|女士|小姐|老[师師]|[씨님])$")

# Soft hyphens, joiners, direction marks and variation selectors, then the vowel points and
# stretching that Hebrew and Arabic may be written with or without.
_OPTIONAL = re.compile(
    "[\u00ad\u034f\u061c\u200c-\u200f\u202a-\u202e\u2060-\u2069\ufe00-\ufe0f\ufeff"
    "\U000e0100-\U000e01ef\u0591-\u05bd\u05c1\u05c2\u0640\u064b-\u0652]"
)
# Capitals lose the difference between the Turkish i's, and lose Greek accents.
_LOST_IN_CAPITALS = re.compile("(?<=i)\u0307|(?<=[α-ω])\u0301|(?<=[ιυ]\u0308)\u0301")
_PLAIN_FORMS = str.maketrans("’ʼ‐‑ı", "''--i")

_COLOUR_CODE = re.compile(r"(?:\x1b|\\u001b|\\x1b|\\033)\[[\d;]*[mK]")
_BACKSLASHED = re.compile(r"\\+(?:u([0-9a-fA-F]{4})|[nrt])")


def entity_key(name: str) -> str:
    """What every spelling of a name shares: "The Hague" and "the  hague" have one key."""
    folded = unicodedata.normalize("NFKC", name).casefold().replace("’", "'")
    return " ".join(folded.split()).removeprefix("the ")


def is_common(word: str) -> bool:
    """Whether a capital on this word, at the start of a sentence, says nothing."""
    word = word.casefold()
    stems = (
        word.removesuffix(ending) + restored
        for ending, restorations in _INFLECTIONS.items()
        if word.endswith(ending)
        for restored in restorations
    )
    return (
        word in COMMON_WORDS
        or word in STOP_WORDS
        or word.partition("-")[0] in NUMBER_WORDS
        or not EVERYDAY_WORDS.isdisjoint([word, *stems])
        or _ORDINARY_ENDING.fullmatch(word) is not None
    )


def _is_also_a_word(name: str) -> bool:
    """Whether this name, in lower case, is an everyday word too, as Mark and Will are."""
    return name in NAMES_AND_WORDS or name in COMMON_WORDS


def find_names(text: str) -> list[str]:
    """The distinct names in the text, in order of appearance."""
    names = (_name(text, run) for run in _RUN.finditer(text))
    return list(dict.fromkeys(name for name in names if 1 < len(name) <= MAX_NAME_LENGTH))


def _name(text: str, run: re.Match[str]) -> str:
    words = run.group().split()
    if _opens_sentence(text, run.start()):
        is_subject = _AS_SUBJECT.match(text, run.end()) is not None
        if len(words) == 1 and (is_common(words[0]) or not is_subject):
            return ""
        # "New York is cold" opens with a name, and "Call Bea" does not.
        if is_common(words[0]) and not (is_subject and words[0].casefold() in EVERYDAY_WORDS):
            del words[0]
    kept = [_DESCRIBING.sub("", word) for word in words if word.casefold() not in COMMON_WORDS]
    if len(kept) == 1 and _is_no_name(
        kept[0], text[run.end() : run.end() + 2], is_remnant=len(words) > 1
    ):
        return ""
    return " ".join(kept)


def _is_no_name(word: str, following: str, *, is_remnant: bool) -> bool:
    """An ordinary word that is shouted, labels something ("Step 2") or is left over of a title."""
    if word.casefold() in ABBREVIATIONS:
        return True
    is_shouted = word.isupper() and len(word) > 3
    is_label = _AFTER_A_LABEL.match(following) is not None
    return is_common(word) and (is_shouted or is_label or is_remnant)


def _opens_sentence(text: str, position: int) -> bool:
    before = text[max(position - 4, 0) : position].rstrip(" \"'“‘(*_")
    return not before or before[-1] in ".!?:\n-–—•#>["


def fold_name(text: str) -> str:
    """The text without case or typographic variants. Accents stay: Jose is not José."""
    if text.isascii():
        return text.lower()
    folded = unicodedata.normalize("NFKD", text).casefold().translate(_PLAIN_FORMS)
    folded = _LOST_IN_CAPITALS.sub("", _OPTIONAL.sub("", folded))
    return unicodedata.normalize("NFKC", folded)


class NameFinder:
    """Finds any of one entity's names as a whole word.

    Where a script has no spaces, only knowing `others` tells 王伟 from the start of 王伟明.
    """

    def __init__(self, names: Iterable[str], others: Iterable[str] = ()) -> None:
        self._names = {name for given in names if (name := " ".join(fold_name(given).split()))}
        self._patterns = {name: _pattern(name) for name in self._names}
        bare = {_HONORIFIC.sub("", fold_name(other)) for other in others if not other.isascii()}
        self._longer = sorted(filter(self._hides_a_name, bare), key=len, reverse=True)

    def found_in(self, text: str) -> bool:
        return any(map(self._found_as_written, _readings(text)))

    def _found_as_written(self, text: str) -> bool:
        folded = fold_name(text)
        for other in self._longer:
            folded = folded.replace(other, "\0")
        for name, pattern in self._patterns.items():
            if any(_stands_alone(folded, *span) for span in _spans(pattern, folded)) and (
                not _is_also_a_word(name) or folded.strip() == name or _is_capitalised(name, text)
            ):
                return True
        return False

    def _hides_a_name(self, other: str) -> bool:
        if other in self._names or not all(map(_UNSPACED.match, other)):
            return False
        if any(pattern.fullmatch(other) for pattern in self._patterns.values()):
            return False
        return "・" not in other and any(name in other for name in self._names)


def _pattern(name: str) -> re.Pattern[str]:
    """Its words may be joined as in an address or a file's name, or in Chinese not at all."""
    gap = r"[\s・·]*" if _UNSPACED.match(name) else r"(?:\s+|[_.+-])"
    return re.compile(gap.join(map(re.escape, name.split())))


def _spans(pattern: re.Pattern[str], text: str) -> Iterator[tuple[int, int]]:
    """Overlapping ones too, since a match that is turned down may hide the next."""
    start = 0
    while match := pattern.search(text, start):
        yield match.span()
        start = match.start() + 1


def _readings(text: str) -> Iterator[str]:
    """The text, and what it says once the escapes of JSON, URLs and HTML are undone."""
    yield text
    plain = text.replace("\u200b", "")
    if "\\" in plain or "\x1b" in plain:
        plain = _BACKSLASHED.sub(_unescaped, _COLOUR_CODE.sub("", plain))
        plain = plain.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    if (plain := html.unescape(unquote(plain))) != text:
        yield plain


def _unescaped(escape: re.Match[str]) -> str:
    return chr(int(escape[1], 16)) if escape[1] else " "


def _stands_alone(text: str, start: int, end: int) -> bool:
    if text[max(start - 2, 0) : start] == "o'" and not _is_inside_a_word(text, start - 2):
        return False  # Neil is not O'Neil.
    return not _is_inside_a_word(text, start) and not _is_inside_a_word(text, end)


def _is_inside_a_word(text: str, place: int) -> bool:
    if not 0 < place < len(text):
        return False
    after = text[place]
    if _is_mark(after):
        return True
    while place > 1 and _is_mark(text[place - 1]):
        place -= 1
    pair = text[place - 1] + after
    if _UNSPACED.search(pair):
        return bool(_KATAKANA.match(pair) or _ONE_SYLLABLE.match(pair))
    return pair.isalnum()


def _is_mark(character: str) -> bool:
    return unicodedata.category(character).startswith("M")


def _is_capitalised(name: str, text: str) -> bool:
    """Mark and MARK are names. A mark, and MARK_SIZE, are not."""
    written = rf"(?<![A-Za-z]){name.title()}(?![A-Za-z])|(?<![A-Za-z_]){name.upper()}(?![A-Za-z_(])"
    return bool(re.search(written, unicodedata.normalize("NFKC", text)))
