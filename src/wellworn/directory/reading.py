"""Sorts the Markdown files that changed into our pages and others' files, and takes them in."""

import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from wellworn.directory import edits, layout, stamps
from wellworn.directory.authored import AuthoredFiles
from wellworn.directory.stamps import Stamp
from wellworn.directory.workspace import Workspace
from wellworn.errors import InvalidInput, NotFound
from wellworn.formats import markdown
from wellworn.results import Notice

_OUTDATED = (
    "It is an edit of an outdated page, so it was left as it is and not read. Make the edit in "
    "the current page, or delete this one's last line to keep it as a note."
)


_MOVED = "It is a generated page, so it goes back under its own name."
_MERGE_CONFLICT = re.compile(r"^<{7} .*$", re.MULTILINE)


def take_files(space: Workspace) -> None:
    # A directory that has been emptied is filled again: nobody meant to retire all of it.
    is_emptied = not any(path in space.files for path in (*space.pages, *space.authored))
    authored, checksums = AuthoredFiles(space), dict[str, str]()
    done: set[str] = set()
    # An edit can leave a new note behind, which is then read too.
    while paths := sorted(space.touched - done):
        done.update(paths)
        texts = _texts(space, filter(_is_read, paths))
        for path, text in texts.items():
            stamp = stamps.find(text)
            checksums |= {stamp.checksum: path} if stamp else {}
            with _reported(space, path):
                _take_file(space, authored, path, text, stamp)
    _take_removals(space, authored, checksums, is_emptied)
    authored.report_differences()


def _texts(space: Workspace, paths: Iterable[str]) -> dict[str, str]:
    """Refuses, before any edit is applied, the pages that could only be misread."""
    texts = {}
    for path in paths:
        with _reported(space, path):
            texts[path] = space.folder.read(path)
    for path in (path for path, text in texts.items() if stamps.find(text)):
        if _MERGE_CONFLICT.search(texts[path]):
            raise InvalidInput(
                f"{path} has a merge conflict. Take either side and sync again: the records of "
                f"both are in {layout.SIDECAR}."
            )
        if fault := markdown.parse(texts[path]).fault:
            raise InvalidInput(f"{path} {fault}. Then sync again.")
        if space.lacks_sidecar and path not in (
            "wellworn.md",
            layout.join(layout.parent(path), layout.INDEX),
        ):
            raise InvalidInput(
                f"Wellworn wrote {path}, but the hidden {layout.SIDECAR} folder that holds its "
                "records is missing. Copy that too."
            )
    return texts


@contextmanager
def _reported(space: Workspace, path: str) -> Iterator[None]:
    try:
        yield
    except (InvalidInput, NotFound) as error:
        _disown(space, path)
        space.journal.notices.append(Notice(path, f"It was not read. {error}"))


def _is_read(path: str) -> bool:
    return layout.is_memory(path) or layout.is_skill(path)


def _take_removals(
    space: Workspace, authored: AuthoredFiles, checksums: dict[str, str], is_emptied: bool
) -> None:
    for path in space.pages.keys() - space.files.keys():
        if moved_to := checksums.get(space.pages[path].checksum):
            space.journal.notices.append(Notice(moved_to, _MOVED))
        elif not is_emptied:
            edits.take_removal(space, space.pages[path])
        _disown(space, path)
    for path in space.authored.keys() - space.files.keys():
        if is_emptied:
            del space.authored[path]
        else:
            authored.take_removal(path)


def _take_file(
    space: Workspace, authored: AuthoredFiles, path: str, text: str, stamp: Stamp | None
) -> None:
    page = space.pages.get(path)
    if page and not stamp and not page.topic and edits.is_rewritten(page, text):
        page = None  # Someone has put an index of their own in place of ours.
        _disown(space, path)
    is_current = page is not None and (stamp is None or stamp.checksum == page.checksum)
    if stamp and stamp.is_intact:
        if not is_current:
            _disown(space, path)
            space.strays.add(path)
    elif page and is_current:
        edits.take_edit(space, page, text)
        space.stale_topics.add(page.topic)
    elif stamp:
        _disown(space, path)
        space.journal.conflicts.append(Notice(path, _OUTDATED))
    else:
        authored.take(path, text)


def _disown(space: Workspace, path: str) -> None:
    if page := space.pages.pop(path, None):
        space.stale_topics.add(page.topic)
