"""The paths of a memory directory: where things go, and safe access to the files there.

No path or symbolic link leads out of the root. The limits are those that Letta Code sets.
"""

import os
import re
import secrets
import shutil
import stat
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import unquote

from wellworn.errors import InvalidInput, NotFound
from wellworn.formats import markdown
from wellworn.formats.imports.sources import decode

INDEX = "MEMORY.md"
SKILLS = "skills"
SIDECAR = ".wellworn"

MAX_FILE_CHARACTERS = 20_000
MAX_CORE_CHARACTERS = 65_536
MAX_DEPTH = 2

MAX_FILE_BYTES = 1_000_000
MAX_PATH_CHARACTERS = 1_000
_MAX_FILES = 500_000

_DRAFT = ".wellworn-draft"
_CONTROL = re.compile("[\x00-\x1f\ud800-\udfff]")


def is_markdown(path: str) -> bool:
    return path.lower().endswith(".md")


def is_core(path: str) -> bool:
    """Whether a file is at the root, and so always in context."""
    return "/" not in path and is_markdown(path)


def is_memory(path: str) -> bool:
    """Whether the format's rules apply to a file. Skills follow a specification of their own."""
    return is_markdown(path) and not path.startswith(f"{SKILLS}/")


def is_index(path: str) -> bool:
    return file_name(path) == INDEX


def is_skill(path: str) -> bool:
    parts = path.split("/")
    return len(parts) == 3 and parts[0] == SKILLS and parts[2].upper() == "SKILL.MD"


def skill_path(name: str) -> str:
    return f"{SKILLS}/{name}/{markdown.FILE_NAME}"


def file_name(path: str) -> str:
    return path.rpartition("/")[2]


def parent(path: str) -> str:
    """The folder that holds a path; the root is ""."""
    return path.rpartition("/")[0]


def ancestors(path: str) -> list[str]:
    """Every folder above a path, the root first."""
    parts = path.split("/")
    return ["/".join(parts[:depth]) for depth in range(len(parts))]


def join(folder: str, name: str) -> str:
    return f"{folder}/{name}" if folder else name


@dataclass
class Listing:
    """What a walk found, by path from the root."""

    files: dict[str, os.stat_result] = field(default_factory=dict)
    folders: list[str] = field(default_factory=list)
    irregular: list[str] = field(default_factory=list)  # Links, pipes, names that are not text.
    drafts: list[str] = field(default_factory=list)  # Writes under way, or cut short by a crash.


class Folder:
    """Paths are relative to the root, with forward slashes.

    `avoid` holds the (device, inode) of files that must never be opened: closing a second handle
    on a SQLite database drops the process's locks on it.
    """

    def __init__(
        self, root: str | os.PathLike[str], avoid: Collection[tuple[int, int]] = ()
    ) -> None:
        if not os.fspath(root) or _CONTROL.search(os.fspath(root)):
            raise InvalidInput("The directory's path is empty or holds a control character.")
        self.root = Path(root).expanduser().resolve()
        self._avoid = avoid
        if self.root.exists() and not self.root.is_dir():
            raise InvalidInput(f"{self.root} is a file. Give the path of a directory.")

    def require(self) -> "Folder":
        if not self.root.is_dir():
            raise NotFound(f"There is no directory at {self.root}. Check the path.")
        return self

    def locate(self, path: str) -> Path:
        """Where a path is on disk, provided that it stays inside."""
        _check_path(path)
        place = self.root
        for part in filter(None, path.split("/")):
            place /= part
            if os.path.islink(place):  # noqa: PTH114 (Path.is_symlink raises on over-long names)
                raise InvalidInput(f"{path!r} leads through a symbolic link. Use a real file.")
        # Windows has other ways out: drive letters and junctions.
        if os.name == "nt" and not place.resolve().is_relative_to(self.root):
            raise InvalidInput(f"{path!r} leaves the memory directory. Give a path inside it.")
        return place

    def walk(self, start: str = "", *, depth: int = 20) -> Listing:
        """Everything under `start`, in name order, except what is hidden."""
        listing = Listing()
        if self.locate(start).is_dir():
            with _explained("list", start or "."):
                self._walk(start, depth, listing)
        return listing

    def _walk(self, folder: str, depth: int, listing: Listing) -> None:
        with os.scandir(self.root / folder) as scan:
            entries = sorted(scan, key=lambda entry: entry.name)
        for entry in entries:
            path = join(folder, entry.name)
            if entry.name.startswith(".") or entry.name == "node_modules":
                listing.drafts += [path] if entry.name.endswith(_DRAFT) else []
                continue
            if _CONTROL.search(entry.name):
                listing.irregular.append(join(folder, _CONTROL.sub("?", entry.name)))
            elif entry.is_dir(follow_symlinks=False):
                listing.folders.append(path)
                if depth > 1:
                    self._walk(path, depth - 1, listing)
            elif entry.is_file(follow_symlinks=False):
                with suppress(FileNotFoundError):  # An editor's temporary file may be gone by now.
                    listing.files[path] = entry.stat(follow_symlinks=False)
            else:
                listing.irregular.append(path)
        if len(listing.files) > _MAX_FILES:
            raise InvalidInput(f"{self.root} holds over {_MAX_FILES:,} files. Check the path.")

    def read_bytes(self, path: str, limit: int = MAX_FILE_BYTES) -> bytes:
        place = self.locate(path)
        with _explained("read", path):
            status = place.stat()
            if not stat.S_ISREG(status.st_mode) or (status.st_dev, status.st_ino) in self._avoid:
                raise InvalidInput(f"{path!r} is not a memory file. Give the path of one.")
            if status.st_size > limit:
                raise InvalidInput(f"{path!r} is larger than {limit:,} bytes. Split it.")
            return place.read_bytes()

    def read(self, path: str) -> str:
        """A file's text with LF line ends, in whatever encoding it was saved."""
        return as_text(self.read_bytes(path), path)

    def write(self, path: str, content: str | bytes) -> None:
        """Replace a file in one step: a reader or a crash sees the old content or the new."""
        place = self.locate(path)
        draft = place.with_name(f".{secrets.token_hex(8)}{_DRAFT}")
        with _explained("write", path):
            place.parent.mkdir(parents=True, exist_ok=True)
            try:
                with draft.open("xb") as file:
                    file.write(content.encode() if isinstance(content, str) else content)
                    file.flush()
                    os.fsync(file.fileno())
                if place.exists():
                    shutil.copymode(place, draft)
                draft.replace(place)
            finally:
                draft.unlink(missing_ok=True)

    def remove(self, path: str) -> None:
        """Delete a file, and the folders that this leaves empty."""
        with _explained("delete", path):
            self.locate(path).unlink(missing_ok=True)
        with suppress(OSError):
            for folder in reversed(ancestors(path)[1:]):
                (self.root / folder).rmdir()


def _check_path(path: str) -> None:
    """Refuse a path that could lead outside, however the next program decodes it."""
    if len(path) > MAX_PATH_CHARACTERS or _CONTROL.search(path):
        raise InvalidInput(f"A path is at most {MAX_PATH_CHARACTERS:,} printable characters.")
    decoded = unquote(unquote(path)).replace("\\", "/")
    if decoded.startswith("/") or ".." in decoded.split("/") or re.match("[A-Za-z]:/", decoded):
        raise InvalidInput(f"{path!r} leaves the memory directory. Give a path inside it.")


def check_visible(path: str) -> None:
    """Refuse the sidecar, `.git` and whatever else is hidden: none of it is memory."""
    if any(part.startswith(".") and part != "." for part in re.split(r"[/\\]", path)):
        _check_path(path)
        raise InvalidInput(f"{path!r} is hidden, and not part of memory. Give another path.")


def as_text(data: bytes, path: str) -> str:
    return decode(data, path).replace("\r\n", "\n").replace("\r", "\n")


@contextmanager
def _explained(verb: str, path: str) -> Iterator[None]:
    try:
        yield
    except FileNotFoundError as error:
        raise NotFound(f"There is no {path!r} in the memory directory. See its index.") from error
    except OSError as error:
        raise InvalidInput(f"Cannot {verb} {path!r}: {error.strerror}.") from error
