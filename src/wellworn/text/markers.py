"""The markers around a recalled context, and the escaping that keeps stored text inside them."""

import re

OPENING = "<recalled-memory>"
CLOSING = "</recalled-memory>"

# A context may come back HTML- or JSON-escaped, after passing through a template or a log.
_LESS = r"(?:<|&lt;|\\u003[cC])"
_GREATER = r"(?:>|&gt;|\\u003[eE])"
_MARKER = re.compile(rf"{_LESS}(?P<closes>\\?/)?recalled-memory{_GREATER}")

# Our own markers, and the tags and control tokens by which models tell who is speaking.
_FORGERY = re.compile(
    rf"{_LESS}(?=\||[ \\/]{{0,4}}(?:recalled-memory|system(?:-reminder)?\b))", re.IGNORECASE
)
# Control codes, direction overrides and hidden "tag" letters. Joiners stay: scripts need them.
_INVISIBLE = re.compile(
    "[\x00-\x08\x0e-\x1b\x7f-\x84\x86-\x9f\u200b\u202a-\u202e\u2060\u2066-\u2069\ufeff"
    "\U000e0000-\U000e007f]"
)


def wrap(body: str) -> str:
    """Put a context's markers around `body`, whose stored text is already neutralised."""
    return f"{OPENING}\n{body}\n{CLOSING}"


def neutralise(text: str) -> str:
    """Return `text` as one legible line that can neither forge a marker nor open a section."""
    if not text.isprintable():
        text = _INVISIBLE.sub("", text)
    line = " ".join(text.split())
    if "<" in line or "&" in line or "\\" in line:
        line = _FORGERY.sub("‹", line)
    return "\\" + line if line.startswith(("#", "```", "~~~")) else line


def strip_contexts(text: str) -> str:
    """Remove every recalled context from `text`. A marker without its partner is ordinary text."""
    if "recalled-memory" not in text:
        return text
    spans = _context_spans(text)
    if not spans:
        return text
    starts = [0, *(stop for _, stop in spans)]
    stops = [*(start for start, _ in spans), len(text)]
    kept = (text[start:stop].strip() for start, stop in zip(starts, stops, strict=True))
    return "\n".join(piece for piece in kept if piece)


def _context_spans(text: str) -> list[tuple[int, int]]:
    """The outermost pairs of matching markers, in order."""
    unclosed: list[int] = []
    spans: list[tuple[int, int]] = []
    for marker in _MARKER.finditer(text):
        if not marker["closes"]:
            unclosed.append(marker.start())
        elif unclosed:
            start = unclosed.pop()
            while spans and spans[-1][0] > start:
                spans.pop()
            spans.append((start, marker.end()))
    return spans
