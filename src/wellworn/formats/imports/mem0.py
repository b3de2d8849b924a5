"""What Mem0's `get_all` returns, from the library or the hosted platform."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from datetime import date
from typing import Any

from wellworn.formats.chat import ROLES, text_of
from wellworn.formats.imports.items import (
    Caution,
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

COLUMNS = {"memory", "user_id"}
_KEPT = ("user_id", "agent_id", "app_id", "categories")
_DEFAULT_LIMITS = (20, 100)  # Of today's `top_k`, and of the `limit` before it.


def recognises(fields: Mapping[str, Any]) -> bool:
    return "memory" in map(field_name, fields) and "task" not in fields


def read(rows: Iterable[Row | Skipped], times: Timestamps) -> Iterator[Item]:
    held: Counter[str | None] = Counter()  # By user.
    last: Row | None = None
    for row in rows:
        if isinstance(row, Row):
            held[label(row.fields.get("user_id"))] += 1
            last = row
        yield from each_row([row], lambda row: [_memory(row, times)])
    if last and (doubt := _why_partial(last.page, held)):
        yield Caution(last.origin.rpartition(":")[0], doubt)


def _why_partial(last_page: Mapping[str, Any], held: Counter[str | None]) -> str | None:
    """The platform says how many memories there are. The library stops without a word."""
    count = last_page.get("count", last_page.get("total"))
    advice = "Import the other pages too: call get_all with page=1, 2 and so on until next is null"
    if isinstance(count, int) and count > held.total():
        return f"it holds only {held.total():,} of Mem0's {count:,} memories. {advice}"
    if last_page.get("next"):
        return f"it ends with a page that has a next one. {advice}"
    if count is None and (most := max(held.values())) in _DEFAULT_LIMITS:
        return (
            f"it holds exactly {most} memories of a user, which is where Mem0's get_all stops by "
            "default, so some may be missing. Call it with a larger top_k (limit in older versions)"
        )
    return None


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
