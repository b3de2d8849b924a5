"""What Mem0's `get_all` returns, from the library or the hosted platform."""

from collections.abc import Iterable, Iterator, Mapping
from datetime import date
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
    mapping,
)
from wellworn.records import Message

COLUMNS = {"memory", "user_id"}
_KEPT = ("user_id", "agent_id", "app_id", "categories")


def recognises(fields: Mapping[str, Any]) -> bool:
    return "memory" in map(field_name, fields) and "task" not in fields


def read(rows: Iterable[Row | Skipped], times: Timestamps) -> Iterator[Item]:
    return each_row(rows, lambda row: [_memory(row, times)])


def _memory(row: Row, times: Timestamps) -> Found:
    fields = Fields(row)
    memory_id = fields.label("id")
    kept = {name: value for name in _KEPT if (value := fields.structure(name))}
    message = Message(
        text_of(fields.take("memory")),
        role=ROLES.get(keyword(fields.take("role", "attributed_to"))),
        speaker=fields.label("actor_id"),
        # Mem0 rewrites a memory in place, so its words date from the last update.
        at=times.read(fields.take("updated_at", "created_at"), row.origin),
        session=fields.label("run_id"),
        key=memory_id and f"mem0:{memory_id}",
        metadata={"source": "mem0", **kept, **mapping(fields.structure("metadata"))},
    )
    expiry = times.read(fields.take("expiration_date"), row.origin)
    expires = date.fromisoformat(expiry[:10]) if expiry else None
    return Found(row.origin, message, row.fields, expires=expires)
