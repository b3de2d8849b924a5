"""Finds the files to import, in folders, zip archives and compressed files, and opens them."""

import bz2
import codecs
import gzip
import io
import lzma
import os
import re
import shutil
import stat
import tempfile
import zipfile
import zlib
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import cached_property, partial
from itertools import islice
from pathlib import Path, PurePath, PurePosixPath
from typing import IO, Any, TextIO

from wellworn.errors import InvalidInput
from wellworn.formats.imports import gitignore, opencode
from wellworn.formats.imports.items import Skipped

MAX_FILES = 100_000
MAX_UNPACKED_BYTES = 4 * 1024**3
MAX_ARCHIVE_DEPTH = 3
#: These say who is who in the folders beside them, in an export of Slack's.
READ_FIRST = (
    "users.json",
    "org_users.json",
    "channels.json",
    "groups.json",
    "dms.json",
    "mpims.json",
)

_DECOMPRESSORS: dict[bytes, Callable[[IO[bytes]], Any]] = {
    b"\x1f\x8b": gzip.open,
    b"\xfd7zXZ": lzma.open,
    b"BZh91AY": bz2.open,
}
_PACKED_SUFFIXES = (".gz", ".xz", ".bz2")
_ZIP_MARKS = (b"PK\x03\x04", b"PK\x05\x06")
# A zip with one of these is a single document: Office, OpenDocument or EPUB, or Apple's iWork.
_DOCUMENT_MEMBERS = {"[Content_Types].xml", "mimetype", "Index/Document.iwa"}
_CLUTTER = ("node_modules", "__pycache__", "__MACOSX")

IGNORED = "git ignores it"
ENVIRONMENT = "it is a Python virtual environment"
_HIDDEN = "it is hidden, or a tool's own folder"
_SCRATCH = "it is a coding agent's own copy of outputs or prompts"
_PAGE_OF_EXPORT = "it shows the conversations that are read from the JSON beside it"
_LINK = "it is a symbolic link; name its target to import it"
_STORE = "it is one of the store's own files"
ON_PURPOSE = (IGNORED, ENVIRONMENT, _HIDDEN, _SCRATCH, _PAGE_OF_EXPORT, _LINK, _STORE)
"""The reasons for leaving a file out that call for no warning."""

_READ_ERRORS = (OSError, EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile)


@dataclass
class Allowance:
    """The bytes that a file may still unpack to. An archive's members share one."""

    left: int = MAX_UNPACKED_BYTES


@dataclass(frozen=True)
class Source:
    """One file. It can be read any number of times."""

    name: str
    """As reports show it."""
    place: str
    """Its full path, which tells it from other files of that name."""
    opener: Callable[[], IO[bytes]]
    is_named: bool = False
    """The caller asked for this very file, and not for a folder or archive that holds it."""
    allowance: Allowance = field(default_factory=Allowance)
    about: Mapping[str, Any] = field(default_factory=dict)
    """What its reader needs from the export's other files, such as the names of Slack's ids."""
    date_order: str | None = None
    """`dmy` or `mdy`, if the caller said how to read a date such as 03/04/2026."""

    @cached_property
    def path(self) -> PurePosixPath:
        path = PurePosixPath(self.name)
        return path.with_suffix("") if path.suffix.lower() in _PACKED_SUFFIXES else path

    @property
    def full_path(self) -> PurePosixPath:
        """Its place, spelled the same on every system and in an upload."""
        return PurePosixPath(self.place.replace("\\", "/").removeprefix("upload:"))

    @property
    def suffix(self) -> str:
        return self.path.suffix.lower()

    @contextmanager
    def text(self, newline: str | None = None) -> Iterator[TextIO]:
        encoding = self._encoding
        with (
            self._bytes() as stream,
            io.TextIOWrapper(stream, encoding, errors="replace", newline=newline) as text,
        ):
            yield text

    def head(self) -> str:
        with self.text() as text:
            return text.read(64 * 1024)

    def content(self, most: int) -> bytes:
        with self._bytes() as stream:
            return stream.read(most)

    @cached_property
    def _encoding(self) -> str:
        with self._bytes() as stream:
            return encoding_of(_chunks(stream, self.allowance))

    @contextmanager
    def _bytes(self) -> Iterator[IO[bytes]]:
        with explained(), self.opener() as stream:
            start = stream.read(8)
            stream.seek(0)
            unpack = next((f for mark, f in _DECOMPRESSORS.items() if start.startswith(mark)), None)
            with unpack(stream) if unpack else stream as content:
                yield content


def find_sources(path: Path, avoid: Collection[Path]) -> Iterator[Source | Skipped]:
    """The files at or under `path`, in name order. Those in `avoid` are never opened."""
    try:
        root = path.expanduser().resolve(strict=True)
    except (OSError, ValueError, RuntimeError):
        raise InvalidInput(f"There is no file or folder at {str(path)!r:.200}.") from None
    if not root.is_dir():
        yield from _file(root, _shown(root.name), _inodes(avoid), is_named=True)
        return
    for count, found in enumerate(_folder(root, _inodes(avoid)), start=1):
        if count > MAX_FILES:
            raise InvalidInput(f"{root} holds over {MAX_FILES:,} files. Import it in parts.")
        yield found


def _inodes(paths: Collection[Path]) -> set[tuple[int, int]]:
    found = set()
    for path in paths:
        try:
            status = path.stat()
        except FileNotFoundError:
            continue
        found.add((status.st_dev, status.st_ino))
    return found


def _folder(root: Path, avoid: set[tuple[int, int]]) -> Iterator[Source | Skipped]:
    waiting = [(root, gitignore.Rules())]
    while waiting:
        path, rules = waiting.pop()
        name = _shown(path.relative_to(root).as_posix())
        try:
            if path != root and (reason := _why_left_out(path, rules)):
                yield Skipped(name, reason)
            elif path.is_dir():
                rules = (gitignore.Rules.above(root) if path == root else rules).within(path)
                children = sorted(path.iterdir(), key=_reading_order, reverse=True)
                waiting += [(child, rules) for child in children]
            else:
                yield from _file(path, name, avoid, is_named=False)
        except OSError as error:
            cause = "its .gitignore" if str(error.filename).endswith(".gitignore") else "it"
            yield Skipped(name, f"{cause} cannot be read: {error.strerror}")


def _why_left_out(path: Path, rules: gitignore.Rules) -> str | None:
    if path.name == ".aider.chat.history.md":
        return "it is Aider's history, which is hidden; name the file to import it"
    if _is_clutter(path.name):
        return _HIDDEN
    if _is_an_agents_scratch(path):
        return _SCRATCH
    if _is_page_of_export(path, lambda twin: Path(twin).exists()):
        return _PAGE_OF_EXPORT
    if rules.ignore(path, is_folder := path.is_dir()):
        return IGNORED
    if path.is_symlink():
        return _LINK
    return ENVIRONMENT if is_folder and (path / "pyvenv.cfg").exists() else None


@dataclass(frozen=True)
class Folder:
    """A folder that is imported as a whole."""

    place: str
    prefixes: Callable[[], list[str]]
    """Its path and each subfolder's, even an ignored one's, with a separator at the end."""

    @classmethod
    def at(cls, path: Path) -> "Folder | None":
        root = path.expanduser().resolve()
        return cls(str(root), partial(_prefixes, root)) if root.is_dir() else None


def _prefixes(root: Path) -> list[str]:
    found = []
    for folder, subfolders, _ in islice(os.walk(root), MAX_FILES):
        subfolders[:] = [name for name in subfolders if not _is_clutter(name)]
        found.append(folder.removesuffix(os.sep) + os.sep)
    return sorted(found, key=len)


def _file(
    path: Path, name: str, avoid: set[tuple[int, int]], is_named: bool
) -> Iterator[Source | Skipped]:
    status = path.stat()
    if (status.st_dev, status.st_ino) in avoid:
        # Closing a second handle on one of SQLite's files would drop this process's locks.
        yield Skipped(name, _STORE)
    elif not stat.S_ISREG(status.st_mode):
        yield Skipped(name, "it is not a regular file; save its content to one")
    else:
        try:
            if opencode.is_database(path) or opencode.is_session_file(path):
                yield from _opencode_conversations(path, name)
            else:
                yield from _archive_or_file(path, name, is_named)
        except InvalidInput as error:
            yield Skipped(name, str(error))


def _opencode_conversations(path: Path, name: str) -> Iterator[Source]:
    """Its storage is read as one file of JSON lines for each conversation."""

    def opened(session: str | None) -> IO[bytes]:
        if session is None:
            lines = opencode.lines_of_files(path)
        else:
            lines = (line for _, line in opencode.lines(path, session))
        return io.BytesIO("\n".join(lines).encode(errors="replace"))

    if not opencode.is_database(path):
        yield Source(name, str(path), partial(opened, None))
        return
    for id_ in opencode.sessions(path):
        yield Source(f"{name}/{id_}", f"{path}/{id_}", partial(opened, id_))


def _archive_or_file(path: Path, name: str, is_named: bool) -> Iterator[Source | Skipped]:
    with explained(), path.open("rb") as file:
        is_zip = file.read(4) in _ZIP_MARKS
    if not is_zip:
        yield Source(name, str(path), lambda: path.open("rb"), is_named)
        return
    with explained(), zipfile.ZipFile(path) as archive:
        if not _DOCUMENT_MEMBERS.isdisjoint(archive.namelist()):
            yield Source(name, str(path), lambda: path.open("rb"), is_named)
            return
        yield from _members(archive, name, str(path), _Room(), depth=1)


@dataclass
class _Room:
    """What is left of the limits, which an archive shares with the archives inside it."""

    files: int = MAX_FILES
    stated_bytes: int = MAX_UNPACKED_BYTES
    allowance: Allowance = field(default_factory=Allowance)
    """A member may itself be compressed, beyond its stated size."""

    def take(self, members: Collection[zipfile.ZipInfo]) -> None:
        self.files -= len(members)
        self.stated_bytes -= sum(member.file_size for member in members)
        if self.files < 0:
            raise InvalidInput(f"it holds over {MAX_FILES:,} files; unpack it and import parts")
        if self.stated_bytes < 0:
            raise InvalidInput("it unpacks to over 4 GB; unpack it and import parts")


def _members(
    archive: zipfile.ZipFile, name: str, place: str, room: _Room, depth: int
) -> Iterator[Source | Skipped]:
    room.take(archive.infolist())
    for member in sorted(archive.infolist(), key=lambda m: _reading_order(m.filename)):
        inner, opener = f"{name}/{member.filename}", partial(archive.open, member)
        source = Source(inner, f"{place}/{member.filename}", opener, allowance=room.allowance)
        if member.flag_bits & 1:
            yield Skipped(inner, "it is encrypted; unpack the archive first")
        elif any(map(_is_clutter, PurePosixPath(member.filename).parts)):
            yield Skipped(inner, _HIDDEN)
        elif _is_page_of_export(PurePosixPath(member.filename), archive.NameToInfo.get):
            yield Skipped(inner, _PAGE_OF_EXPORT)
        elif member.filename.lower().endswith(".zip"):
            try:
                yield from _inner_archive(source, room, depth + 1)
            except InvalidInput as error:
                yield Skipped(inner, str(error))
        elif not member.is_dir():
            yield source


def _inner_archive(source: Source, room: _Room, depth: int) -> Iterator[Source | Skipped]:
    if depth > MAX_ARCHIVE_DEPTH:
        raise InvalidInput(f"it is inside {MAX_ARCHIVE_DEPTH} other archives; unpack those first")
    room.take([])  # Raises if an earlier archive has already passed a limit.
    # Read in place, it would be decompressed again from its start for each of its members.
    with explained(), tempfile.TemporaryFile() as copy:
        with source.opener() as content:
            shutil.copyfileobj(content, copy)
        with zipfile.ZipFile(copy) as archive:
            yield from _members(archive, source.name, source.place, room, depth)


def _reading_order(path: Path | str) -> tuple[bool, str]:
    return Path(path).name not in READ_FIRST, str(path)


def _is_clutter(name: str) -> bool:
    return name.startswith(".") or name in _CLUTTER


def _is_page_of_export(path: PurePath, exists: Callable[[str], object]) -> bool:
    """ChatGPT's export has its conversations a second time, for a browser."""
    twins = ("conversations.json", "conversations-000.json")
    return path.name == "chat.html" and any(exists(str(path.with_name(twin))) for twin in twins)


def _is_an_agents_scratch(path: Path) -> bool:
    """Claude Code and Gemini CLI keep these beside their transcripts. They are no documents."""
    if path.name == "tool-results":
        return path.parent.with_name(f"{path.parent.name}.jsonl").exists()
    return path.name in ("tool-outputs", "logs.json") and path.with_name("chats").is_dir()


def _shown(name: str) -> str:
    """A file's name as valid text, whatever its bytes and the locale."""
    return os.fsencode(name).decode(errors="replace")


def _chunks(stream: IO[bytes], allowance: Allowance) -> Iterator[bytes]:
    while chunk := stream.read(1024 * 1024):
        allowance.left -= len(chunk)
        if allowance.left < 0:
            raise InvalidInput("it holds over 4 GB, or its archive does; split it")
        yield chunk


@contextmanager
def explained() -> Iterator[None]:
    try:
        yield
    except (*_READ_ERRORS, NotImplementedError) as error:
        cause = getattr(error, "strerror", None) or error
        raise InvalidInput(
            f"it cannot be read ({cause}); check it, or download it again"
        ) from error


# Text from a file's bytes, in whatever encoding an editor or a spreadsheet saved it.

# The encodings that files are still saved in. Where two read equally well, the earlier wins.
_ENCODINGS = [
    *("utf_8", "utf_16", "utf_32", "cp1252", "cp1250", "iso8859_2", "cp1251", "koi8_r", "cp1253"),
    *("cp1254", "cp1255", "cp1256", "cp932", "euc_jp", "gb18030", "big5", "cp949"),
    *("utf_16_le", "utf_16_be"),
]
_SAMPLE_BYTES = 16 * 1024
_BEYOND_ASCII = re.compile(rb"[\x80-\xff]")
_CONTROL = re.compile(rb"[\x00-\x08]")


def decode(data: bytes, name: str) -> str:
    try:
        return data.decode(encoding_of([data]), errors="replace")
    except InvalidInput as error:
        raise InvalidInput(f"{name!r} cannot be read: {error}.") from None


def encoding_of(chunks: Iterable[bytes]) -> str:
    """UTF-8 if the file is that, else charset-normalizer's answer. It consumes every chunk."""
    sample = _sample(chunks)
    # Left to guess, the library misreads some short UTF-8 files, even with a byte order mark.
    with suppress(UnicodeDecodeError):
        codecs.getincrementaldecoder("utf-8")().decode(sample)
        if len(_CONTROL.findall(sample)) <= len(sample) / 3:  # UTF-16 can be valid as UTF-8 too.
            return "utf-8-sig"

    from charset_normalizer import from_bytes

    matches = from_bytes(sample, steps=32, cp_isolation=_ENCODINGS, preemptive_behaviour=False)
    ranked = [
        (match.chaos, -match.coherence, _ENCODINGS.index(name), name)
        for match in matches
        if str(match).strip("\0")  # A crash can leave a file of zeros.
        for name in match.could_be_from_charset
    ]
    if not ranked:
        raise InvalidInput("it is not text, or its encoding cannot be told; save it as UTF-8")
    return min(ranked)[-1]


def _sample(chunks: Iterable[bytes]) -> bytes:
    """Whole characters from where the text leaves ASCII, which may be its last line."""
    sample = b""
    for chunk in chunks:
        if not sample.isascii():
            sample += chunk[: max(0, _SAMPLE_BYTES - len(sample))]
        elif not chunk.isascii() and (first := _BEYOND_ASCII.search(chunk)):
            start = max(0, first.start() - 64) // 4 * 4
            sample = chunk[start : start + _SAMPLE_BYTES]
        else:
            sample = sample or chunk[:_SAMPLE_BYTES]
    if len(sample) < _SAMPLE_BYTES:
        return sample
    # No encoding has a character that goes on after a low byte at a multiple of four.
    ends = (end for end in range(_SAMPLE_BYTES, _SAMPLE_BYTES // 2, -4) if sample[end - 1] < 0x30)
    return sample[: next(ends, _SAMPLE_BYTES)]
