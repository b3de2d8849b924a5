"""Shorter forms of a text: its beginning, and a name made of its words."""

import re
import unicodedata

# Leaves room for a number within the 64 characters of a skill's name, and within the 255 bytes
# of a file's name when every character takes four.
_MAX_SLUG_CHARACTERS = 56

_RESERVED_ON_WINDOWS = re.compile(r"con|prn|aux|nul|com\d|lpt\d")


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
