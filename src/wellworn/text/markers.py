"""The markers around a recalled context, and the escaping that keeps stored text inside them."""

import re

OPENING = "<recalled-memory>"
CLOSING = "</recalled-memory>"

# A context may come back HTML- or JSON-escaped, after passing through a template or a log.
_LESS = r"(?:<|&lt;|\\u003[cC])"
_GREATER = r"(?:>|&gt;|\\u003[eE])"
_MARKER = re.compile(rf"{_LESS}(?P<closes>\\?/)?recalled-memory{_GREATER}")

# A context has its markers on lines of their own, perhaps escaped, quoted or numbered. If its
# lines were joined, it is still known by the heading or the file that it starts with.
_BREAK = r"(?:[\r\n]|\\[rn]|<br ?/?>|&#(?:10|13|x[aAdD]);)"
_ENDS_LINE = re.compile(rf"[ \t\\]{{0,8}}{_BREAK}")
_STARTS_LINE = re.compile(rf"{_BREAK}(?>(?:\\t|&gt;|[\W\d])*)\Z")
_FIRST_SECTION = re.compile(
    rf"(?>{_BREAK}|\\t|&gt;|[\W\d]){{0,32}}?(?:# [A-Z]|{_LESS}(?:memory-file|deeper-memory))"
)

# Characters that take no room when shown: Unicode's format and default-ignorable code points.
_UNSEEN = (
    "[\xad\u034f\u0600-\u0605\u061c\u06dd\u070f\u0890\u0891\u08e2\u115f\u1160\u17b4\u17b5"
    "\u180b-\u180f\u200b-\u200f\u202a-\u202e\u2060-\u206f\u3164\ufe00-\ufe0f\ufeff\uffa0"
    "\ufff0-\ufffb\U000110bd\U000110cd\U00013430-\U0001343f\U0001bca0-\U0001bca3"
    "\U0001d173-\U0001d17a\U000e0000-\U000e0fff]*+"
)


def _as_shown(*words: str) -> str:
    """A pattern for any of these words, with or without unseen characters inside."""
    return "(?:" + "|".join(_UNSEEN.join(map(re.escape, word)) for word in words) + ")"


def tag_openings(*names: str) -> re.Pattern[str]:
    """Matches the `<` of whatever would be read as one of these tags."""
    less = _as_shown("<", "&lt;", "\\u003c")
    lead = rf"{_UNSEEN}(?:[ \\/]{_UNSEEN}){{0,4}}"
    return re.compile(rf"{less}(?={lead}{_as_shown(*names)}(?![a-z]))", re.IGNORECASE)


# Our own markers, and the tags and control tokens by which models tell who is speaking.
_FORGERY = re.compile(
    rf"{tag_openings('recalled-memory', 'system').pattern}|{_LESS}(?={_UNSEEN}\|)", re.IGNORECASE
)
_SECTION = re.compile(rf"{_UNSEEN}(?>(?: ++{_UNSEEN})*){_as_shown('#', '```', '~~~')}")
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
    return "\\" + line if _SECTION.match(line) else line


def strip_contexts(text: str) -> str:
    """Remove every recalled context from `text`. Markers that are only mentioned are kept."""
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
    """The outermost pairs of markers that hold a context, in order."""
    unclosed: list[re.Match[str]] = []
    spans: list[tuple[int, int]] = []
    for marker in _MARKER.finditer(text):
        if not marker["closes"]:
            unclosed.append(marker)
        elif unclosed and _holds_context(text, opening := unclosed.pop(), marker):
            while spans and spans[-1][0] > opening.start():
                spans.pop()
            spans.append((opening.start(), marker.end()))
    return spans


def _holds_context(text: str, opening: re.Match[str], closing: re.Match[str]) -> bool:
    if _FIRST_SECTION.match(text, opening.end(), closing.start()):
        return True
    starts_line = _STARTS_LINE.search(text, max(0, closing.start() - 32), closing.start())
    return bool(starts_line and _ENDS_LINE.match(text, opening.end()))
