"""Copies another tool's memory folder into an Agent Memory directory. The source is only read."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal, TypeAlias

from wellworn.base.values import Value
from wellworn.directory import layout
from wellworn.directory.folder import Folder
from wellworn.errors import InvalidInput
from wellworn.formats import markdown
from wellworn.formats.file_names import Names
from wellworn.text.shortening import clip

Layout: TypeAlias = Literal["claude-code", "letta"]

_LETTA_CORE = "system/"
_CLAUDE_TOPICS = "claude-code"
_MAX_SKILL_ASSET_BYTES = 20_000_000


@dataclass(frozen=True)
class Migration(Value):
    layout: Layout
    copied: dict[str, str]
    """Where each file went, by its path in the source. Files already there are left out."""
    skipped: dict[str, str]
    """Why a file was left behind."""


def migrate(source: str | os.PathLike[str], directory: str | os.PathLike[str]) -> Migration:
    """Copy Claude Code's flat folder or a legacy Letta one. No file is ever overwritten."""
    origin, target = Folder(source).require(), Folder(directory)
    if target.root.is_relative_to(origin.root) or origin.root.is_relative_to(target.root):
        raise InvalidInput("One of the two directories is inside the other. Import into a new one.")
    listing = origin.walk()
    found = _detect(origin, list(listing.files))
    copied, skipped = {}, dict.fromkeys(listing.irregular, "is a link or a special file")
    for path in listing.files:
        try:
            if placed := _copy(origin, path, target, _new_path(path, found)):
                copied[path] = placed
        except InvalidInput as error:
            skipped[path] = str(error)
    return Migration(found, copied, skipped)


def _detect(origin: Folder, paths: list[str]) -> Layout:
    if any(path.startswith(_LETTA_CORE) for path in paths):
        return "letta"
    if any(map(layout.is_core, paths)) and not any("/" in p and layout.is_index(p) for p in paths):
        return "claude-code"
    raise InvalidInput(
        f"{origin.root} is neither Claude Code's flat memory folder nor a Letta folder with "
        "`system/`. An Agent Memory directory needs no import: sync it as it is."
    )


def _new_path(path: str, found: Layout) -> str:
    if path.startswith(f"{layout.SKILLS}/"):
        return path
    if found == "claude-code":
        # Its topic files are read on demand. At the root they would always be in context.
        return f"{_CLAUDE_TOPICS}/{path}"
    if path.startswith(_LETTA_CORE):
        return path.removeprefix(_LETTA_CORE).replace("/", "-")
    return path if "/" in path else f"notes/{path}"


def _copy(origin: Folder, path: str, target: Folder, wanted: str) -> str | None:
    """Returns where the file was written, or None if an earlier import put it there."""
    if layout.is_memory(path):
        content = _conforming(markdown.parse(origin.read(path)), wanted).encode()
    elif path.startswith(f"{layout.SKILLS}/"):
        content = origin.read_bytes(path, _MAX_SKILL_ASSET_BYTES)
    else:
        raise InvalidInput("is not Markdown")
    place = next(
        place
        for place in _places(wanted)
        if not target.locate(place).exists()
        or target.read_bytes(place, _MAX_SKILL_ASSET_BYTES) == content
    )
    if target.locate(place).exists():
        return None
    target.write(place, content)
    return place


def _places(wanted: str) -> Iterator[str]:
    stem, suffix = os.path.splitext(wanted)  # noqa: PTH122 (these paths are not the system's)
    names = Names()
    while True:
        yield names.claim(stem, suffix)


def _conforming(document: markdown.Document, path: str) -> str:
    """The file with Letta's two fields. Its other fields move to the end, so that none is lost."""
    carried = () if layout.is_index(path) else ("name", "description")
    others = [
        f"- {markdown.escape(name)}: {markdown.escape(value)}"
        for name, value in document.flat_fields.items()
        if name not in carried
    ]
    body = "\n\n".join(filter(None, [document.body, "\n".join(others)]))
    if layout.is_index(path):
        return body + "\n"
    name = document.title or layout.file_name(path).rpartition(".")[0]
    description = document.value("description") or clip(document.summary, 200) or name
    return markdown.with_frontmatter(body, name=clip(name, 200), description=description)
