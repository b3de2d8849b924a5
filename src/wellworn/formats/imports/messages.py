"""Chat messages and notes: one to a row, a question and its answer to a row, or a conversation."""

import hashlib
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any

from wellworn.errors import InvalidInput
from wellworn.formats.chat import ROLES, text_of
from wellworn.formats.imports.items import (
    NO_TEXT,
    AmbiguousDates,
    Caution,
    Fields,
    Found,
    Item,
    Row,
    Sender,
    Skipped,
    Timestamps,
    each_row,
    field_name,
    fingerprint,
    keyword,
    label,
    mapping,
)
from wellworn.records import PARTICIPANT, Message

TEXT = ("text", "content", "message", "body", "utterance", "msg", "note", "comment", "parts")
SPEAKER = ("speaker", "name", "author", "sender", "from", "user", "username", "user_name", "who")
TIME = ("at", "timestamp", "created_at", "datetime", "date_time", "sent_at", "create_time", "ts")
SESSION = ("session", "session_id", "conversation_id", "thread_id", "chat_id", "conversation")
_TURNS = ("messages", "conversations", "conversation", "turns", "chat", "history", "dialogue")
_PAIRS = [("prompt", "response"), ("prompt", "completion"), ("question", "answer")]
_PAIRS += [("input", "output"), ("user", "assistant")]
COLUMNS = {*TEXT, *SPEAKER, *TIME, *SESSION, "role", "date", "time", "key", "domain", "metadata"}
COLUMNS |= {name for pair in _PAIRS for name in pair}

# The sender and the time as Messenger, Google Chat, Teams and iMessage's exporters name them.
_APP_SENDER = re.compile(
    r"(?:sender|author|from|speaker|creator|poster)(?:_(?:display_?name|(?:full_|user)?name))?"
    r"|display_?name|nick(?:name)?|posted_by|sent_by"
)
_APP_TIME = re.compile(
    r"(?:message|created|creation|sent|posted|original_?arrival)_?(?:date_time|date|time|at|on)"
    r"|(?:timestamp|time|date)_(?:ms|utc|iso)|created"
)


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

    def __init__(self, id_: str | None = None) -> None:
        self._id = id_
        self._session: str | None = None
        self._seen: Counter[str] = Counter()

    def key(self, message: Message) -> str:
        """The same in every export of the chat. Equal messages are numbered."""
        # Some apps list the newest turn first, so the opening counts only without a time of day.
        is_timed = message.at and "T00:00:00" not in message.at
        chat = message.session or self._id or (None if is_timed else self._session)
        id_ = fingerprint(f"{chat} {message.at} {message.speaker} {message.text}")
        self._seen[id_] += 1
        return f"chat:{id_}:{self._seen[id_]}"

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
        item = _message(row, times, chat)
        yield from _with_app_fields(item, row, times, chat) if isinstance(item, Found) else [item]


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
    chat = _Chat(inherited["session"])
    for item in each_row(turns, lambda turn: _read_row(turn, times, chat)):
        if isinstance(item, Found):
            item = replace(_inheriting(item, inherited), fields={**outer, **item.fields})
        yield item


def _inheriting(turn: Found, labels: Mapping[str, Any]) -> Found:
    filled = {name: getattr(turn.content, name) or value for name, value in labels.items()}
    formerly = tuple(_inheriting(former, labels) for former in turn.formerly)
    return replace(turn, content=replace(turn.content, **filled), formerly=formerly)


def _message(row: Row, times: Timestamps, chat: _Chat) -> Item:
    fields = Fields(row)
    text = _text(fields.take(*TEXT, "value"))
    role, speaker = _role_and_speaker(fields)
    if role == "tool":
        return Skipped(row.origin, "it is a tool's result")
    if not text.strip():
        return Skipped(row.origin, NO_TEXT)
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


def _with_app_fields(plain: Found, row: Row, times: Timestamps, chat: _Chat) -> Iterator[Item]:
    """Adds a sender and a time that are under a chat app's own names. They stay metadata too.

    The first release missed them, and stored such a row as the user's own undated words.
    """
    message = plain.content
    sender: Sender | None = None
    assert isinstance(message, Message)
    fields = {field_name(name): value for name, value in row.fields.items()}
    if not (message.role or message.speaker) and (sender := _app_sender(fields)):
        message = replace(message, speaker=sender.names[0])
        if role := ROLES.get(keyword(message.speaker)):
            message, sender = replace(message, role=role, speaker=None), None
    column = next((name for name in fields if _APP_TIME.fullmatch(name) and fields[name]), None)
    if column and not message.at:
        try:
            message = replace(message, at=times.read(fields[column], row.origin))
        except (InvalidInput, AmbiguousDates):
            reason = f"some of its {column} values are not clear, so those rows are dated today"
            yield Caution(row.origin.rpartition(":")[0], f"{reason}; write 2026-03-09T14:30")
    if message == plain.content:
        yield plain
        return
    if sender and "timestamp_ms" in fields:
        name = _from_facebook(sender.names[0])
        message = replace(message, text=_from_facebook(message.text), speaker=name)
        sender = replace(sender, names=(name,))
    made_up = chat.labels(message) | {"key": chat.key(message)}
    yield replace(plain, content=message, made_up=made_up, sender=sender, formerly=(plain,))


def _app_sender(fields: Mapping[str, Any]) -> Sender | None:
    """`None` if the row names nobody, or says that the export's owner wrote it."""
    from_me = keyword(fields.get("is_from_me", fields.get("from_me")))
    if from_me in ("1", "true"):
        return None
    name = next(filter(None, (_name(fields[n]) for n in fields if _APP_SENDER.fullmatch(n))), None)
    if keyword(name) in ("me", "you"):
        return None
    if fields.keys() >= {"address", "body"} and keyword(fields.get("type")) == "1":
        from_me, name = "false", label(fields["address"])  # An SMS that Android received.
    if from_me in ("0", "false"):
        return Sender((name or label(fields.get("handle")) or "Someone",), is_owner=False)
    is_incoming = keyword(fields.get("type")) == "incoming"
    return Sender((name,), is_owner=False if is_incoming else None) if name else None


def _name(person: object) -> str | None:
    about = mapping(mapping(person).get("user") or person)
    return label(about.get("displayName") or about.get("display_name") or person)


def _from_facebook(text: str) -> str:
    """Its exports write each byte of UTF-8 as a character of its own."""
    with suppress(UnicodeError):
        return text.encode("latin-1").decode()
    return text


def _text(content: object) -> str:
    inner = mapping(content).get("content")
    return text_of(content if inner is None else inner)


def _role_and_speaker(fields: Fields) -> tuple[str | None, str | None]:
    """Files put names under `role`, and roles under `sender`."""
    role, speaker = fields.label("role"), fields.label(*SPEAKER)
    if role and keyword(role) in ROLES:
        return ROLES[keyword(role)], speaker
    if role:
        return (role, speaker) if speaker or role == PARTICIPANT else (None, role)
    if speaker and keyword(speaker) in (*ROLES.values(), "human", "gpt", "bot"):
        return ROLES[keyword(speaker)], None
    kind = fields.take("type")
    return ROLES.get(keyword(label(kind))), speaker


def _turns_field(fields: Mapping[str, Any]) -> str | None:
    lists = (name for name, value in fields.items() if isinstance(value, list))
    return next((name for name in lists if field_name(name) in _TURNS), None)


def _pair(names: set[str]) -> tuple[str, str] | None:
    return next((pair for pair in _PAIRS if names.issuperset(pair)), None)
