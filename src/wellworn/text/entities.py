"""Names in text, found by capitalisation: no model, only lists of ordinary words."""

import re
import unicodedata

from wellworn.text.calendar import NUMBER_WORDS
from wellworn.text.english import (
    ABBREVIATIONS,
    COMMON_WORDS,
    EVERYDAY_WORDS,
    NAMES_AND_WORDS,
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


def is_also_a_word(name: str) -> bool:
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
