"""`sync`: takes in what changed in a directory, then writes out what changed in the store."""

import re
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress

import msgspec
from filelock import FileLock, Timeout

from wellworn.agents import profiles
from wellworn.api.agents import Profile
from wellworn.api.results import Notice, SyncReport
from wellworn.api.writes import Sync
from wellworn.base.checks import checked_name
from wellworn.base.values import new_id
from wellworn.directory import edits, layout, pages, replication, sidecar, workspace
from wellworn.directory.authored import AuthoredFiles
from wellworn.directory.exporting import Exporter
from wellworn.directory.layout import Folder, Listing
from wellworn.directory.pages import Stamp
from wellworn.directory.sidecar import Manifest
from wellworn.directory.workspace import Journal, SyncCursor, Workspace
from wellworn.engine.masking import Masker
from wellworn.engine.scope import Scope
from wellworn.errors import InvalidInput, NotFound, StoreBusy
from wellworn.formats import markdown
from wellworn.records import KINDS, Kind, checked_kind
from wellworn.store import agents, scopes, tables, tombstones
from wellworn.store import directory as stored
from wellworn.store.transaction import Transaction

_LOCK_SECONDS = 30

_OUTDATED = (
    "It is an edit of an outdated page, so it was left as it is and not read. Make the edit in "
    "the current page, or delete this one's last line to keep it as a note."
)

_MOVED = "It is a generated page, so it goes back under its own name."
_MERGE_CONFLICT = re.compile(r"^<{7} .*$", re.MULTILINE)

_PROFILES_PATH = f"{layout.SIDECAR}/agents.jsonl"


def sync(scope: Scope, request: Sync) -> SyncReport:
    """Locks the directory and syncs it.

    Without `kinds`, the directory keeps the choice that it was last synced with.
    """
    kinds, chosen = request.kinds, None
    if kinds is not None:
        named = set(map(checked_kind, [kinds] if isinstance(kinds, str) else kinds))
        chosen = tuple(kind for kind in KINDS if kind in named)
    folder = Folder(request.directory, _inodes(scope))
    try:
        folder.locate(layout.SIDECAR).mkdir(parents=True, exist_ok=True)
        with FileLock(folder.locate(sidecar.LOCK), timeout=_LOCK_SECONDS):
            return _sync(scope, folder, chosen)
    except Timeout as error:
        raise StoreBusy(f"Another process is syncing {folder.root}. Try again.") from error
    except OSError as error:
        raise InvalidInput(f"Cannot write to {folder.root}: {error.strerror}.") from error


def _sync(scope: Scope, folder: Folder, kinds: tuple[Kind, ...] | None) -> SyncReport:
    identity, seen = bytes.fromhex(pages.digest(str(folder.root), 16)), time.time_ns()
    listing = _listing(folder)
    files = listing.files
    with scope.read() as tx:
        if sidecar.MANIFEST in files and stored.is_anothers(tx, identity):
            raise InvalidInput(
                f"Another scope syncs {folder.root}. Name that one (`wellworn scopes` lists them), "
                "or give each its own directory."
            )
        last, revision = SyncCursor.load(tx, identity), tx.revision
    manifest = Manifest()
    if sidecar.MANIFEST in files:
        manifest = Manifest.decode(folder.read_bytes(sidecar.MANIFEST, sidecar.MAX_FILE_BYTES))
    elif last.kinds is not None:
        manifest.kinds = last.kinds
    space = Workspace(
        scope,
        folder,
        manifest.kinds if kinds is None else kinds,
        files,
        last.touched(files),
        {page.path: page for page in manifest.pages},
        {entry.path: entry for entry in manifest.authored},
        Journal(notices=[Notice(path, "It is not a regular file.") for path in listing.irregular]),
    )
    space.is_as_left = not space.touched and (len(files), space.kinds) == (last.count, last.kinds)
    if not (space.is_as_left and revision == last.revision):
        _take_in(space, last)
        _write_out(space, last, identity, seen)
    return space.journal.report(str(folder.root), space.kinds)


def _listing(folder: Folder) -> Listing:
    listing, hidden = folder.walk(), folder.walk(layout.SIDECAR)
    for draft in (*listing.drafts, *hidden.drafts):
        folder.remove(draft)
    listing.files = {path: stat for path, stat in listing.files.items() if layout.is_markdown(path)}
    listing.files |= hidden.files
    return listing


def _take_in(space: Workspace, last: SyncCursor) -> None:
    """Imports what changed on disk: erasures, profiles, the sidecar's records, then Markdown."""
    scope = space.scope
    is_first_sync = last.count < 0
    if is_first_sync:
        space.lacks_sidecar = not any(map(sidecar.is_shard, space.files))
        with scope.write() as w:
            replica = scopes.get_state(w.tx, replication.REPLICA) or new_id("rep")
            scopes.put_state(w.tx, replication.REPLICA, replica)
    if sidecar.MANIFEST in space.touched or is_first_sync:
        space.touched |= {path for path in space.files if layout.is_markdown(path)}
    if sidecar.MANIFEST not in space.files:
        space.touched |= space.files.keys()
    with scope.read() as tx:
        since = scopes.changes_since(tx, last.revision) if last.revision else None
    removed = set(since.removed.values()) if since else set()
    incoming = [
        bundle
        for path in sorted(filter(sidecar.is_shard, space.touched))
        for bundle in replication.decode(scope, space.read_sidecar(path), path)
        if bundle.record.id not in removed
    ]
    replication.take_erasures(scope, space.read_sidecar(sidecar.TOMBSTONES), space.journal)
    if space.touched & {_PROFILES_PATH, sidecar.TOMBSTONES}:
        _take_profiles(space, last.profiles)
    replication.RecordImporter(scope, space.journal).run(incoming)
    _take_files(space)


def _write_out(space: Workspace, last: SyncCursor, identity: bytes, seen: int) -> None:
    """Writes what changed in the store, then saves the cursor for the next sync."""
    with space.scope.read() as tx:
        revision = tx.revision
        declared, erased = _encode_profiles(tx), sidecar.encode_tombstones(*stored.erasures(tx))
    shown = declared if "reflection" in space.kinds else b""
    for path, data in ((sidecar.TOMBSTONES, erased), (_PROFILES_PATH, shown)):
        if data:
            space.put(path, data)
        else:
            space.delete(path)
    left_over = Exporter(space).run(last)
    manifest = Manifest(space.kinds, list(space.pages.values()), list(space.authored.values()))
    space.put(sidecar.MANIFEST, manifest.encode())
    for path in left_over:
        space.delete(path)
    for path, text in sidecar.GIT_FILES.items():
        if not space.folder.locate(path).exists():
            space.folder.write(path, text)
    files = workspace.settled(space.files, space.journal.written, seen)
    with space.scope.write() as w:
        # If only this sync has written since, the next one need not look at the store at all.
        is_quiet = not stored.has_changed(w.tx, revision) and _encode_profiles(w.tx) == declared
        SyncCursor(
            revision=w.tx.revision if is_quiet else revision,
            files=files,
            count=len(space.files),
            kinds=space.kinds,
            profiles=pages.digest(declared),
            shards=sum(map(sidecar.is_shard, space.files)),
            last_seq=w.tx.last_seq,
        ).save(w.tx, identity)


def _inodes(scope: Scope) -> set[tuple[int, int]]:
    """The store's own files, which a walk of the directory must never open."""
    found = set()
    for path in scope.engine.store.database.files():
        with suppress(OSError):
            status = path.stat()
            found.add((status.st_dev, status.st_ino))
    return found


# Sorts the Markdown files that changed into our pages and others' files, and takes them in.


def _take_files(space: Workspace) -> None:
    # A directory that has been emptied is filled again: nobody meant to retire all of it.
    is_emptied = not any(path in space.files for path in (*space.pages, *space.authored))
    authored, checksums = AuthoredFiles(space), dict[str, str]()
    done: set[str] = set()
    # An edit can leave a new note behind, which is then read too.
    while paths := sorted(space.touched - done):
        done.update(paths)
        texts = _texts(space, filter(_is_read, paths))
        for path, text in texts.items():
            stamp = pages.find_stamp(text)
            if stamp:
                checksums[stamp.checksum] = path
            with _reported(space, path):
                _take_file(space, authored, path, text, stamp)
    _take_removals(space, authored, checksums, is_emptied)
    authored.report_differences()


def _texts(space: Workspace, paths: Iterable[str]) -> dict[str, str]:
    """Reads the files. Before any edit is applied, it refuses pages that could only be misread."""
    texts = {}
    for path in paths:
        with _reported(space, path):
            texts[path] = space.folder.read(path)
    for path in (path for path, text in texts.items() if pages.find_stamp(text)):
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
    """Handles one changed file: a stray copy of ours, an edit to ours, or someone else's."""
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
    """Drops a page from the manifest, so that its topic is written again."""
    if page := space.pages.pop(path, None):
        space.stale_topics.add(page.topic)


# What agents declared about themselves, which belongs to no record.


class _ProfileLine(msgspec.Struct, frozen=True):
    agent: str
    profile: Profile


def _encode_profiles(tx: Transaction) -> bytes:
    found = profiles.load_declared(tx, agents.declared_names(tx))
    return sidecar.encode_lines(_ProfileLine(name, found[name].profile) for name in sorted(found))


def _take_profiles(space: Workspace, last_synced: str) -> None:
    """Imports agents' profiles. The store's own stand if they changed since the last sync."""
    lines = list(
        sidecar.decode_lines(
            space.read_sidecar(_PROFILES_PATH), _PROFILES_PATH, msgspec.json.Decoder(_ProfileLine)
        )
    )
    with space.scope.write() as w:
        is_unchanged = pages.digest(_encode_profiles(w.tx)) == last_synced
        held = {row[0]: row[1] for row in agents.profiles(w.tx, agents.declared_names(w.tx))}
        for line in lines:
            name, body = checked_name(line.agent, "agent"), line.profile.to_json()
            body = Masker().row({"profile": body}, tables.scoped()["agent_profiles"])["profile"]
            is_due = name not in held or (is_unchanged and held[name] != body)
            if is_due and not tombstones.is_buried(w.tx, agents.profile_identity(name, body)):
                agents.put_profile(w.tx, name, body)
                profiles.replay(w, [name])
        for name, body in held.items():
            if tombstones.is_buried(w.tx, agents.profile_identity(name, body)) and is_unchanged:
                agents.delete_agent(w.tx, name)
        profiles.erase_again(w)
