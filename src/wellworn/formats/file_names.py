"""File names that are legal and distinct on Windows, macOS and Linux."""

import itertools
import re
import unicodedata
from collections.abc import Iterable

# Leaves room for a number within the 64 characters of a skill's name, and within the 255 bytes
# of a file's name when every character takes four.
MAX_STEM_CHARACTERS = 56

_RESERVED = re.compile(r"con|prn|aux|nul|com\d|lpt\d")


def slug(title: str, fallback: str = "untitled") -> str:
    """Lower-case letters and digits of any script, joined by single hyphens."""
    lowered = unicodedata.normalize("NFKC", title[:1000]).lower()
    words = re.findall(r"[^\W_]+", re.sub("['’]", "", lowered))
    stem = "-".join(words)[:MAX_STEM_CHARACTERS].rstrip("-") or fallback
    return f"{stem}-1" if _RESERVED.fullmatch(stem) else stem


def folded(path: str) -> str:
    """The form in which a disk that ignores case and accents' encoding compares paths."""
    return unicodedata.normalize("NFD", path).casefold()


class Names:
    """Hands out paths that clash with none taken, even on a case-insensitive disk."""

    def __init__(self, taken: Iterable[str] = ()) -> None:
        self._taken = {folded(path) for path in taken}

    def __contains__(self, path: str) -> bool:
        return folded(path) in self._taken

    def claim(self, stem: str, suffix: str = ".md") -> str:
        """Take `stem + suffix`, or else the first free one of `stem-2 + suffix`, `stem-3`..."""
        numbered = (f"{stem}-{number}{suffix}" for number in itertools.count(2))
        path = next(p for p in itertools.chain([stem + suffix], numbered) if p not in self)
        self._taken.add(folded(path))
        return path
