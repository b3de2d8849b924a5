"""opencode's conversations: what `opencode export` prints, and the same rows from its storage."""

import json
import re
import sqlite3
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from wellworn.errors import InvalidInput
from wellworn.formats.chat import text_of
from wellworn.formats.imports.items import Item, Row, Skipped, fingerprint, label, listed, mapping
from wellworn.formats.imports.transcript import BOOKKEEPING, Place, Transcript, typed_answers

_REFUSAL = re.compile(r"(?:Error: )?The user rejected permission(?:.*? feedback: (.*))?", re.DOTALL)
_INIT_OPENINGS = (
    "Create or update `AGENTS.md` for this",
    "Please analyze this codebase and create",
)
_UNSPOKEN = (
    "agent",
    "subtask",
    "compaction",
    "retry",
    "step-start",
    "step-finish",
    "snapshot",
    "patch",
)


class Opencode(Transcript):
    agent = "opencode"
    was_read_as_chat = True
    _about: Mapping[str, Any] | None = None

    @staticmethod
    def recognises(fields: Mapping[str, Any]) -> bool:
        info = mapping(fields.get("info"))
        is_session = "id" in info and "messages" in fields
        return is_session or ("role" in info and "parts" in fields) or "sessionID" in fields

    @staticmethod
    def directory(fields: Mapping[str, Any]) -> object:
        return mapping(fields.get("info")).get("directory")

    def read_row(self, row: Row) -> Iterator[Item]:
        info = mapping(row.fields.get("info"))
        if "sessionID" in row.fields:
            yield Skipped(row.origin, "it is a piece of a conversation, which is read as a whole")
        elif "messages" in row.fields:
            self.state.session = label(info.get("id"))
            self.state.is_subagent = bool(info.get("parentID"))
            self._about = info
            if not (messages := listed(row.fields["messages"])):
                yield Skipped(row.origin, BOOKKEEPING)
            for number, message in enumerate(messages, start=1):
                yield from self._message_row(Row(f"{row.origin}#{number}", mapping(message)))
        else:
            yield from self._message_row(row)

    def _message_row(self, row: Row) -> Iterator[Item]:
        info = mapping(row.fields.get("info"))
        parts = [mapping(part) for part in listed(row.fields.get("parts"))]
        role, created = info.get("role"), mapping(info.get("time")).get("created")
        if role not in ("user", "assistant") or "parts" not in row.fields:
            yield self.not_understood(row, role or row.fields.get("type"))
            return
        self.state.session = self.state.session or label(info.get("sessionID"))
        place = self.place(row, created, self._about)
        said = [part for part in parts if not (part.get("synthetic") or part.get("ignored"))]
        text = text_of([_words(part) for part in said if part.get("type") == "text"]).strip()
        calls = [part for part in parts if part.get("type") == "tool"]
        if text and role == "user":
            # A fork copies messages under new ids, and keeps their times.
            id_ = f"{created or info.get('id')}:{fingerprint(text)}"
            yield from self.prompt(text, place, id_)
        elif text and info.get("summary") is not True:
            yield from self.answer(text, place)
        elif not calls:
            yield self.wordless(row, parts, _UNSPOKEN)
        for call in calls:
            yield from self._call(call, place)

    def _call(self, call: Mapping[str, Any], place: Place) -> Iterator[Item]:
        id_, state = call.get("callID"), mapping(call.get("state"))
        details, error = mapping(state.get("metadata")), text_of(state.get("error"))
        yield from self.call(id_, call.get("tool"), state.get("input"), place)
        if refusal := _REFUSAL.match(error):
            yield from self.refusal(id_, refusal[1] or "", place)
        elif state.get("status") == "error":
            self.result(id_, error, failed=True)
        elif state.get("status") == "completed":
            was_killed = "exit" in details and details["exit"] is None
            output = text_of(state.get("output"))
            self.result(id_, output, failed=was_killed, exit_code=details.get("exit"))
        if call.get("tool") == "question":
            answers = [each for some in listed(details.get("answers")) for each in listed(some)]
            words = typed_answers(mapping(state.get("input")).get("questions"), answers)
            yield from self.words_about(id_, words, place)


def _words(part: Mapping[str, Any]) -> str:
    """A slash command is stored as what it expands to. Our plugin notes what was typed."""
    text = text_of(mapping(part.get("metadata")).get("typed") or part.get("text"))
    return "/init" if text.startswith(_INIT_OPENINGS) else text


# Its storage: a SQLite database, or in early releases a file for each session, message and part.


def is_database(path: Path) -> bool:
    return path.suffix == ".db" and path.name.startswith("opencode")


def is_session_file(path: Path) -> bool:
    return path.match("storage/session/*/*.json")


def sessions(database: Path) -> dict[str, str]:
    """The working directory of each conversation, by its id, oldest first."""
    with _opened(database) as db:
        return dict(db.execute("SELECT id, directory FROM session ORDER BY time_created, id"))


def lines(database: Path, session: str, since: int = 0) -> Iterator[tuple[int, str]]:
    """A conversation as JSON lines, each with its time. Only a reading from 0 has the heading."""
    with _opened(database) as db:
        db.execute("BEGIN")  # opencode may be writing.
        query = "SELECT parent_id, directory FROM session WHERE id = ?"
        if (found := db.execute(query, [session]).fetchone()) is None:
            raise InvalidInput(f"{database} has no conversation {session!r:.80}.")
        if not since:
            info = {"id": session, "parentID": found[0], "directory": found[1]}
            yield 0, json.dumps({"info": info, "messages": []})
        messages = db.execute(
            "SELECT id, time_created, data FROM message"
            " WHERE session_id = ? AND time_created >= ? ORDER BY time_created, id",
            [session, since],
        )
        for id_, created, info in messages:
            parts = db.execute("SELECT data FROM part WHERE message_id = ? ORDER BY id", [id_])
            yield created, f'{{"info": {info}, "parts": [{", ".join(p for (p,) in parts)}]}}'


def lines_of_files(session_file: Path) -> Iterator[str]:
    storage = session_file.parents[2]
    yield f'{{"info": {_flat(session_file)}, "messages": []}}'
    for message in sorted((storage / "message" / session_file.stem).glob("*.json")):
        parts = map(_flat, sorted((storage / "part" / message.stem).glob("*.json")))
        yield f'{{"info": {_flat(message)}, "parts": [{", ".join(parts)}]}}'


def _flat(path: Path) -> str:
    return path.read_text("utf-8", errors="replace").replace("\n", " ")


@contextmanager
def _opened(database: Path) -> Iterator[sqlite3.Connection]:
    try:
        with closing(sqlite3.connect(f"{database.resolve().as_uri()}?mode=ro", uri=True)) as db:
            yield db
    except sqlite3.Error as error:
        raise InvalidInput(
            f"{database.name} cannot be read as opencode's database ({error}); "
            "import the output of `opencode export` instead"
        ) from error
