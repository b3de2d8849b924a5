"""What the stages of one sync have in common."""

import os
from dataclasses import dataclass, field

from wellworn.core.scope import Scope
from wellworn.directory.folder import Folder
from wellworn.directory.report import Journal
from wellworn.directory.sidecar import MAX_FILE_BYTES, Authored, Page
from wellworn.records import Kind


@dataclass
class Workspace:
    scope: Scope
    folder: Folder
    kinds: tuple[Kind, ...]
    files: dict[str, os.stat_result]
    """Each file as it was before it was read, or after it was written."""
    touched: set[str]
    """The files that may have changed since the last sync."""
    pages: dict[str, Page]
    authored: dict[str, Authored]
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
        place = self.folder.locate(path)
        if not place.exists():
            return False
        now, then = place.stat(), self.files.get(path)
        return then is None or (now.st_mtime_ns, now.st_size) != (then.st_mtime_ns, then.st_size)
