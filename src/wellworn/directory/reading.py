"""Sorts the Markdown files that changed into our pages and others' files, and takes them in."""

from wellworn.directory import edits, layout, stamps
from wellworn.directory.authored import AuthoredFiles
from wellworn.directory.report import Notice
from wellworn.directory.workspace import Workspace
from wellworn.errors import InvalidInput, NotFound

_OUTDATED = (
    "It is an edit of an outdated page, so it was left as it is and not read. Make the edit in "
    "the current page, or delete this one's last line to keep it as a note."
)


def take_files(space: Workspace) -> None:
    authored = AuthoredFiles(space)
    _take_removals(space, authored)
    done: set[str] = set()
    # An edit can leave a new note behind, which is then read too.
    while paths := sorted(space.touched - done):
        done.update(paths)
        for path in filter(_is_read, paths):
            try:
                _take_file(space, authored, path)
            except (InvalidInput, NotFound) as error:
                _disown(space, path)
                space.journal.notices.append(Notice(path, f"It was not read. {error}"))
    authored.report_erased()


def _is_read(path: str) -> bool:
    return layout.is_memory(path) or layout.is_skill(path)


def _take_removals(space: Workspace, authored: AuthoredFiles) -> None:
    """A directory that has been emptied is filled again: nobody meant to retire all of it."""
    is_emptied = not any(path in space.files for path in (*space.pages, *space.authored))
    for path in space.pages.keys() - space.files.keys():
        if not is_emptied:
            edits.take_removal(space, space.pages[path])
        _disown(space, path)
    for path in space.authored.keys() - space.files.keys():
        if is_emptied:
            del space.authored[path]
        else:
            authored.take_removal(path)


def _take_file(space: Workspace, authored: AuthoredFiles, path: str) -> None:
    text = space.folder.read(path)
    page, stamp = space.pages.get(path), stamps.find(text)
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
