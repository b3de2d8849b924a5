"""Cuts a text into parts: its passages, its sentences, its beginning and a channel's prefix."""

import math
import re
import unicodedata

# About 130 English tokens, the length that small sentence encoders are trained on. Bytes rather
# than characters, because scripts that take more bytes also take more tokens.
PASSAGE_BYTES = 640

# Where a passage may end, best first: a paragraph, a line, a sentence, a clause, a word.
_BREAKS = tuple(
    re.compile(pattern)
    for pattern in (
        r"\n[ \t\r]{0,8}\n",
        r"\n",
        r"(?<=[^\d\s])[.!?][\"')\]]?\s|[。！？]",
        r"[,;:]\s|[，、；]",
        r"\s",
    )
)
_VISIBLE = re.compile(r"\S")

_NO_TITLE = r"(?<!\b[DM]r\.)(?<!\bM[st]\.)(?<!\bMrs\.)(?<!\bSt\.)(?<!\b[A-Z]\.)"
# German writes a day with a full stop, as in "14. März".
_GERMAN_MONTH = "Januar|Februar|März|April|Mai|Juni|Juli|August|September|Oktober|November|Dezember"
_END = re.compile(
    rf"""(?<=[.!?])(?<!^\d\.)(?<!^\d\d\.){_NO_TITLE}\s+(?!(?<=\d\.\ )(?:{_GERMAN_MONTH})\b)
    | (?<=[.!?]["')\]])\s+ | (?<=[。！？]) | \n""",
    re.VERBOSE | re.MULTILINE,
)

# Leaves room for a number within the 64 characters of a skill's name, and within the 255 bytes
# of a file's name when every character takes four.
_MAX_SLUG_CHARACTERS = 56

_RESERVED_ON_WINDOWS = re.compile(r"con|prn|aux|nul|com\d|lpt\d")

# Only brackets with a time of day in them: "[draft]" and "[1] see above" are the writer's own.
_ENVELOPE = re.compile(
    r"(?:\s{0,4}\[(?=[^\]\n]{0,120}(?<![\d:])(?:[01]?\d|2[0-3]):[0-5]\d(?!\d))[^\]\n]{4,160}\]"
    r"(?!\()[:\s]{0,4}){1,3}(?=\S)"
)


def split_passages(text: str) -> list[tuple[int, int]]:
    """The start and stop of each passage, which can be embedded, found and shown alone.

    Together they hold all but the white space between them.
    """
    size = len(text.encode(errors="replace"))
    if size <= PASSAGE_BYTES:
        return [(0, len(text))]
    longest = PASSAGE_BYTES * len(text) // size
    spans = []
    stop = 0
    while visible := _VISIBLE.search(text, stop):
        start = visible.start()
        stop = _end_of_passage(text, start, longest)
        spans.append((start, start + len(text[start:stop].rstrip())))
    return spans or [(0, 0)]


def _end_of_passage(text: str, start: int, longest: int) -> int:
    remaining = len(text) - start
    if remaining <= longest:
        return len(text)
    # Aiming at equal parts avoids a last passage of a few words.
    ideal = start + remaining // math.ceil(remaining / longest)
    for pattern in _BREAKS:
        ends = [
            found.end() for found in pattern.finditer(text, start + longest // 2, start + longest)
        ]
        if ends:
            return min(ends, key=lambda end: abs(end - ideal))
    return ideal


def sentences(text: str) -> list[str]:
    """A line's end is a sentence's too. "Dr.", an initial and a list item's number are not."""
    return [stripped for part in _END.split(text) if (stripped := part.strip())]


def clip(text: str, length: int) -> str:
    """At most `length` characters, ending with a whole word where that costs little."""
    if len(text) <= length:
        return text
    head = text[: length - 1]
    space = head.rfind(" ")
    return (head[:space] if space > length // 2 else head) + "…"


def slug(title: str, fallback: str = "untitled") -> str:
    """A name for a file or a skill: lower-case words of any script, joined by single hyphens."""
    lowered = unicodedata.normalize("NFKC", title[:1000]).lower()
    words = re.findall(r"[^\W_]+", re.sub("['’]", "", lowered))
    stem = "-".join(words)[:_MAX_SLUG_CHARACTERS].rstrip("-") or fallback
    return f"{stem}-1" if _RESERVED_ON_WINDOWS.fullmatch(stem) else stem


def envelope_length(text: str) -> int:
    """The length of the stamp that a chat channel puts before a message: `[Mon 12:34 EDT]`."""
    found = _ENVELOPE.match(text)
    return found.end() if found else 0


def without_envelope(text: str) -> str:
    """What was said. The stamp is stored with it, but is not searched, read or shown."""
    return text[envelope_length(text) :]
