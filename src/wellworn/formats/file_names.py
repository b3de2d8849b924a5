"""File names that are distinct on Windows, macOS and Linux."""

import itertools
import unicodedata
from collections.abc import Iterable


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
