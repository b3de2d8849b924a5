"""Claude.ai's data export: conversations, projects with their documents, and its own memory."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from wellworn.formats.chat import ROLES, text_of
from wellworn.formats.imports import documents
from wellworn.formats.imports.items import (
    Found,
    Item,
    Row,
    Skipped,
    Timestamps,
    each_row,
    keyword,
    label,
    mapping,
)
from wellworn.records import Message


def recognises(fields: Mapping[str, Any]) -> bool:
    is_project = "uuid" in fields and "docs" in fields
    return "chat_messages" in fields or "conversations_memory" in fields or is_project


def read(rows: Iterable[Row | Skipped], times: Timestamps) -> Iterator[Item]:
    return each_row(rows, lambda row: _read_row(row, times))


def _read_row(row: Row, times: Timestamps) -> Iterator[Item]:
    if "docs" in row.fields:
        yield from _project(row, times)
    elif "conversations_memory" in row.fields:
        yield from _memories(row)
    elif turns := _parts(row, "chat_messages"):
        yield from each_row(turns, lambda turn: _turn(turn, row.fields, times))
    else:
        yield Skipped(row.origin, "it is a conversation without messages")


def _turn(turn: Row, conversation: Mapping[str, Any], times: Timestamps) -> Iterator[Item]:
    fields = turn.fields
    # What a user pastes at length is kept as an attachment.
    pasted = (part.fields.get("extracted_content") for part in _parts(turn, "attachments"))
    said = text_of(fields.get("content")) or text_of(fields.get("text"))
    session, uuid = label(conversation.get("uuid")), label(fields.get("uuid"))
    message = Message(
        text_of([said, *pasted]),
        role=ROLES.get(keyword(fields.get("sender"))),
        at=times.read(fields.get("created_at") or conversation.get("created_at"), turn.origin),
        session=session,
        key=uuid and f"claude-ai:{session}:{uuid}",
        metadata={"source": "claude-ai", "title": label(conversation.get("name"))},
    )
    yield Found(turn.origin, message, conversation)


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


def _memories(row: Row) -> Iterator[Item]:
    summaries = {
        "all": row.fields["conversations_memory"],
        **mapping(row.fields.get("project_memories")),
    }
    for name, summary in summaries.items():
        key, metadata = f"claude-ai:memory:{name}", {"source": "claude-ai"}
        message = Message(text_of(summary), role="assistant", key=key, metadata=metadata)
        yield Found(f"{row.origin}#{name}", message, row.fields)


def _parts(row: Row, name: str) -> list[Row]:
    listed = row.fields.get(name)
    parts = enumerate(listed if isinstance(listed, list) else (), start=1)
    return [Row(f"{row.origin}#{number}", mapping(part)) for number, part in parts]
