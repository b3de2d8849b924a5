"""Reads the coding agents' transcripts where they lie, for hooks and for importing a history."""

import glob
import hashlib
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import msgspec

from wellworn.api.internal import Capture
from wellworn.api.results import Receipt
from wellworn.errors import InvalidInput
from wellworn.formats.imports import opencode
from wellworn.formats.imports.detect import TRANSCRIPTS, transcript_reader
from wellworn.formats.imports.items import Found, Row, Run
from wellworn.formats.imports.rows import rows_of_lines
from wellworn.formats.imports.transcript import State
from wellworn.memory import Memory, send
from wellworn.records import Step

# A part must fit one call to a server, where its quotes and backslashes are escaped again.
_PART_CHARS, _PART_ROWS = 8_000_000, 20_000
_ROWS_TO_SEARCH = 200
# Most of a file's bytes say nothing: copies of whole requests to the model, and images.
_REQUEST_COPY = b'{"type":"api-request'
_ENCODED_MEDIA = re.compile(r'"(?:data:[\w/+.-]+;base64,)?[A-Za-z0-9+/]{20000,}+=*"')


class Progress(NamedTuple):
    receipt: Receipt
    bookmark: str
    """For the next call on the same transcript. It holds ids and numbers, and no text."""
    warning: str | None
    """Set if rows were not understood. The process that has the store has logged it."""


class _Bookmark(msgspec.Struct, omit_defaults=True):
    position: int = 0
    """Where the last task starts: a byte of a file, or a time in opencode's database."""
    state: str = ""
    check: str = ""
    """A digest of the line at that byte, which shows whether the file has been rewritten."""


def capture_new(
    memory: Memory,
    transcript: Path,
    bookmark: str = "",
    session: str | None = None,
    paused: Sequence[tuple[float, float]] = (),
) -> Progress:
    """Stores what a transcript has gained since `bookmark`, or all of it.

    For opencode, `transcript` is its database, and `session` says which conversation to read.
    Nothing is kept of the periods in `paused`, which are in Unix time.
    """
    mark = _valid_bookmark(transcript, bookmark)
    receipts, warning = [], None
    while True:
        part, after = _part(_lines(transcript, session, mark.position))
        rows = [line for _, line in part]
        stored = send(memory, Capture(rows, mark.state, after is not None, list(paused)))
        receipts.append(stored.receipt)
        warning = warning or stored.warning
        positions = [*(position for position, _ in part), after or mark.position]
        position = positions[stored.last_task]
        if after is not None and position <= mark.position:  # Messages can share a time.
            position = max(after, mark.position + 1)
        mark = _Bookmark(position, stored.state, _check(transcript, position))
        if after is None:
            return Progress(Receipt.joined(receipts), msgspec.json.encode(mark).decode(), warning)


def steps_since(transcript: Path, bookmark: str = "", session: str | None = None) -> list[Step]:
    """The steps from the start of the last task that was captured. Nothing is stored."""
    mark = _valid_bookmark(transcript, bookmark)
    rows = list(rows_of_lines(line for _, line in _lines(transcript, session, mark.position)))
    reader = transcript_reader(rows, msgspec.json.decode(mark.state or "{}", type=State))
    found = (
        (item.content for item in reader.items(rows) if isinstance(item, Found)) if reader else ()
    )
    return [step for run in found if isinstance(run, Run) for step in run.steps]


def subagent_transcripts(transcript: Path) -> list[Path]:
    """The files of a Claude Code or Gemini CLI conversation's subagents."""
    found = list((transcript.with_suffix("") / "subagents").glob("**/agent-*.jsonl"))
    if transcript.name.startswith("session-"):  # Its name ends with the start of its id.
        start = transcript.stem.rpartition("-")[2]
        found += transcript.parent.glob(f"{glob.escape(start)}*/*.jsonl")
    return sorted(found)


def working_directory(transcript: Path) -> Path | None:
    """Where the agent worked, from the transcript's first rows. `None` if nothing says."""
    with suppress(OSError):
        for folder in transcript.parents[:3]:  # Gemini CLI names it beside its `chats` folder.
            if folder.name == "chats" and (root := folder.with_name(".project_root")).is_file():
                return Path(root.read_text("utf-8", errors="replace").strip())
        lines = (line for _, line in islice(_lines(transcript, None, 0), _ROWS_TO_SEARCH))
        for row in (each for each in rows_of_lines(lines) if isinstance(each, Row)):
            for reader in TRANSCRIPTS.values():
                if isinstance(found := reader.directory(row.fields), str) and found:
                    return Path(found)
    return None


def opencode_conversations(database: Path) -> dict[str, Path]:
    """The working directory of each conversation in opencode's database, by its id."""
    return {id_: Path(folder) for id_, folder in opencode.sessions(database).items()}


def _valid_bookmark(transcript: Path, bookmark: str) -> _Bookmark:
    is_database = opencode.is_database(transcript)
    # The suffix keeps out the store's own files: to close one would drop SQLite's locks.
    has_suffix = is_database or transcript.resolve().suffix in (".jsonl", ".json")
    if not transcript.is_file() or not has_suffix:
        raise InvalidInput(f"There is no transcript at {transcript}.")
    mark = _Bookmark()
    with suppress(msgspec.MsgspecError):
        mark = msgspec.json.decode(bookmark, type=_Bookmark)
    return mark if mark.check == _check(transcript, mark.position) else _Bookmark()


def _lines(transcript: Path, session: str | None, start: int) -> Iterator[tuple[int, str]]:
    """Each row from `start` on, with its position."""
    if opencode.is_database(transcript):
        yield from opencode.lines(transcript, session or "", start)
    elif opencode.is_session_file(transcript):
        yield from islice(enumerate(opencode.lines_of_files(transcript)), start, None)
    elif transcript.suffix == ".json":  # One object, which is written anew each time.
        yield 0, transcript.read_text("utf-8-sig", errors="replace")
    else:
        with transcript.open("rb") as file:
            file.seek(start)
            for line in file:
                if not line.startswith(_REQUEST_COPY):
                    yield start, line.decode("utf-8-sig", "replace")
                start += len(line)


def _part(lines: Iterator[tuple[int, str]]) -> tuple[list[tuple[int, str]], int | None]:
    """As many lines as one request takes, and the position of the next if there is one."""
    part: list[tuple[int, str]] = []
    chars = 0
    for position, whole in lines:
        line = _ENCODED_MEDIA.sub('""', whole) if len(whole) > 20_000 else whole
        chars += len(line)
        if part and (chars > _PART_CHARS or len(part) == _PART_ROWS):
            return part, position
        part.append((position, line))
    return part, None


def _check(transcript: Path, position: int) -> str:
    if transcript.suffix != ".jsonl" or not position:
        return ""
    with transcript.open("rb") as file:
        file.seek(position)
        return hashlib.blake2b(file.readline(), digest_size=6).hexdigest()
