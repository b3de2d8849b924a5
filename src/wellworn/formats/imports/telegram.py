"""Telegram Desktop's `result.json`, of one chat or of a whole account."""

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime, timedelta, timezone
from typing import Any

from wellworn.errors import InvalidInput
from wellworn.formats.imports import documents, messages
from wellworn.formats.imports.items import (
    NO_TEXT,
    NOTICE,
    AmbiguousDates,
    Found,
    Item,
    Row,
    Sender,
    Skipped,
    Timestamps,
    fingerprint,
    label,
    listed,
    mapping,
    quoted,
)
from wellworn.formats.imports.rows import Nested, nested_rows
from wellworn.formats.imports.sources import Source
from wellworn.records import Message

_CHAT_TYPES = "(?:personal|bot)_chat|saved_messages|(?:private|public)_(?:(?:super)?group|channel)"
_MARK = re.compile(
    rf'"type"\s*:\s*"(?:{_CHAT_TYPES})"|"(?:date_unixtime|text_entities)"\s*:'
    r'|"(?:personal_information|chats|left_chats)"\s*:\s*\{\s*"(?:user_id|about|list)"'
)
_OPENING = re.compile(
    r'\{\s*"(?:about|name|type|id|messages|chats|left_chats|personal_information|contacts)"'
)
_HTML_MARK = re.compile(r'<title>Exported Data</title>.*class="page_wrap"', re.DOTALL)
_WAY_TO_MESSAGES = ("chats", "left_chats", "list", "messages")


def recognises(source: Source, head: str) -> bool:
    opening = _OPENING.match(head, max(head.find("{"), 0))
    is_json = opening and not head[: opening.start()].rstrip().endswith("[")
    has_chats = re.search(r'"(?:messages|chats|left_chats|personal_information)"\s*:', head)
    if is_json and has_chats and source.suffix not in documents.MARKDOWN_SUFFIXES:
        return bool(_MARK.search(head))
    return bool(_HTML_MARK.search(head[:2000]))


def read(source: Source) -> Iterator[Item]:
    if _HTML_MARK.search(source.head()[:2000]):
        raise InvalidInput(
            "it is Telegram's export for people to read; export again, with JSON as the format"
        )
    # A first reading finds the owner, and what each chat says of itself after its messages.
    firsts: dict[tuple[int, str | None], Nested] = {}
    fault = "it is a Telegram export without messages; export it with your chats"
    for found in nested_rows(source, _WAY_TO_MESSAGES):
        if isinstance(found, Skipped):
            fault = found.reason
        else:
            firsts.setdefault((found.group, _id(found.row.fields.get("from_id"))), found)
    if not firsts:
        raise InvalidInput(fault)
    chats = {first.group: first.holder for first in firsts.values()}
    owner = next(filter(None, map(_owner, firsts.values())), None)
    times = Timestamps(date_order=source.date_order)
    as_any_chat = messages.row_reader(times)
    for found in nested_rows(source, _WAY_TO_MESSAGES):
        if isinstance(found, Skipped):
            yield found
            continue
        chat = chats[found.group]
        try:
            # Before it had a reader, a single chat was read as any list of messages.
            earlier = list(as_any_chat(found.row)) if found.holder is found.root else []
        except (InvalidInput, AmbiguousDates):
            earlier = []
        try:
            item = _message(found.row, chat, owner, times)
        except InvalidInput as error:
            item = Skipped(found.row.origin, str(error))
        if isinstance(item, Found):
            item = replace(item, formerly=tuple(_earlier_forms(earlier, chat)))
        yield item


def _id(value: object) -> str | None:
    """A sender's id is `user123`, or 123 in an older export."""
    return (label(value) or "").removeprefix("user") or None


def _owner(found: Nested) -> str | None:
    """An account's export names its owner. A chat between two has the other one's id."""
    if named := _id(mapping(found.root.get("personal_information")).get("user_id")):
        return named
    sender, chat = _id(found.row.fields.get("from_id")), _id(found.holder.get("id"))
    kind = found.holder.get("type")
    if kind == "saved_messages":
        return chat
    if kind not in ("personal_chat", "bot_chat") or not chat or sender == chat:
        return None
    is_the_other = label(found.row.fields.get("from")) == label(found.holder.get("name"))
    return None if is_the_other else sender


def _message(row: Row, chat: Mapping[str, Any], owner: str | None, times: Timestamps) -> Item:
    fields = row.fields
    if fields.get("type") == "service":
        return Skipped(row.origin, NOTICE)
    text = (_text(fields.get("text")) or _without_words(fields)).strip()
    if not text:
        return Skipped(row.origin, NO_TEXT)
    id_, chat_id = _id(fields.get("from_id")), label(chat.get("id"))
    name = label(fields.get("from")) or f"Deleted account {id_ or ''}".strip()
    at = times.read(fields.get("date_unixtime") or fields.get("date"), row.origin)
    number = label(fields.get("id")) if chat_id else None
    title = label(chat.get("name"))
    message = Message(
        text,
        speaker=name,
        at=_in_local_time(at, fields.get("date")),
        session=chat_id,
        key=f"telegram:{chat_id or 'chat'}:{number or fingerprint(f'{at} {name} {text}')}",
        metadata={"source": "telegram"} | ({"title": title} if title else {}),
    )
    made_up = {"session": f"telegram:{str(at)[:10]}"}
    if "forwarded_from" in fields:
        author = label(fields["forwarded_from"]) or "Someone"
        message = replace(message, speaker=f"{author} (forwarded by {name})")
    is_bot = chat.get("type") == "bot_chat" and id_ == chat_id
    is_post = str(chat.get("type")).endswith("_channel") or "channel" in (id_ or "")
    if is_bot or is_post or "forwarded_from" in fields or "via_bot" in fields:
        return Found(row.origin, replace(message, role=documents.ROLE), fields, made_up)
    names = tuple(filter(None, (name, label(fields.get("from_id")))))
    is_owner = id_ == owner if owner and id_ else None
    if chat.get("type") == "personal_chat" and id_ and id_ == chat_id:
        is_owner = False
    return Found(row.origin, message, fields, made_up, sender=Sender(names, is_owner))


def _in_local_time(at: str | None, local: object) -> str | None:
    """With the offset of the exporter's clock, so that "tomorrow" is counted from their day."""
    with suppress(ValueError, OverflowError):
        moment, shown = datetime.fromisoformat(at or ""), datetime.fromisoformat(str(local))
        offset = shown.replace(tzinfo=UTC) - moment if moment.tzinfo else None
        if offset is not None and not offset % timedelta(minutes=15):
            return moment.astimezone(timezone(offset)).isoformat()
    return at


def _text(content: object) -> str:
    """A string, or a list of strings and formatted spans."""
    text = ""
    for part in listed(content):
        span = mapping(part) or {"text": part}
        words, kind = span.get("text"), span.get("type")
        if not isinstance(words, str):
            continue
        if kind == "text_link" and span.get("href") and span["href"] != words:
            words = f"{words} ({span['href']})"
        elif kind == "strikethrough":
            words = f"~~{words}~~"
        elif kind in ("blockquote", "pre"):
            block = quoted(words) if kind == "blockquote" else f"```\n{words}\n```"
            words = ("\n" if text and not text.endswith("\n") else "") + block + "\n"
        text += words
    return text


def _without_words(fields: Mapping[str, Any]) -> str:
    """What a poll or a shared place says."""
    if poll := mapping(fields.get("poll")):
        answers = (_text(mapping(answer).get("text")) for answer in listed(poll.get("answers")))
        return f"Poll: {_text(poll.get('question'))} ({', '.join(answers)})"
    return ", ".join(filter(None, map(label, (fields.get("place_name"), fields.get("address")))))


def _earlier_forms(earlier: list[Item], chat: Mapping[str, Any]) -> Iterator[Found]:
    """It was in the chat's session, unless the file was large or the chat had no id."""
    for item in earlier:
        if isinstance(item, Found):
            if session := label(chat.get("id")):
                yield replace(item, content=replace(item.content, session=session))
            yield item
