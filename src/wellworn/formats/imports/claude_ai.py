"""Claude.ai's data export: conversations, projects with their documents, and its own memory."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from typing import Any

from wellworn.errors import InvalidInput
from wellworn.formats.chat import ROLES, text_of
from wellworn.formats.imports import documents
from wellworn.formats.imports.items import (
    ACCOUNT,
    NO_MESSAGES,
    REPLACED,
    Found,
    Item,
    Row,
    Skipped,
    Timestamps,
    Withdrawn,
    each_row,
    fingerprint,
    keyword,
    label,
    listed,
    mapping,
)
from wellworn.records import Message


def recognises(fields: Mapping[str, Any]) -> bool:
    is_project = "uuid" in fields and "docs" in fields
    has_content = "chat_messages" in fields or is_project or _is_memory(fields)
    return has_content or _is_account(fields) or bool(_downloads(fields))


def read(rows: Iterable[Row | Skipped], times: Timestamps) -> Iterator[Item]:
    for row in rows:
        if isinstance(row, Row) and (names := _downloads(row.fields)):
            raise InvalidInput(
                f"it only lists the files of a Claude.ai export: {', '.join(names):.300}. "
                "Open each export_url in it in your browser, and import the folder of downloads"
            )
        yield from each_row([row], lambda row: _read_row(row, times))


def _is_account(fields: Mapping[str, Any]) -> bool:
    return fields.keys() >= {"uuid", "email_address", "verified_phone_number"}


def _is_memory(fields: Mapping[str, Any]) -> bool:
    return "conversations_memory" in fields or isinstance(fields.get("memory_files"), list)


def _downloads(fields: Mapping[str, Any]) -> list[str]:
    """The files that a manifest lists. Their links give access to the data, so are never shown."""
    files = [
        file for file in map(mapping, listed(fields.get("data_files"))) if "export_url" in file
    ]
    return [label(file.get("filename") or file.get("category")) or "a zip" for file in files]


def _read_row(row: Row, times: Timestamps) -> Iterator[Item]:
    if _is_account(row.fields):
        yield Skipped(row.origin, ACCOUNT)
    elif "docs" in row.fields:
        yield from _project(row, times)
    elif _is_memory(row.fields):
        yield from _memories(row, times)
    elif turns := _parts(row, "chat_messages"):
        yield from _conversation(row, turns, times)
    else:
        yield Skipped(row.origin, NO_MESSAGES)


def _conversation(row: Row, turns: list[Row], times: Timestamps) -> Iterator[Item]:
    shown = _shown_branch([turn.fields for turn in turns], row.fields)
    for place, turn in enumerate(turns):
        if place in shown:
            yield from each_row([turn], lambda turn: _turn(turn, row.fields, times))
            continue
        yield Skipped(turn.origin, REPLACED)
        if key := _key(turn.fields, row.fields):
            yield from (Withdrawn(turn.origin, key), Withdrawn(turn.origin, f"{key}:pasted"))


def _shown_branch(turns: list[Mapping[str, Any]], conversation: Mapping[str, Any]) -> set[int]:
    """The places of the turns that lead to the latest one. An edit or a retry starts a branch."""
    places = {label(turn.get("uuid")): n for n, turn in enumerate(turns) if turn.get("uuid")}
    parents = [label(turn.get("parent_message_uuid")) for turn in turns]
    if places.keys().isdisjoint(parents):  # An older export does not say what follows what.
        return set(range(len(turns)))
    leaves = {*range(len(turns))} - {places.get(parent) for parent in parents} or {len(turns) - 1}
    latest = max(leaves, key=lambda place: (str(turns[place].get("created_at") or ""), place))
    place = places.get(label(conversation.get("current_leaf_message_uuid")), latest)
    shown: set[int] = set()
    while place >= 0 and place not in shown:
        shown.add(place)
        is_first = parents[place] == parents[0] and parents[place] not in places
        # A turn whose parent the export lacks is taken to follow the one before it.
        place = -1 if is_first else places.get(parents[place], place - 1)
    return shown


def _key(turn: Mapping[str, Any], conversation: Mapping[str, Any]) -> str | None:
    uuid = label(turn.get("uuid"))
    return uuid and f"claude-ai:{label(conversation.get('uuid'))}:{uuid}"


def _turn(turn: Row, conversation: Mapping[str, Any], times: Timestamps) -> Iterator[Item]:
    fields, key = turn.fields, _key(turn.fields, conversation)
    said = Message(
        text_of(fields.get("content")) or text_of(fields.get("text")),
        role=ROLES.get(keyword(fields.get("sender"))),
        at=times.read(fields.get("created_at") or conversation.get("created_at"), turn.origin),
        session=label(conversation.get("uuid")),
        key=key,
        metadata={"source": "claude-ai", "title": label(conversation.get("name"))},
    )
    # What a user pastes at length is kept as an attachment. Anyone may have written it.
    pasted = text_of([part.fields.get("extracted_content") for part in _parts(turn, "attachments")])
    if not pasted:
        yield Found(turn.origin, said, conversation)
        return
    as_one = (Found(turn.origin, replace(said, text=text_of([said.text, pasted]))),)
    document = replace(said, text=pasted, role=documents.ROLE, key=key and f"{key}:pasted")
    if said.text.strip():
        yield Found(turn.origin, said, conversation, formerly=as_one)
    else:
        document = replace(document, key=key)
    yield Found(turn.origin, document, conversation, formerly=as_one)


def _project(row: Row, times: Timestamps) -> Iterator[Item]:
    project = row.fields
    key, name = f"claude-ai:{label(project.get('uuid'))}", label(project.get("name"))
    at = times.read(project.get("updated_at") or project.get("created_at"), row.origin)
    metadata = {"source": "claude-ai", "project": name}
    about = text_of([name, project.get("description"), project.get("prompt_template")])
    yield Found(row.origin, Message(about, at=at, key=key, metadata=metadata), project)
    for document in _parts(row, "docs"):
        title = label(document.fields.get("filename"))
        message = Message(
            text_of(document.fields.get("content")),
            role=documents.ROLE,
            at=at,
            key=f"{key}:{label(document.fields.get('uuid')) or title}",
            metadata={**metadata, "title": title},
        )
        yield Found(document.origin, message, project)


def _memories(row: Row, times: Timestamps) -> Iterator[Item]:
    summaries = {
        "all": row.fields.get("conversations_memory"),
        **mapping(row.fields.get("project_memories")),
    }
    for name, summary in summaries.items():
        if summary is None:
            continue
        key, metadata = f"claude-ai:memory:{name}", {"source": "claude-ai"}
        message = Message(text_of(summary), role="assistant", key=key, metadata=metadata)
        yield Found(f"{row.origin}#{name}", message, row.fields)
    for file in _parts(row, "memory_files"):
        text, path = text_of(file.fields.get("content")), label(file.fields.get("path"))
        message = Message(
            text,
            role="assistant",
            at=times.read(file.fields.get("updated_at"), file.origin),
            key=f"claude-ai:memory-file:{fingerprint(path or text)}",
            metadata={"source": "claude-ai", "title": path},
        )
        yield Found(file.origin, message, row.fields)


def _parts(row: Row, name: str) -> list[Row]:
    parts = enumerate(listed(row.fields.get(name)), start=1)
    return [Row(f"{row.origin}#{number}", mapping(part)) for number, part in parts]
