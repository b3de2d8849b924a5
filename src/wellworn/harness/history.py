"""Learns from the conversations that the coding agents have left on disk, each in its project."""

import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import msgspec

from wellworn.api.internal import ReadBrief
from wellworn.errors import InvalidInput, NotFound
from wellworn.harness import transcripts
from wellworn.harness.identity import identify, state_folder
from wellworn.harness.pauses import read_pauses
from wellworn.harness.project import Project
from wellworn.harness.setup import home_of
from wellworn.memory import Memory, send
from wellworn.records import Fact

_PATTERNS = {
    "claude-code": ("projects/*/*.jsonl", "projects/*/*/subagents/**/agent-*.jsonl"),
    "codex": ("sessions/**/rollout-*.jsonl", "archived_sessions/**/rollout-*.jsonl"),
    "gemini": ("tmp/*/chats/**/*.jsonl", "tmp/*/chats/session-*.json"),
    "opencode": ("opencode.db", "storage/session/*/*.json"),
}
_SHOWN = 4  # Of rules, and of lessons, for each project.


class Conversation(NamedTuple):
    path: Path
    modified: float
    size: int
    session: str | None = None
    """Its id, in a database that holds many."""
    folder: Path | None = None


@dataclass
class Findings:
    """What a project's memory now leads with."""

    scope: str
    conversations: int = 0
    rules: list[str] = field(default_factory=list)
    lessons: list[str] = field(default_factory=list)


class _Mark(msgspec.Struct, array_like=True):
    """How far a conversation has been read. It holds no text of it."""

    name: str
    version: str
    bookmark: str
    record: str
    """One record that it gave. If the store lacks it, this is another store, or a new one."""


def files_of(harnesses: Sequence[str]) -> list[Conversation]:
    """Opens none of them, so it may come before the user's consent."""
    data = Path(os.environ.get("XDG_DATA_HOME") or Path.home() / ".local/share")
    found = []
    for name in harnesses:
        home = data / name if name == "opencode" else home_of(name)
        for path in (path for pattern in _PATTERNS[name] for path in home.glob(pattern)):
            with suppress(OSError):
                status = path.stat()
                found += [Conversation(path, status.st_mtime, status.st_size)] * path.is_file()
    return found


class History:
    """One run over some transcripts. It can be stopped after any step, and run again."""

    def __init__(self, files: Sequence[Conversation], memory: Memory, project: Project) -> None:
        """An empty `project.scope` sends each conversation to the project that it was held in."""
        self._memory, self._project = memory, project
        self._log = state_folder() / "history.jsonl"
        self._marks = {mark.name: mark for mark in self._saved_marks()}
        self._projects: dict[str, tuple[Memory, Findings]] = {}
        self.problems: list[str] = []
        found = [each for file in files for each in self._conversations(file)]
        self.waiting = sorted(found, key=lambda each: each.modified)

    def step(self) -> None:
        """Reads the newest conversation that waits."""
        conversation = self.waiting[-1]
        try:
            self._read(conversation)
        except (InvalidInput, OSError) as error:
            self.problems.append(f"{conversation.path}: {error}")
        self.waiting.pop()

    def findings(self) -> list[Findings]:
        """The most recent project first. A rule that holds in all of them is listed once."""
        listed: set[str] = set()
        for memory, found in self._projects.values():
            for id_ in send(memory, ReadBrief(max_chars=20_000)).ids:
                fact = memory.get(id_)
                if isinstance(fact, Fact) and fact.type in ("rule", "lesson") and id_ not in listed:
                    listed.add(id_)
                    (found.rules if fact.type == "rule" else found.lessons).append(fact.text)
            del found.rules[_SHOWN:], found.lessons[_SHOWN:]
        return [found for _, found in self._projects.values()]

    def _conversations(self, file: Conversation) -> list[Conversation]:
        if file.path.suffix != ".db":
            return [file]
        try:
            sessions = transcripts.opencode_conversations(file.path)
        except (InvalidInput, OSError) as error:
            self.problems.append(f"{file.path}: {error}")
            return []
        return [file._replace(session=id_, folder=folder) for id_, folder in sessions.items()]

    def _read(self, conversation: Conversation) -> None:
        folder = conversation.folder or transcripts.working_directory(conversation.path)
        if folder is None or not folder.is_absolute():
            raise InvalidInput("It does not say which folder it was held in.")
        scope = self._project.scope
        earlier: tuple[str, ...] = ()
        if not scope:
            identity = identify(folder, at=conversation.modified)
            scope, earlier = identity.scope, identity.earlier
        pauses = read_pauses(folder, scope)
        if pauses.is_excluded:
            return
        if scope not in self._projects:
            shared = (*self._project.shared, *earlier, self._project.personal)
            self._projects[scope] = self._memory.scoped(scope, shared=shared), Findings(scope)
        memory, found = self._projects[scope]
        self._capture(conversation, memory, pauses.periods)
        found.conversations += 1

    def _capture(
        self, conversation: Conversation, memory: Memory, paused: list[tuple[float, float]]
    ) -> None:
        name = f"{conversation.path.as_uri()}#{conversation.session or ''}"
        # A database's file says little of its content, much of which lies in its log.
        version = "" if conversation.session else f"{conversation.size}:{conversation.modified}"
        mark = self._marks.get(name)
        if mark is None or not _holds(memory, mark.record):
            mark = _Mark(name, "", "", "")
        if not version or mark.version != version:
            done = transcripts.capture_new(
                memory, conversation.path, mark.bookmark, conversation.session, paused
            )
            self.problems += [f"{conversation.path}: {done.warning}"] if done.warning else []
            record = mark.record or next(iter(done.receipt.ids), "")
            if (read := _Mark(name, version, done.bookmark, record)) != mark:
                self._save(read)

    def _saved_marks(self) -> Iterator[_Mark]:
        with suppress(OSError), self._log.open("rb") as lines:
            for line in lines:
                with suppress(msgspec.MsgspecError):  # A crash may have cut it short.
                    yield msgspec.json.decode(line, type=_Mark)

    def _save(self, mark: _Mark) -> None:
        with suppress(OSError):  # Reading it again is only slower.
            self._log.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            with self._log.open("ab") as log:
                log.write(b"\n" + msgspec.json.encode(mark))


def _holds(memory: Memory, record_id: str) -> bool:
    try:
        return bool(record_id and memory.get(record_id))
    except NotFound:
        return False
