"""Splits a long text into passages that can each be embedded, found and shown alone."""

import math
import re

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


def split(text: str) -> list[tuple[int, int]]:
    """The start and stop of each passage. Together they hold all but the white space between."""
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
