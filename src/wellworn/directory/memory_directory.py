"""The Agent Memory harness contract, on a directory alone: no database is needed."""

import html
import os
from collections import Counter
from collections.abc import Iterator, Mapping

from wellworn.directory import layout
from wellworn.directory.layout import Folder, Listing, check_visible
from wellworn.errors import InvalidInput
from wellworn.formats import markdown
from wellworn.formats.markdown import counted
from wellworn.text import markers
from wellworn.text.spans import clip

_MAX_ANNOUNCED = 50
_OWN_TAG = markers.tag_openings("memory-file", "deeper-memory")


class MemoryDirectory:
    """Reads an Agent Memory directory, whoever wrote it. Nothing outside it can be read.

    Args:
        path: The directory's root.

    Raises:
        NotFound: There is no directory there.
    """

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self._folder = Folder(path).require()

    def core(self) -> str:
        """Read what belongs in every prompt.

        Returns:
            Every root file, and a pointer to each folder.
        """
        listing = self._folder.walk()
        files = {path: self._core_text(path) for path in listing.files if layout.is_core(path)}
        return core_text(files, list(self._pointers(listing)))

    def read(self, path: str) -> str:
        """Read one file. A folder reads as its index, or else as a list of what it holds.

        Args:
            path: From the directory's root, with `/` between folders.

        Returns:
            The text.

        Raises:
            NotFound: There is no such file.
            InvalidInput: The path is hidden or leads outside the directory, or the file is too
                large.
        """
        check_visible(path)
        if not self._folder.locate(path).is_dir():
            return self._folder.read(path)
        folder = path.rstrip("/")
        children = self._folder.walk(folder, depth=1)
        if (index := layout.join(folder, layout.INDEX)) in children.files:
            return self._folder.read(index)
        return "\n".join([*(f"{name}/" for name in children.folders), *children.files])

    def _core_text(self, path: str) -> str:
        try:
            return markdown.parse(self._folder.read(path)).body
        except InvalidInput as error:
            return f"[Not loaded. {error}]"

    def _pointers(self, listing: Listing) -> Iterator[str]:
        """Names and counts only: no word of a deeper file is loaded unasked."""
        deeper = [path for path in listing.files if "/" in path and layout.is_memory(path)]
        counts = Counter(path.partition("/")[0] for path in deeper)
        if skills := [path for path in listing.files if layout.is_skill(path)]:
            names = clip(", ".join(path.split("/")[1] for path in skills), 1_000)
            yield f"{layout.skill_path('NAME')}, where NAME is one of: {names}"
        for folder, count in list(counts.items())[:_MAX_ANNOUNCED]:
            index = layout.join(folder, layout.INDEX)
            yield f"{index if index in listing.files else folder + '/'} ({counted(count, 'file')})"
        if len(counts) > _MAX_ANNOUNCED:
            yield f"and {counted(len(counts) - _MAX_ANNOUNCED, 'more folder')}"


def core_text(files: Mapping[str, str], pointers: list[str]) -> str:
    """Root files, the index first, between the markers by which a write recognises them."""
    longest = longest_that_fits([len(text) for text in files.values()])
    parts = [
        f'<memory-file path="{html.escape(path)}">\n{_contained(files[path], longest)}\n'
        "</memory-file>"
        for path in sorted(files, key=lambda path: (not layout.is_index(path), path))
    ]
    if pointers:
        lines = "\n".join(f"- {_contained_line(pointer)}" for pointer in pointers)
        parts.append(
            f"<deeper-memory>\nNot loaded; look up what you need:\n{lines}\n</deeper-memory>"
        )
    return markers.wrap("\n".join(parts)) if parts else ""


def longest_that_fits(sizes: list[int], room: int = layout.MAX_CORE_CHARACTERS) -> int:
    """The longest a text may be for all to fit, so that only the largest are cut."""
    for done, size in enumerate(sorted(sizes)):
        if size > (share := room // (len(sizes) - done)):
            return max(share, 1)
        room -= size
    return layout.MAX_CORE_CHARACTERS


def _contained(text: str, longest: int) -> str:
    if len(text) > longest:
        text = f"{text[:longest]}\n[Cut short. Read the file for the rest.]"
    return "\n".join(_contained_line(line) for line in text.split("\n"))


def _contained_line(line: str) -> str:
    """Keeps the line's indent and Markdown, but not its power to close a tag."""
    indent = line[: len(line) - len(line.lstrip(" \t"))]
    safe = markers.neutralise(line)
    if not line.lstrip().startswith("\\"):
        safe = safe.removeprefix("\\")
    return indent + _OWN_TAG.sub("‹", safe)
