"""Letta's agent files (`.af`), and lists of archival passages.

An older file is one agent with its `core_memory`. A newer one has `agents` that refer to `blocks`.
Prompts, tools' source and settings are never read.
"""

import re
from collections.abc import Iterable, Iterator, Mapping
from datetime import UTC, datetime
from typing import Any

from wellworn.formats.chat import text_of
from wellworn.formats.imports import documents
from wellworn.formats.imports.items import (
    Caution,
    Found,
    Item,
    Row,
    Skipped,
    Statement,
    Timestamps,
    decoded,
    each_row,
    fingerprint,
    label,
    listed,
    mapping,
)
from wellworn.formats.imports.mcp_memory import about
from wellworn.formats.imports.transcript import (
    BOOKKEEPING,
    NOTICE,
    Place,
    State,
    Transcript,
    without_tag,
)
from wellworn.records import Message
from wellworn.text.secrets import MASK
from wellworn.text.spans import sentences

# What these did to the agent's memory is in its blocks, so they are no steps of a task.
_MEMORY_TOOL = re.compile(
    r"(?:core_|archival_)?memory(?:_(?:append|replace|insert|rethink|search|finish_edits"
    r"|apply_patch))?|conversation_search(?:_date)?|rethink_memory"
)
_PLUMBING = ("request_heartbeat", "inner_thoughts", "thinking")
_SHORTEST_SECRET = 8
_FROM_AN_AGENT = re.compile(r"\[(?:Incoming message from|This is an automated system message)")

_BULLET = re.compile(r"\s*(?:[-*•]|\d+[.)])\s+")
_LABELLED = re.compile(r"([^\W\d][\w /'-]{0,30}):\s+(.+)")
_UNKNOWN = re.compile(r"(?i)\W*|\[.*\]|<.*>|\(?(?:unknown|n/a|tbd|not (?:yet )?\w+(?: yet)?)\)?\.?")
_AGENTS_MUSING = re.compile(r"\b(?:I|[Mm]y|me|[Yy]our?)\b|\?$|(?i:\b(?:this|memory) block\b)")


def recognises(fields: Mapping[str, Any]) -> bool:
    is_agent = "core_memory" in fields and "messages" in fields
    return is_agent or {"agents", "blocks"} <= {*fields} or _is_passage(fields)


def read(rows: Iterable[Row | Skipped], times: Timestamps) -> Iterator[Item]:
    return each_row(rows, lambda row: _read_row(row, times))


def _is_passage(fields: Mapping[str, Any]) -> bool:
    return "text" in fields and str(fields.get("id")).startswith("passage-")


def _read_row(row: Row, times: Timestamps) -> Iterator[Item]:
    file = row.fields
    if _is_passage(file):
        at = _time(file.get("created_at"), times, row.origin)
        is_gone = file.get("is_deleted")
        yield (
            Skipped(row.origin, "it was deleted")
            if is_gone
            else _passage(row.origin, file["text"], at)
        )
        return
    saved = file.get("updated_at") or file.get("created_at")
    shared = {label(block.get("id")): block for block in _objects(file.get("blocks"))}
    for agent in _objects(file.get("agents", file)):
        name = label(agent.get("name")) or "agent"
        origin, secrets = f"{row.origin}#{name}", _secrets(agent)
        blocks = _objects(agent.get("core_memory") or agent.get("memory_blocks"))
        blocks += [
            shared.pop(id_) for id_ in map(label, listed(agent.get("block_ids"))) if id_ in shared
        ]
        for block in _masked(blocks, secrets):
            at = _time(block.get("updated_at") or saved, times, row.origin)
            yield from _block(origin, name, block, at)
        turns = _masked(_objects(agent.get("messages")), secrets)
        turns.sort(key=lambda turn: str(turn.get("created_at") or ""))
        conversation = _Conversation(times, name, str(agent.get("agent_type")))
        yield from conversation.items(Row(f"{origin}.{n}", t) for n, t in enumerate(turns, start=1))
    for attached in _objects(file.get("files")):
        title = label(attached.get("file_name")) or "file"
        yield _document(f"{row.origin}#{title}", attached.get("content"), f"file:{title}", None)
    if any(tool.get("name") == "archival_memory_insert" for tool in _objects(file.get("tools"))):
        yield Caution(
            row.origin.rpartition(":")[0],
            "an agent file leaves out archival memory, so only the passages that its messages "
            "insert were read. Save the agent's list of passages as JSON, and import that too",
        )


def _objects(value: object) -> list[Mapping[str, Any]]:
    return [each for each in listed(value) if isinstance(each, Mapping)]


def _time(written: object, times: Timestamps, origin: str) -> str | None:
    """Older files give UTC without saying so."""
    if (at := times.read(written, origin)) is None:
        return None
    moment = datetime.fromisoformat(at)
    return moment.replace(tzinfo=moment.tzinfo or UTC).isoformat()


def _secrets(agent: Mapping[str, Any]) -> list[str]:
    """The values of its tools' variables, which a tool may have printed."""
    values: list[object] = []
    for given in (agent.get("secrets"), agent.get("tool_exec_environment_variables")):
        is_list = isinstance(given, list)
        values += [v.get("value") for v in _objects(given)] if is_list else mapping(given).values()
    return [value for value in values if isinstance(value, str) and len(value) >= _SHORTEST_SECRET]


def _masked(value: Any, secrets: list[str]) -> Any:
    if isinstance(value, list):
        return [_masked(each, secrets) for each in value]
    if isinstance(value, Mapping):
        return {name: _masked(each, secrets) for name, each in value.items()}
    for secret in secrets if isinstance(value, str) else ():
        value = value.replace(secret, MASK)
    return value


# Memory blocks and passages


def _document(origin: str, text: object, key: str, at: str | None) -> Found:
    metadata = {"source": "letta"}
    message = Message(
        text_of(text), role=documents.ROLE, at=at, key=f"letta:{key}", metadata=metadata
    )
    return Found(origin, message)


def _passage(origin: str, text: object, at: str | None) -> Found:
    return _document(origin, text, f"passage:{fingerprint(text_of(text))}", at)


def _block(origin: str, agent: str, block: Mapping[str, Any], at: str | None) -> Iterator[Item]:
    name, text = label(block.get("label")) or "block", text_of(block.get("value")).strip()
    origin, key = f"{origin}.{name}", f"{agent}:block:{name}"
    if not text or block.get("is_deleted"):
        yield Skipped(origin, "it is an empty memory block")
        return
    yield _document(origin, f'Memory block "{name}" of the agent {agent}:\n{text}', key, at)
    if name.rpartition("/")[2] != "human":
        return
    remarks = list(dict.fromkeys(_remarks(text)))
    topics = [topic for topic, _ in remarks]
    for topic, remark in remarks:
        # A label that the block uses once keeps its key, so a new value is a new version.
        attribute = topic.lower() if topic and topics.count(topic) == 1 else None
        # Lines under one heading get a dash, since after a colon each would replace the last.
        labelled = f"The user's {topic.lower()}{':' if attribute else ' —'} {remark}"
        statement = Statement(
            labelled if topic else about("user", remark),
            "user",
            f"letta:{key}:{fingerprint(attribute or f'{topic} {remark}')}",
            attribute=attribute,
            value=attribute and remark,
            at=at,
            metadata={"source": "letta"},
        )
        yield Found(origin, statement)


def _remarks(text: str) -> Iterator[tuple[str, str]]:
    """What the `human` block says of the user, each with the heading and label that it is under."""
    heading = ""
    for written in text.replace("**", "").splitlines():
        line = _BULLET.sub("", written, count=1) if _BULLET.match(written) else written
        line = line.strip()
        if line.startswith("#") or line.endswith(":"):
            heading = "" if _AGENTS_MUSING.search(line) else line.strip("#: ")[:60]
        elif labelled := _LABELLED.fullmatch(line):
            if not _UNKNOWN.fullmatch(labelled[2]):
                yield ", ".join(filter(None, (heading, labelled[1].strip()))), labelled[2]
        else:
            said = sentences(line)
            kept = [s for s in said if not (_AGENTS_MUSING.search(s) or _UNKNOWN.fullmatch(s))]
            if kept:
                yield heading, " ".join(kept)


# Messages


class _Conversation(Transcript):
    agent = "letta"

    def __init__(self, times: Timestamps, name: str, agent_type: str) -> None:
        super().__init__(times, State(self.agent, f"letta-{name}"))
        # A sleep-time agent's prompts are another agent's transcripts.
        self._is_background = "sleeptime" in agent_type
        # Other kinds of agent speak through `send_message`, and their text is private thought.
        self._speaks_in_text = agent_type == "letta_v1_agent"

    def read_row(self, row: Row) -> Iterator[Item]:
        turn, role = row.fields, row.fields.get("role")
        place = self.place(row, _time(turn.get("created_at"), self._times, row.origin), {})
        text, calls = text_of(turn.get("content")), _objects(turn.get("tool_calls"))
        if role == "system" or self._is_background:
            yield Skipped(row.origin, BOOKKEEPING)
        elif role == "user":
            yield from self._prompt(text, place, label(turn.get("name")))
        elif role == "tool":
            self._results(turn, text)
        elif role in ("assistant", "approval"):
            if text.strip() and (self._speaks_in_text or not calls):
                yield from self.answer(text, place)
            for call in calls:
                yield from self._call(call, place)
        else:
            yield self.unknown(row, role, known=("summary",))

    def _prompt(self, text: str, place: Place, speaker: str | None) -> Iterator[Item]:
        packed = mapping(decoded(text))
        if "type" in packed and "time" in packed:  # Logins, heartbeats and alerts come so too.
            is_said = packed["type"] == "user_message"
            text = text_of(packed.get("message")) if is_said else ""
            speaker = label(packed.get("name")) or speaker
        text = without_tag(text, "system-reminder").strip()
        if not text:
            yield Skipped(place.origin, NOTICE)
            return
        # A file numbers its messages afresh each time that it is saved.
        id_ = fingerprint(f"{self.state.session} {place.at} {text}")
        by_user = not _FROM_AN_AGENT.match(text)
        yield from self.prompt(text, place, id_, by_user=by_user, speaker=speaker)

    def _call(self, call: Mapping[str, Any], place: Place) -> Iterator[Item]:
        function = mapping(call.get("function"))
        name, given = str(function.get("name")), function.get("arguments")
        arguments = mapping(decoded(given) if isinstance(given, str) else given)
        if name == "send_message":
            if self.state.turn:  # Before that, it is the canned greeting of a new agent.
                yield from self.answer(text_of(arguments.get("message")), place)
        elif name == "archival_memory_insert":
            yield _passage(place.origin, arguments.get("content"), place.at)
        elif not _MEMORY_TOOL.fullmatch(name):
            arguments = {key: value for key, value in arguments.items() if key not in _PLUMBING}
            yield from self.call(call.get("id"), name, arguments, place)

    def _results(self, turn: Mapping[str, Any], text: str) -> None:
        for returned in _objects(turn.get("tool_returns")) or [{}]:
            output = text_of(returned.get("func_response")) or text
            packed = mapping(decoded(output))
            status = returned.get("status")
            if packed.get("status") in ("OK", "Failed"):
                output, status = str(packed.get("message") or ""), packed["status"]
            # A tool that returns an error's text still has the status OK.
            failed = status in ("Failed", "error") or None
            self.result(
                returned.get("tool_call_id") or turn.get("tool_call_id"), output, failed=failed
            )
