"""What the stages of one sync share: the folder, the report in the making, and the cursor."""

import os
import time
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import Any

import msgspec

from wellworn.api.results import Notice, SyncReport
from wellworn.directory.layout import Folder
from wellworn.directory.pages import digest
from wellworn.directory.sidecar import MAX_FILE_BYTES, AuthoredFile, GeneratedFile
from wellworn.engine.scope import Scope
from wellworn.records import Kind
from wellworn.store import directory as stored
from wellworn.store.transaction import Transaction

# A file can change again within one tick of the disk's clock and look the same, so one that was
# this fresh is read again next time.
_TICK_NANOSECONDS = 20_000_000


@dataclass
class Journal:
    """A report in the making."""

    written: list[str] = field(default_factory=list)
    deleted: list[str] = field(default_factory=list)
    added: list[str] = field(default_factory=list)
    revised: list[str] = field(default_factory=list)
    retired: list[str] = field(default_factory=list)
    conflicts: list[Notice] = field(default_factory=list)
    notices: list[Notice] = field(default_factory=list)
    imported: int = 0
    erased: int = 0

    def report(self, directory: str, kinds: tuple[Kind, ...]) -> SyncReport:
        entries: dict[str, Any] = {
            name: tuple(dict.fromkeys(value)) if isinstance(value, list) else value
            for name, value in vars(self).items()
        }
        return SyncReport(directory=directory, kinds=kinds, **entries)


@dataclass
class Workspace:
    """The state of one sync."""

    scope: Scope
    folder: Folder
    kinds: tuple[Kind, ...]
    files: dict[str, os.stat_result]
    """Each file as it was before it was read, or after it was written."""
    touched: set[str]
    """The files that may have changed since the last sync."""
    pages: dict[str, GeneratedFile]
    authored: dict[str, AuthoredFile]
    journal: Journal = field(default_factory=Journal)
    is_as_left: bool = False
    """Whether the files and the kinds are those of the last sync."""
    lacks_sidecar: bool = False
    """Whether neither the store nor a sidecar knows what was written here before."""
    stale_topics: set[str] = field(default_factory=set)
    strays: set[str] = field(default_factory=set)
    """Generated files, unedited, that the manifest does not list."""

    def read_sidecar(self, path: str) -> bytes:
        return self.folder.read_bytes(path, MAX_FILE_BYTES) if path in self.files else b""

    def put(self, path: str, content: str | bytes) -> bool:
        """Writes a file unless it already says this. False if someone has just changed it."""
        data = content.encode() if isinstance(content, str) else content
        if self._has_moved_on(path):
            return False
        if path not in self.files or self.read_sidecar(path).replace(b"\r\n", b"\n") != data:
            self.folder.write(path, data)
            self.files[path] = self.folder.locate(path).stat()
            self.journal.written.append(path)
        return True

    def delete(self, path: str) -> None:
        if path in self.files and not self._has_moved_on(path):
            self.folder.remove(path)
            del self.files[path]
            self.journal.deleted.append(path)

    def _has_moved_on(self, path: str) -> bool:
        """Whether someone has changed the file since this sync saw it."""
        place = self.folder.locate(path)
        if not place.exists():
            return False
        now, then = place.stat(), self.files.get(path)
        return then is None or (now.st_mtime_ns, now.st_size) != (then.st_mtime_ns, then.st_size)


class SyncCursor(msgspec.Struct, frozen=True):
    """What the store and a directory were like when they last agreed."""

    revision: int = 0
    files: frozenset[str] = frozenset()
    """A digest of each file's path, size and times."""
    count: int = -1
    kinds: tuple[Kind, ...] | None = None
    profiles: str = ""
    shards: int = -1
    """How many of the files hold records."""
    last_seq: int = 0
    """No later record is in them."""

    @classmethod
    def load(cls, tx: Transaction, folder: bytes) -> "SyncCursor":
        return msgspec.json.decode(stored.cursor(tx, folder) or "{}", type=cls)

    def save(self, tx: Transaction, folder: bytes) -> None:
        stored.put_cursor(tx, folder, msgspec.json.encode(self).decode())

    def touched(self, files: Mapping[str, os.stat_result]) -> set[str]:
        return {path for path, stat in files.items() if _signature(path, stat) not in self.files}


def settled(
    files: Mapping[str, os.stat_result], written: Collection[str], seen: int
) -> frozenset[str]:
    """The signatures of the files that we wrote, or that were at rest by the time `seen`."""
    ours = set(written)
    if ours:  # Lets the tick pass, so that an edit made once `sync` returns has a later time.
        time.sleep(_TICK_NANOSECONDS / 1e9)
    return frozenset(
        _signature(path, stat)
        for path, stat in files.items()
        if path in ours or abs(seen - stat.st_ctime_ns) > _TICK_NANOSECONDS
    )


def _signature(path: str, stat: os.stat_result) -> str:
    return digest(f"{path}|{stat.st_size}|{stat.st_mtime_ns}|{stat.st_ctime_ns}", 8)
