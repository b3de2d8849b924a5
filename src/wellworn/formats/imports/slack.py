"""Slack's workspace export: a folder for each channel, and in it a file for each day.

Messages name people and channels by id. The files at the top of the export say who is who.
"""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import PurePosixPath
from typing import Any

from wellworn.errors import InvalidInput
from wellworn.formats.imports import documents, messages
from wellworn.formats.imports.items import (
    LISTING,
    NO_TEXT,
    NOTICE,
    Caution,
    Found,
    Item,
    Row,
    Sender,
    Skipped,
    Timestamps,
    each_row,
    fingerprint,
    label,
    listed,
    mapping,
    quoted,
)
from wellworn.formats.imports.rows import json_rows, looks_like_json
from wellworn.formats.imports.sources import READ_FIRST, Source
from wellworn.records import Message

_TIMESTAMP = re.compile(r'"ts"\s*:\s*"\d{9,10}\.\d{1,6}"')
_IS_A_MESSAGE = re.compile(r'"type"\s*:\s*"message"')
_ID = re.compile(r"[UWCGD][A-Z0-9]+")
_MENTION = re.compile(r'["@#]([UWCG][A-Z0-9]+)')
_MARKUP = re.compile(r"<((?:[@#!]|[a-z]+:)[^<>|\s]+)(?:\|([^<>]*))?>")
# The subtypes that hold someone's words. The rest are notices.
_SAID = (
    *(None, "bot_message", "me_message", "thread_broadcast", "reply_broadcast", "file_share"),
    *("file_comment", "slackbot_response", "channel_topic", "channel_purpose"),
)
_NO_NAMES = (
    "some people in this Slack export are known only by their ids; "
    "import the whole export, with its users.json, to get their names"
)


@dataclass
class _Directory:
    """One export's people and channels, by id."""

    names: dict[str, list[str]] = field(default_factory=dict)
    """The name to show, then any others."""
    bots: set[str] = field(default_factory=set)

    def add(self, entry: Mapping[str, Any]) -> None:
        id_, profile = str(entry["id"]), mapping(entry.get("profile"))
        self.names[id_] = _names(entry) or [id_]
        if entry.get("is_bot") or profile.get("bot_id"):
            self.bots.add(id_)

    def about(self, source: Source) -> dict[str, Any]:
        """The names and bots among the ids that a day's file mentions."""
        with source.text() as text:
            ids = {id_ for line in text for id_ in _MENTION.findall(line)} & self.names.keys()
        return {"names": {id_: self.names[id_] for id_ in ids}, "bots": sorted(ids & self.bots)}

    def tell_namesakes_apart(self) -> None:
        people = [names for id_, names in self.names.items() if id_[0] in "UW"]
        counts = Counter(names[0] for names in people)
        for names in people:
            if counts[names[0]] > 1 and len(names) > 1:
                names[0] = f"{names[0]} ({names[1]})"


def with_names(sources: Iterable[Source | Skipped]) -> Iterator[Source | Skipped]:
    """Gives each day of an export the names that it uses. Other files pass through."""
    exports: dict[PurePosixPath, _Directory] = {}
    for source in sources:
        if isinstance(source, Source):
            with suppress(InvalidInput):  # Its reader will say what is wrong with the file.
                source = _named(source, exports)
        yield source


def _named(source: Source, exports: dict[PurePosixPath, _Directory]) -> Source | Skipped:
    path = source.path
    if path.name in READ_FIRST:
        rows = [row.fields for row in json_rows(source) if isinstance(row, Row)]
        if all(_ID.fullmatch(str(row.get("id"))) and "text" not in row for row in rows):
            directory = exports.setdefault(path.parent, _Directory())
            for row in rows:
                directory.add(row)
            directory.tell_namesakes_apart()
            return Skipped(source.name, LISTING)
    # An organisation's export has a further level or two, for its workspaces.
    found = [exports[folder] for folder in path.parents if folder in exports]
    if not found or source.suffix != ".json":
        return source
    parts = [directory.about(source) for directory in reversed(found)]
    names = {id_: names for part in parts for id_, names in part["names"].items()}
    return replace(source, about={"names": names, "bots": [b for p in parts for b in p["bots"]]})


def _names(person: Mapping[str, Any]) -> list[str]:
    profile = mapping(person.get("profile")) or person
    found = (
        *(profile.get("real_name") or person.get("real_name"), person.get("name")),
        *(profile.get("display_name"), profile.get("email")),
    )
    return list(dict.fromkeys(filter(None, map(label, found))))


def recognises(source: Source, head: str) -> bool:
    is_a_list = looks_like_json(head) and re.match(r'[^{"]*\[\s*\{', head)
    return bool(is_a_list and _TIMESTAMP.search(head) and _IS_A_MESSAGE.search(head))


def read(source: Source) -> Iterator[Item]:
    day = _Day(source)
    yield from each_row(json_rows(source), day.read)
    if day.has_strangers:
        yield Caution(day.channel or source.name, _NO_NAMES)


class _Day:
    def __init__(self, source: Source) -> None:
        self.has_strangers = False
        self._names: dict[str, list[str]] = {
            id_: [str(name) for name in listed(names)] or [id_]
            for id_, names in mapping(source.about.get("names")).items()
        }
        self._bots = {"USLACKBOT", *map(str, listed(source.about.get("bots")))}
        is_dated = re.fullmatch(r"\d{4}-\d\d-\d\d", source.path.stem)
        self.channel = label(source.full_path.parent.name) if is_dated else None
        self._date = source.path.stem if is_dated else None
        self._times = Timestamps()
        self._as_any_chat = messages.row_reader(self._times)

    def read(self, row: Row) -> Iterator[Item]:
        # Before it had a reader, a day was read as any list of messages.
        earlier = tuple(item for item in self._as_any_chat(row) if isinstance(item, Found))
        item = self._message(row)
        yield replace(item, formerly=earlier) if isinstance(item, Found) else item

    def _message(self, row: Row) -> Item:
        fields, kind = row.fields, row.fields.get("subtype")
        if kind in ("message_changed", "message_deleted", "tombstone"):
            return Skipped(row.origin, "it is the trace of an edit or a deletion")
        if kind not in _SAID:
            return Skipped(row.origin, NOTICE)
        id_, stamp = label(fields.get("user")), label(fields.get("ts"))
        is_bot = kind == "bot_message" or id_ in self._bots or (not id_ and "bot_id" in fields)
        is_bot |= "bot_profile" in fields and id_ not in self._names
        names = self._sender(fields, id_, is_bot)
        if not (text := self._text(fields, is_bot)):
            return Skipped(row.origin, NO_TEXT)
        at = self._times.read(stamp, row.origin)
        thread = label(fields.get("thread_ts")) or self._date or str(at)[:10]
        # A channel can be renamed, and one person never sends two messages in one microsecond.
        who = fingerprint(f"{id_} {self.channel}") if is_bot or not id_ else id_
        message = Message(
            text,
            speaker=names[0],
            role=documents.ROLE if is_bot else None,
            at=at,
            key=f"slack:{who}:{stamp or fingerprint(text)}",
            metadata={"source": "slack"} | ({"channel": self.channel} if self.channel else {}),
        )
        sender = None if is_bot else Sender((*names, id_ or names[0]))
        made_up = {"session": f"slack:{self.channel or 'chat'}:{thread}"}
        return Found(row.origin, message, fields, made_up, sender=sender)

    def _sender(self, fields: Mapping[str, Any], id_: str | None, is_bot: bool) -> list[str]:
        if id_ and id_ not in self._names and (own := _names(mapping(fields.get("user_profile")))):
            self._names[id_] = own
        if id_ in self._names:
            return self._names[id_]
        name = label(fields.get("username") or mapping(fields.get("bot_profile")).get("name"))
        self.has_strangers |= not (name or is_bot)
        return [name or ("Slackbot" if id_ == "USLACKBOT" else id_) or "An app"]

    def _text(self, fields: Mapping[str, Any], is_bot: bool) -> str:
        """A message that someone shares is a quotation. A link's preview is left out."""
        parts = [self._plain(fields.get("text"))]
        if is_bot and not parts[0]:
            blocks = (mapping(mapping(b).get("text")) for b in listed(fields.get("blocks")))
            parts += [self._plain(block.get("text")) for block in blocks]
        for attached in map(mapping, listed(fields.get("attachments"))):
            if attached.get("is_share") or attached.get("is_msg_unfurl"):
                author = label(attached.get("author_name")) or "Someone"
                parts.append(quoted(f"{author}: {self._plain(attached.get('text'))}"))
            elif is_bot:
                own = [self._plain(attached.get(name)) for name in ("pretext", "title", "text")]
                parts += own if any(own) else [self._plain(attached.get("fallback"))]
        return "\n".join(filter(None, parts))

    def _plain(self, marked_up: object) -> str:
        text = _MARKUP.sub(self._shown, marked_up if isinstance(marked_up, str) else "")
        text = text.replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&").strip()
        # `>>>` quotes the rest of a message.
        return re.sub(r"^>>> ?(.*)", lambda rest: quoted(rest[1]), text, flags=re.M | re.S)

    def _shown(self, markup: re.Match[str]) -> str:
        target, shown = markup[1], markup[2]
        if target[0] in "@#":
            names = self._names.get(target[1:])
            return target[0] + (names[0] if names else shown or target[1:])
        if target[0] == "!":
            return shown or f"@{target[1:]}"
        address = re.sub(r"^(?:mailto|tel):", "", target)
        return f"{shown} ({address})" if shown and shown not in address else address
