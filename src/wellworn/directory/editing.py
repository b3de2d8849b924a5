"""Keeps a directory valid while a tool edits its files, with no store behind it.

An edit that would break the format is refused before it is made. After an edit, every folder that
needs an index gets one. An index that someone else wrote or edited is theirs, and is left alone.
"""

import os
import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress

from wellworn.directory import layout, pages
from wellworn.directory.layout import INDEX, SKILLS, Folder, Listing
from wellworn.directory.pages import IndexEntry
from wellworn.directory.validation import local_links, skill_faults
from wellworn.errors import InvalidInput
from wellworn.formats import markdown

# With a stamp, a later sync knows that these indexes are no notes, and replaces them with its own.
_ADVICE = "It lists this folder until you edit it."
_STAMP = re.compile(rf"^<!-- Written by Wellworn \(\w+\)\. {re.escape(_ADVICE)} --> *$\n?", re.M)
_NAME_FIELD = re.compile(r"^name[ \t]*:.*$", re.MULTILINE)
_MOST_NAMED = 5
_READ_FOR_A_TITLE = 2_000


def without_stamp(text: str) -> str:
    """The text of an edited index, which is now its editor's."""
    return _STAMP.sub("", text)


def is_generated(folder: Folder, path: str) -> bool:
    """Whether this is an index that `refresh_indexes` wrote and nobody has changed."""
    if not (layout.is_index(path) and folder.locate(path).is_file()):
        return False
    text = _text(folder, path)
    stamp = pages.find_stamp(text)
    return bool(stamp and stamp.is_intact and _STAMP.search(text))


def check_edit(folder: Folder, written: Mapping[str, str], removed: str | None = None) -> None:
    """Refuses to write these files, and remove that file or folder, if it would break the format.

    Only a SKILL.md needs its text in `written`. A fault that is there already stops nothing.
    """
    for path, text in written.items():
        if INDEX.casefold() in layout.parent(path).casefold().split("/"):
            raise InvalidInput(f"{INDEX} is the name of an index. Give the folder another name.")
        if max(len(path), len(f"{layout.parent(path)}/{INDEX}")) > layout.MAX_PATH_CHARACTERS:
            raise InvalidInput("That path is too long. Give a shorter one.")
        layout.as_text(text.encode(), path)
    if not any(path.partition("/")[0] == SKILLS for path in (*written, removed or "")):
        return
    files = folder.walk(SKILLS).files
    before = {path: _text(folder, path) if layout.is_skill(path) else "" for path in files}
    kept = {p: text for p, text in before.items() if not (removed and is_within(p, removed))}
    known = _skill_faults(before)
    if faults := [fault for fault in _skill_faults({**kept, **written}) if fault not in known]:
        raise InvalidInput(
            f"{SKILLS}/ is for Agent Skills, and after this {'; '.join(faults[:_MOST_NAMED])}. "
            f"A skill is a folder with a {markdown.FILE_NAME}, which is written first and deleted "
            "with the folder. Put other notes in another folder."
        )


def _skill_faults(texts: Mapping[str, str]) -> list[str]:
    folders = sorted({folder for path in texts for folder in layout.ancestors(path)})
    documents = {path: markdown.parse(text) for path, text in texts.items()}
    return [f"{fault.path} {fault.message}" for fault in skill_faults(texts, folders, documents)]


def is_within(path: str, place: str) -> bool:
    return path == place or path.startswith(f"{place}/")


def with_skill_name(text: str, path: str) -> str:
    """A SKILL.md as it must read at `path`: a skill has the name of its folder."""
    document, name = markdown.parse(text), layout.file_name(layout.parent(path))
    if document.value("name") in ("", name) or pages.find_stamp(text):
        return text
    return _NAME_FIELD.sub(lambda _: f"name: {name}", text, count=1)


def remove_empty_skills(folder: Folder) -> None:
    """A folder under skills/ that has no file left is no skill."""
    listing = folder.walk(SKILLS)
    filled = {place for path in listing.files for place in layout.ancestors(path)}
    for place in reversed(listing.folders):
        if "/".join(place.split("/")[:2]) not in filled:
            with suppress(OSError):  # It holds something hidden.
                folder.locate(place).rmdir()


def refresh_indexes(folder: Folder, edited: Collection[str] = ()) -> list[str]:
    """Adds missing indexes, and rewrites those that list the edited paths.

    Returns what the editor should correct in indexes of its own.
    """
    listing = folder.walk()
    generated = {path for path in listing.files if is_generated(folder, path)}
    others = [path for path in listing.files if path not in generated]
    contents = _contents(others)
    for path in generated:
        if not layout.is_memory(path) or layout.parent(path) not in contents:
            folder.locate(path).unlink()
            del listing.files[path]
    notices: list[str] = []
    for place, children in contents.items():
        index = layout.join(place, INDEX)
        is_affected = any(place in layout.ancestors(p) or is_within(place, p) for p in edited)
        if not os.path.lexists(folder.root / index) or (is_affected and index in generated):
            _write_index(folder, index, children)
        elif is_affected and index in listing.files:
            notices += _stale_links(folder, index, children, edited, listing)
    return notices


def _contents(files: Collection[str]) -> dict[str, list[str]]:
    """For each folder that needs an index, the subfolders' indexes and the files to link to."""
    contents: dict[str, list[str]] = defaultdict(list, {"": []})
    for place in pages.memory_folders(files)[1:]:
        contents[layout.parent(place)].append(layout.join(place, INDEX))
        contents.setdefault(place, [])
    for path in files:
        if layout.is_memory(path) and not layout.is_index(path):
            contents[layout.parent(path)].append(path)
    return dict(contents)


def _write_index(folder: Folder, index: str, children: list[str]) -> None:
    entries = "\n".join(str(_entry(folder, child)) for child in children)
    heading = pages.plain_heading(layout.parent(index))
    text, _ = pages.stamped(f"{heading}\n\n{entries}".rstrip() + "\n", _ADVICE)
    if not folder.locate(index).exists() or _text(folder, index) != text:
        folder.write(index, text)


def _entry(folder: Folder, path: str) -> IndexEntry:
    if layout.is_index(path):
        return IndexEntry.to_folder(layout.parent(path))
    document = markdown.parse(_text(folder, path)[:_READ_FOR_A_TITLE])
    return IndexEntry.to_file(path, document.title, document.value("description"))


def _stale_links(
    folder: Folder, index: str, children: list[str], edited: Collection[str], listing: Listing
) -> Iterator[str]:
    """What an editor's own index has missed of this edit."""

    def is_edited(path: str) -> bool:
        place = layout.parent(path) if layout.is_index(path) else path
        return any(is_within(place, other) or is_within(other, place) for other in edited)

    linked = set(local_links(layout.parent(index), markdown.parse(_text(folder, index)).body))
    present = {*listing.files, *listing.folders, *children}
    if unlinked := [path for path in children if path not in linked and is_edited(path)]:
        yield f"{index} has no link to {', '.join(unlinked[:_MOST_NAMED])}. Add one."
    if gone := sorted(filter(is_edited, linked - present)):
        yield f"{index} still links to {', '.join(gone[:_MOST_NAMED])}. Correct that."


def _text(folder: Folder, path: str) -> str:
    """Empty for a file that cannot be read, which `validate` reports and no edit should wait on."""
    try:
        return folder.read(path)
    except InvalidInput:
        return ""
