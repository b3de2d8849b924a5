"""ChatGPT's data export. A conversation is a tree, since a turn can be edited or regenerated."""

import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from wellworn.errors import InvalidInput
from wellworn.formats.chat import text_of
from wellworn.formats.imports.items import (
    ACCOUNT,
    NO_MESSAGES,
    NO_TEXT,
    REPLACED,
    Found,
    Item,
    Row,
    Skipped,
    Timestamps,
    Withdrawn,
    each_row,
    keyword,
    label,
    mapping,
)
from wellworn.records import Message

# Citations are spans between private-use characters, which only the app can render.
_CITATION = re.compile("\ue200[^\ue200\ue201]*\ue201|[\ue200-\ue206]")
# The fields of the export's other files: its manifest, the account, ratings and shared links.
_OTHER_FILES = (
    {"export_files"},
    {"email", "chatgpt_plus_user"},
    {"conversation_id", "rating", "workspace_id"},
    {"conversation_id", "title", "is_anonymous"},
)


def recognises(fields: Mapping[str, Any]) -> bool:
    if _is_bookkeeping(fields):
        return True
    return any("message" in mapping(node) for node in mapping(fields.get("mapping")).values())


def _is_bookkeeping(fields: Mapping[str, Any]) -> bool:
    return any(fields.keys() >= names for names in _OTHER_FILES)


def read(rows: Iterable[Row | Skipped], times: Timestamps) -> Iterator[Item]:
    return each_row(rows, lambda row: _conversation(row, times))


def _conversation(row: Row, times: Timestamps) -> Iterator[Item]:
    if _is_bookkeeping(row.fields):
        raise InvalidInput(ACCOUNT)
    nodes = {name: mapping(node) for name, node in mapping(row.fields.get("mapping")).items()}
    if not any(node.get("message") for node in nodes.values()):
        yield Skipped(row.origin, NO_MESSAGES)
    branch = _shown_branch(nodes, label(row.fields.get("current_node")))
    turns = (
        Row(f"{row.origin}#{name}", {**mapping(nodes[name]["message"]), "id": name})
        for name in branch
        if nodes[name].get("message")
    )
    yield from each_row(turns, lambda turn: [_turn(turn, row.fields, times)])
    for name, node in nodes.items():
        if name not in branch and node.get("message"):
            yield Skipped(f"{row.origin}#{name}", REPLACED)
            yield Withdrawn(row.origin, f"chatgpt:{_session(row.fields)}:{name}")


def _session(conversation: Mapping[str, Any]) -> str | None:
    return label(conversation.get("conversation_id") or conversation.get("id"))


def _shown_branch(nodes: Mapping[str, Mapping[str, Any]], current: str | None) -> dict[str, None]:
    """The path from the root to the turn that the user last saw, as an ordered set."""
    if current not in nodes:
        parents = {label(node.get("parent")) for node in nodes.values()}
        leaves = [name for name in reversed([*nodes]) if name not in parents]
        current = max(leaves, key=lambda name: _created(nodes[name]), default=None)
    path: dict[str, None] = {}
    while current is not None and current in nodes and current not in path:
        path[current] = None
        current = label(nodes[current].get("parent"))
    return dict.fromkeys(reversed(path))


def _created(node: Mapping[str, Any]) -> float:
    created = mapping(node.get("message")).get("create_time")
    return created if isinstance(created, int | float) else 0


def _turn(turn: Row, conversation: Mapping[str, Any], times: Timestamps) -> Item:
    fields = turn.fields
    role = keyword(mapping(fields.get("author")).get("role"))
    is_hidden = mapping(fields.get("metadata")).get("is_visually_hidden_from_conversation")
    if role not in ("user", "assistant") or fields.get("recipient", "all") != "all" or is_hidden:
        return Skipped(turn.origin, "it is a system or tool message")
    text = _CITATION.sub("", text_of(mapping(fields.get("content")).get("parts")))
    if not text.strip():
        return Skipped(turn.origin, NO_TEXT)
    session = _session(conversation)
    message = Message(
        text,
        role=role,
        at=times.read(fields.get("create_time") or conversation.get("create_time"), turn.origin),
        session=session,
        key=session and f"chatgpt:{session}:{fields['id']}",
        metadata={"source": "chatgpt", "title": label(conversation.get("title"))},
    )
    return Found(turn.origin, message, conversation)
