"""The words of tasks and commands, and which of them look like values."""

import re
from functools import lru_cache
from typing import NamedTuple

from wellworn.records.skill import Shape
from wellworn.text.shortening import clip
from wellworn.text.terms import terms

SLOT = re.compile(r"<([^\W\d]\w{0,39})>")
ANY_VALUE = "<value>"
"""The slot for a value that has no name of its own."""
HIDDEN = re.compile(r"~([eitvw])\d{14}")
"""In a shared trace, what stands for a value or for a word that is somebody's own."""
VERSION = re.compile(r"\bv(?=\d+\.\d)")
"""The `v` of `v1.5.0`, which is no part of the value."""

_HIDDEN_SHAPES: dict[str, Shape] = {"e": "email", "i": "id", "t": "text"}
_UNSPACED = "\u0e00-\u0eff\u3041-\u30ff\u3400-\u9fff"
_BREAKS = rf"\s\"“”`=,;!?()\[\]{{}}，。；：！？、（）{_UNSPACED}"
# Compiled on first use: a recall that meets no skill should not pay for these ranges.
_TOKEN = (
    r"""["“]([^"“”\n]{1,300})["”]|(?<!\w)'([^'\n]{1,300})'(?!\w)"""
    rf"|([{_UNSPACED}]|[^{_BREAKS}]+)"
)
_ATOM = rf"[{_UNSPACED}]|[^\W_{_UNSPACED}]+"
_CODE = re.compile(r"\d|\w[@/\\._:]\w|^[/~]")
_SERIAL = re.compile(r"\d{3}|\w@\w")
_PLEASANTRIES = frozenset(
    terms("please pls kindly hi hello hey thanks help need want like assist hope now")
)


class Token(NamedTuple):
    text: str
    start: int
    stop: int
    quoted: bool = False

    @property
    def key(self) -> str:
        return self.text.lower()


def tokens(text: str) -> list[Token]:
    """Words, codes and quoted strings, without the punctuation around them."""
    found = []
    for match in re.finditer(_TOKEN, text):
        group = match.lastindex or 0
        word, start = match[group], match.start(group)
        if group < 3:
            found.append(Token(word, start, start + len(word), quoted=True))
            continue
        bare = word.lstrip("#$€£'")
        start += len(word) - len(bare)
        if bare := bare.rstrip(".:'").removesuffix("'s").removesuffix("’s"):
            found.append(Token(bare, start, start + len(bare)))
    return found


def atoms(text: str) -> list[str]:
    """The runs of letters and digits, in lower case."""
    return re.findall(_ATOM, text.lower())


def is_code(word: str) -> bool:
    """Whether it looks like a number, an id, a path or an address."""
    return _CODE.search(word) is not None


def is_serial(word: str) -> bool:
    """Whether it looks like the id of one particular thing, such as an order or a person."""
    return _SERIAL.search(word) is not None


def shape_of(value: str) -> Shape:
    if hidden := HIDDEN.fullmatch(value):
        return _HIDDEN_SHAPES.get(hidden[1], "word")
    if len(tokens(value)) != 1 or " " in value:
        return "text"
    return "email" if "@" in value[1:] else "id" if is_code(value) else "word"


@lru_cache(maxsize=1 << 14)
def is_filler(word: str) -> bool:
    return not any(term not in _PLEASANTRIES for term in terms(word))


def cue_terms(text: str) -> list[str]:
    """The terms that say what kind of task this is: no slots, codes or courtesies."""
    found = (term for term in terms(SLOT.sub(" ", text)) if term not in _PLEASANTRIES)
    return list(dict.fromkeys(term for term in found if not is_code(term)))


def find(value: str, text: str) -> Token | None:
    """The first place where `text` has `value`, in any case, other than inside a longer word."""
    needle, haystack = value.lower(), text.lower()
    if not needle or len(haystack) != len(text):
        needle, haystack = value, text
    start = haystack.find(needle) if needle else -1
    while start >= 0:
        stop = start + len(needle)
        is_version = start > 0 and VERSION.match(haystack, start - 1) is not None
        if (is_version or not _joined(haystack, start)) and not _joined(haystack, stop):
            return Token(text[start:stop], start, stop)
        start = haystack.find(needle, start + 1)
    return None


def _joined(text: str, position: int) -> bool:
    """Whether one word continues across `position`."""
    pair = text[max(position - 1, 0) : position + 1]
    return len(pair) == 2 and pair.isalnum() and (pair.isascii() or len(atoms(pair)) == 1)


def replace_spans(text: str, replacements: dict[Token, str]) -> str:
    """Of two spans that overlap, the one that starts first, or else the longer, is replaced."""
    pieces, position = [], 0
    for span in sorted(replacements, key=lambda span: (span.start, -span.stop)):
        if span.start >= position:
            pieces += [text[position : span.start], replacements[span]]
            position = span.stop
    return "".join(pieces) + text[position:]


def excerpt(text: str, length: int) -> str:
    """The beginning of a text, on one line of at most `length` characters."""
    return clip(" ".join(text[: 4 * length].split()), length)
