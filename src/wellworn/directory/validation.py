"""Checks a directory against the Agent Memory draft (v0.1), Agent Skills and Letta Code's rules."""

import os
import posixpath
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Literal
from urllib.parse import unquote

from wellworn.base.values import Value
from wellworn.directory import indexes, layout
from wellworn.directory.folder import Folder, Listing
from wellworn.errors import InvalidInput
from wellworn.formats import markdown, skill_file
from wellworn.formats.file_names import Names, folded
from wellworn.formats.markdown import Document


@dataclass(frozen=True)
class Violation(Value):
    path: str
    message: str
    level: Literal["error", "warning"] = "error"
    """An error breaks Agent Memory or Agent Skills; a warning, Letta's rules or good sense."""


@dataclass(frozen=True)
class Validation(Value):
    valid: bool
    violations: tuple[Violation, ...]
    added: tuple[str, ...] = ()
    """The indexes that `fix` wrote."""


def validate(
    path: str | os.PathLike[str], *, fix: bool = False, strict: bool = False
) -> Validation:
    """Name each violation. `fix` first adds missing indexes; with `strict`, warnings fail too."""
    folder = Folder(path).require()
    added = _add_indexes(folder) if fix else []
    violations = sorted(_violations(folder), key=lambda violation: violation.path)
    valid = not any(strict or violation.level == "error" for violation in violations)
    return Validation(valid, tuple(violations), tuple(added))


def _read_all(folder: Folder, listing: Listing) -> tuple[dict[str, str], list[Violation]]:
    texts, unreadable = {}, []
    for path in listing.files:
        if layout.is_memory(path) or layout.is_skill(path):
            try:
                texts[path] = folder.read(path)
            except InvalidInput as error:
                unreadable.append(Violation(path, str(error)))
    return texts, unreadable


def _violations(folder: Folder) -> Iterator[Violation]:
    listing = folder.walk()
    texts, unreadable = _read_all(folder, listing)
    documents = {path: markdown.parse(text) for path, text in texts.items()}
    yield from unreadable
    for path in listing.irregular:
        yield Violation(path, "is a link or a special file, and is never read; use a real file")
    yield from _index_faults(listing, documents)
    yield from _skill_faults(listing, documents)
    yield from _name_clashes(listing)
    for path in filter(layout.is_memory, texts):
        faults = _letta_faults(path, texts[path], documents[path])
        yield from (Violation(path, fault, "warning") for fault in faults)
    size = sum(len(text) for path, text in texts.items() if layout.is_core(path))
    if size > layout.MAX_CORE_CHARACTERS:
        excess = f"has {size:,} characters in root files, over {layout.MAX_CORE_CHARACTERS:,}"
        yield Violation(".", f"{excess}; move detail into folders", "warning")


def _index_faults(listing: Listing, documents: Mapping[str, Document]) -> Iterator[Violation]:
    present = {*listing.files, *listing.folders}
    for folder in indexes.memory_folders(listing.files):
        index = layout.join(folder, layout.INDEX)
        if index not in listing.files:
            yield Violation(index, "is missing; every memory folder needs one (`--fix` adds it)")
        elif index in documents:
            for target in _local_links(folder, documents[index].body):
                if target not in present:
                    yield Violation(index, f"links to {target}, which is not here", "warning")


def _local_links(folder: str, body: str) -> Iterator[str]:
    for link in markdown.links(body):
        if ":" not in link and (target := unquote(link.partition("#")[0])):
            yield posixpath.normpath(layout.join(folder, target))


def _skill_faults(listing: Listing, documents: Mapping[str, Document]) -> Iterator[Violation]:
    skills = {layout.parent(path): path for path in listing.files if layout.is_skill(path)}
    for folder in listing.folders:
        if layout.parent(folder) == layout.SKILLS and folder not in skills:
            yield Violation(folder, f"has no {skill_file.FILE_NAME}")
    for folder, path in skills.items():
        if path in documents:
            faults = skill_file.faults(documents[path], layout.file_name(folder))
            yield from (Violation(path, fault) for fault in faults)
    for path in listing.files:
        if layout.parent(path) == layout.SKILLS and layout.is_markdown(path):
            yield Violation(path, f"is not a skill; move it to {layout.skill_path('NAME')}")


def _name_clashes(listing: Listing) -> Iterator[Violation]:
    seen: dict[str, str] = {}
    for path in (*listing.folders, *listing.files):
        if (first := seen.setdefault(folded(path), path)) != path:
            yield Violation(path, f"is the same file as {first} on Windows and macOS", "warning")


def _letta_faults(path: str, text: str, document: Document) -> Iterator[str]:
    if len(text) > layout.MAX_FILE_CHARACTERS:
        yield f"has {len(text):,} characters, over {layout.MAX_FILE_CHARACTERS:,}; split it"
    if path.count("/") > layout.MAX_DEPTH:
        yield f"is more than {layout.MAX_DEPTH} folders deep; move it up"
    if document.fault:
        yield document.fault
    elif layout.is_index(path):
        if document.fields is not None:
            yield "has frontmatter, which Letta refuses in an index"
    elif not (text.startswith("---\n") and _has_letta_fields(document)):
        yield "should open with frontmatter of exactly `name` and `description`, one line each"


def _has_letta_fields(document: Document) -> bool:
    lines = document.frontmatter.strip().split("\n")
    return len(lines) == 2 and bool(document.value("name") and document.value("description"))


def _add_indexes(folder: Folder) -> list[str]:
    listing = folder.walk()
    texts, _ = _read_all(folder, listing)
    needing = indexes.memory_folders(listing.files)
    links = defaultdict(list)
    for child in needing[1:]:
        links[layout.parent(child)].append(indexes.Link.to_folder(child))
    for path in filter(layout.is_memory, texts):
        document = markdown.parse(texts[path])
        links[layout.parent(path)].append(
            indexes.Link.to_file(path, document.title, document.value("description"))
        )
    names = Names([*listing.files, *listing.folders, *listing.irregular])
    files: dict[str, str] = {}
    for place in needing:
        if layout.join(place, layout.INDEX) not in names:
            files |= indexes.render(place, indexes.plain_heading(place), links[place], names)
    for path, text in files.items():
        folder.write(path, text)
    return sorted(files)
