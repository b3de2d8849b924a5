"""Directories made elsewhere: `validate` checks one, and `convert` copies one into our layout."""

import os
import posixpath
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from typing import Literal, TypeAlias
from urllib.parse import unquote

from wellworn.base.values import Value
from wellworn.directory import layout, pages
from wellworn.directory.layout import Folder, Listing
from wellworn.errors import InvalidInput
from wellworn.formats import markdown
from wellworn.formats.markdown import Document, FileNames, folded
from wellworn.text.spans import clip

Layout: TypeAlias = Literal["claude-code", "letta"]

_LETTA_CORE = "system/"
_CLAUDE_TOPICS = "claude-code"
_MAX_SKILL_ASSET_BYTES = 20_000_000

# The rules are those of the Agent Memory draft (v0.1), Agent Skills and Letta Code.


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
    yield from skill_faults(listing.files, listing.folders, documents)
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
    for folder in pages.memory_folders(listing.files):
        index = layout.join(folder, layout.INDEX)
        if index not in listing.files:
            yield Violation(index, "is missing; every memory folder needs one (`--fix` adds it)")
        elif index in documents:
            for target in local_links(folder, documents[index].body):
                if target not in present:
                    yield Violation(index, f"links to {target}, which is not here", "warning")


def local_links(folder: str, body: str) -> Iterator[str]:
    for link in markdown.links(body):
        if ":" not in link and (target := unquote(link.partition("#")[0])):
            yield posixpath.normpath(layout.join(folder, target))


def skill_faults(
    files: Collection[str], folders: Collection[str], documents: Mapping[str, Document]
) -> Iterator[Violation]:
    skills = {layout.parent(path): path for path in files if layout.is_skill(path)}
    for folder in folders:
        if layout.parent(folder) == layout.SKILLS and folder not in skills:
            yield Violation(folder, f"has no {markdown.FILE_NAME}")
    for folder, path in skills.items():
        if path in documents:
            faults = markdown.faults(documents[path], layout.file_name(folder))
            yield from (Violation(path, fault) for fault in faults)
    for path in files:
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
    needing = pages.memory_folders(listing.files)
    links = defaultdict(list)
    for child in needing[1:]:
        links[layout.parent(child)].append(pages.IndexEntry.to_folder(child))
    for path in filter(layout.is_memory, texts):
        document = markdown.parse(texts[path])
        links[layout.parent(path)].append(
            pages.IndexEntry.to_file(path, document.title, document.value("description"))
        )
    names = FileNames([*listing.files, *listing.folders, *listing.irregular])
    files: dict[str, str] = {}
    for place in needing:
        if layout.join(place, layout.INDEX) not in names:
            files |= pages.render_index(place, pages.plain_heading(place), links[place], names)
    for path, text in files.items():
        folder.write(path, text)
    return sorted(files)


# Converting another tool's memory folder. The source is only read.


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
    names = FileNames()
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
