"""Chat messages and notes: one to a row, a question and its answer to a row, or a conversation."""

import hashlib
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from typing import Any

from wellworn.formats.chat import ROLES, text_of
from wellworn.formats.imports.items import (
    Fields,
    Found,
    Item,
    Row,
    Skipped,
    Timestamps,
    each_row,
    field_name,
    keyword,
    label,
    mapping,
)
from wellworn.records import Message

TEXT = ("text", "content", "message", "body", "utterance", "msg", "note", "comment", "parts")
SPEAKER = ("speaker", "name", "author", "sender", "from", "user", "username", "user_name", "who")
TIME = ("at", "timestamp", "created_at", "datetime", "date_time", "sent_at", "create_time", "ts")
SESSION = ("session", "session_id", "conversation_id", "thread_id", "chat_id", "conversation")
_TURNS = ("messages", "conversations", "conversation", "turns", "chat", "history", "dialogue")
_PAIRS = [("prompt", "response"), ("prompt", "completion"), ("question", "answer")]
_PAIRS += [("input", "output"), ("user", "assistant")]
COLUMNS = {*TEXT, *SPEAKER, *TIME, *SESSION, "role", "date", "time", "key", "domain", "metadata"}
COLUMNS |= {name for pair in _PAIRS for name in pair}


def recognises(fields: Mapping[str, Any]) -> bool:
    names = set(map(field_name, fields))
    return bool(names & {*TEXT} or _turns_field(fields) or _pair(names))


def read(rows: Iterable[Row | Skipped], times: Timestamps) -> Iterator[Item]:
    return each_row(rows, row_reader(times))


def row_reader(times: Timestamps) -> Callable[[Row], Iterator[Item]]:
    """For the rows of one file, in order."""
    chat = _Chat()
    return lambda row: _read_row(row, times, chat)


def time_of(fields: Fields, *more_names: str) -> object:
    """A row's time, which may be spread over a date column and a time column."""
    if (whole := fields.take(*TIME, *more_names)) is not None:
        return whole
    parts = (fields.take("date"), fields.take("time"))
    return " ".join(str(part) for part in parts if part is not None)


class _Chat:
    """Names a conversation that has no id after its first turn, which stays as the file grows."""

    def __init__(self) -> None:
        self._session: str | None = None

    def labels(self, message: Message) -> dict[str, str]:
        if message.role == "system" or not (message.role or message.speaker):
            return {}  # Unrelated notes are no conversation, and many chats share a system prompt.
        if self._session is None:
            opening = f"{message.speaker}\n{message.text}".encode(errors="replace")
            self._session = f"chat-{hashlib.blake2b(opening, digest_size=5).hexdigest()}"
        return {"session": self._session}


def _read_row(row: Row, times: Timestamps, chat: _Chat) -> Iterator[Item]:
    if name := _turns_field(row.fields):
        yield from _conversation(row, name, times)
        return
    names = set(map(field_name, row.fields))
    if names.isdisjoint(TEXT) and (pair := _pair(names)):
        rest = {name: value for name, value in row.fields.items() if field_name(name) not in pair}
        for side, role in zip(pair, ("user", "assistant"), strict=True):
            turn = {**rest, "role": role, "text": Fields(row).take(side)}
            if role == "assistant" and (key := Fields(row).label("key")):
                turn["key"] = f"{key}:reply"
            yield _message(replace(row, fields=turn), times, chat)
    else:
        yield _message(row, times, chat)


def _conversation(row: Row, name: str, times: Timestamps) -> Iterator[Item]:
    outer = {key: value for key, value in row.fields.items() if key != name}
    fields = Fields(replace(row, fields=outer))
    inherited = {
        "at": times.read(time_of(fields), row.origin),
        "session": fields.label(*SESSION, "id", "uuid"),
        "domain": fields.label("domain"),
    }
    turns = (
        Row(f"{row.origin}#{number}", turn if isinstance(turn, Mapping) else {"text": turn})
        for number, turn in enumerate(row.fields[name], start=1)
    )
    chat = _Chat()
    for item in each_row(turns, lambda turn: _read_row(turn, times, chat)):
        if isinstance(item, Found):
            own = item.content
            labels: dict[str, Any] = {
                key: getattr(own, key) or value for key, value in inherited.items()
            }
            item = replace(item, content=replace(own, **labels), fields={**outer, **item.fields})
        yield item


def _message(row: Row, times: Timestamps, chat: _Chat) -> Item:
    fields = Fields(row)
    text = _text(fields.take(*TEXT, "value"))
    role, speaker = _role_and_speaker(fields)
    if role == "tool":
        return Skipped(row.origin, "it is a tool's result")
    if not text.strip():
        return Skipped(row.origin, "it has no text")
    fields.take("tool_calls")
    message = Message(
        text,
        role=role,
        speaker=speaker,
        at=times.read(time_of(fields), row.origin),
        session=fields.label(*SESSION),
        key=fields.label("key"),
        domain=fields.label("domain"),
        metadata={**mapping(fields.structure("metadata")), **fields.extras()} or None,
    )
    return Found(row.origin, message, row.fields, chat.labels(message))


def _text(content: object) -> str:
    inner = mapping(content).get("content")
    return text_of(content if inner is None else inner)


def _role_and_speaker(fields: Fields) -> tuple[str | None, str | None]:
    """Files put names under `role`, and roles under `sender`."""
    role, speaker = fields.label("role"), fields.label(*SPEAKER)
    if role and keyword(role) in ROLES:
        return ROLES[keyword(role)], speaker
    if role:
        return (role, speaker) if speaker else (None, role)
    if speaker and keyword(speaker) in (*ROLES.values(), "human", "gpt", "bot"):
        return ROLES[keyword(speaker)], None
    kind = fields.take("type")
    return ROLES.get(keyword(label(kind))), speaker


def _turns_field(fields: Mapping[str, Any]) -> str | None:
    lists = (name for name, value in fields.items() if isinstance(value, list))
    return next((name for name in lists if field_name(name) in _TURNS), None)


def _pair(names: set[str]) -> tuple[str, str] | None:
    return next((pair for pair in _PAIRS if names.issuperset(pair)), None)
