"""`sync`: takes in what changed in a directory, then writes out what changed in the store."""

from contextlib import suppress

from filelock import FileLock, Timeout

from wellworn.api.writes import Sync
from wellworn.base.values import new_id
from wellworn.core.scope import Scope
from wellworn.directory import bundles, cursor, layout, merging, profiles, sidecar, stamps
from wellworn.directory.cursor import Cursor
from wellworn.directory.exporting import Exporter
from wellworn.directory.folder import Folder, Listing
from wellworn.directory.reading import take_files
from wellworn.directory.report import Journal
from wellworn.directory.sidecar import Manifest
from wellworn.directory.workspace import Workspace
from wellworn.errors import InvalidInput, StoreBusy
from wellworn.records import KINDS, Kind
from wellworn.records.base import checked_kind
from wellworn.results import Notice, SyncReport
from wellworn.store import changes, state
from wellworn.store import directory as stored

_LOCK_SECONDS = 30


def sync(scope: Scope, request: Sync) -> SyncReport:
    """Without `kinds`, the directory keeps the choice that it was last synced with."""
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
    identity, seen = bytes.fromhex(stamps.digest(str(folder.root), 16)), cursor.now()
    listing = _listing(folder)
    files = listing.files
    with scope.read() as tx:
        if sidecar.MANIFEST in files and stored.is_anothers(tx, identity):
            raise InvalidInput(
                f"Another scope syncs {folder.root}. Name that one (`wellworn scopes` lists them), "
                "or give each its own directory."
            )
        last, revision = Cursor.load(tx, identity), tx.revision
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


def _take_in(space: Workspace, last: Cursor) -> None:
    scope = space.scope
    if last.count < 0:
        space.lacks_sidecar = not any(map(sidecar.is_shard, space.files))
        with scope.write() as w:
            state.put(w.tx, bundles.REPLICA, state.get(w.tx, bundles.REPLICA) or new_id("rep"))
    if sidecar.MANIFEST in space.touched or last.count < 0:
        space.touched |= {path for path in space.files if layout.is_markdown(path)}
    if sidecar.MANIFEST not in space.files:
        space.touched |= space.files.keys()
    with scope.read() as tx:
        since = changes.since(tx, last.revision) if last.revision else None
    removed = set(since.removed.values()) if since else set()
    incoming = [
        bundle
        for path in sorted(filter(sidecar.is_shard, space.touched))
        for bundle in bundles.decode(scope, space.read_sidecar(path), path)
        if bundle.record.id not in removed
    ]
    merging.take_erasures(scope, space.read_sidecar(sidecar.TOMBSTONES), space.journal)
    if space.touched & {profiles.PATH, sidecar.TOMBSTONES}:
        profiles.take(space, last.profiles)
    merging.Importer(scope, space.journal).run(incoming)
    take_files(space)


def _write_out(space: Workspace, last: Cursor, identity: bytes, seen: int) -> None:
    with space.scope.read() as tx:
        revision = tx.revision
        declared, erased = profiles.encode(tx), sidecar.encode_tombstones(*stored.erasures(tx))
    shown = declared if "reflection" in space.kinds else b""
    for path, data in ((sidecar.TOMBSTONES, erased), (profiles.PATH, shown)):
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
    files = cursor.settled(space.files, space.journal.written, seen)
    with space.scope.write() as w:
        # If only this sync has written since, the next one need not look at the store at all.
        is_quiet = not stored.has_changed(w.tx, revision) and profiles.encode(w.tx) == declared
        Cursor(
            revision=w.tx.revision if is_quiet else revision,
            files=files,
            count=len(space.files),
            kinds=space.kinds,
            profiles=stamps.digest(declared),
            shards=sum(map(sidecar.is_shard, space.files)),
            last_seq=w.tx.last_seq,
        ).save(w.tx, identity)


def _inodes(scope: Scope) -> set[tuple[int, int]]:
    found = set()
    for path in scope.engine.store.database.files():
        with suppress(OSError):
            status = path.stat()
            found.add((status.st_dev, status.st_ino))
    return found
