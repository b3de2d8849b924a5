"""The graph of the MCP reference memory server: its file, or what `read_graph` returns."""

import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from wellworn.errors import InvalidInput
from wellworn.formats.imports.items import (
    Found,
    Item,
    Row,
    Skipped,
    Statement,
    Timestamps,
    each_row,
    field_name,
    fingerprint,
    label,
    listed,
    mapping,
)

_USER = "user"
# The server's suggested prompt has the model call its user `default_user`.
_NAMES_OF_USER = re.compile(r"(?i)(?:(?:default|the|current) )?user")
# Observations often leave out their subject: "Speaks Spanish", "Allergic to nuts".
_OPENS_WITH_VERB = re.compile(
    r"(?:Is|Was|Has|Had|Does|Can|Likes|Loves|Dislikes|Hates|Prefers|Enjoys|Wants|Needs|Lives"
    r"|Works|Speaks|Owns|Knows|Uses|Runs on|Moved|Relocated|Started|Stopped|Switched|Joined"
    r"|Left|Quit|Graduated|Now|No longer)(?:n't)? "
)


def recognises(fields: Mapping[str, Any]) -> bool:
    if isinstance(fields.get("entities"), list) and "relations" in fields:
        return any(recognises(mapping(entity)) for entity in fields["entities"][:1])
    return {"name", "entityType"} <= {*fields} or {"from", "to", "relationType"} <= {*fields}


def read(rows: Iterable[Row | Skipped], times: Timestamps) -> Iterator[Item]:
    return each_row(rows, lambda row: _read_row(row, times))


def _read_row(row: Row, times: Timestamps) -> Iterator[Item]:
    fields = row.fields
    if "entities" in fields:
        parts = enumerate([*listed(fields["entities"]), *listed(fields.get("relations"))], start=1)
        yield from read((Row(f"{row.origin}#{n}", mapping(part)) for n, part in parts), times)
    elif "relationType" in fields:
        subject, target = _name(fields.get("from")), _name(fields.get("to"))
        if not (relation := label(fields["relationType"])):
            raise InvalidInput("its relation has no type")
        verb = field_name(relation).replace("_", " ")
        text = f"{_shown(subject)} {verb} {'the user' if target == _USER else target}"
        yield _fact(row.origin, text, subject, row)
    else:
        yield from _entity(row)


def _entity(row: Row) -> Iterator[Item]:
    name, kind = _name(row.fields.get("name")), label(row.fields.get("entityType"))
    observations = [text for text in map(label, listed(row.fields.get("observations"))) if text]
    kind = kind and kind.replace("_", " ")
    if not observations:
        if name == _USER or not kind:
            raise InvalidInput("it is an entity of which nothing is said")
        yield _fact(row.origin, f"{name}: {kind}", name, row)
    subject = name if name == _USER or not kind or kind.lower() == "person" else f"{name} ({kind})"
    for number, observation in enumerate(observations, start=1):
        text = about(subject, observation)
        yield _fact(f"{row.origin}#{number}", text, name, row)


def about(subject: str, remark: str) -> str:
    """A remark as a statement that stands alone. `subject` is "user" for the user."""
    if re.match(rf"(?i)(?:the )?{re.escape(subject.partition(' (')[0])}\b", remark):
        return remark
    if _OPENS_WITH_VERB.match(remark[:1].upper() + remark[1:]):
        return f"{_shown(subject)} {remark[0].lower()}{remark[1:]}"
    # After a colon, it would be read as the subject's one value, which the next remark replaces.
    return f"{_shown(subject)} — {remark}"


def _name(written: object) -> str:
    if not (name := label(written)):
        raise InvalidInput("it names no entity")
    # `John_Smith` is a name with its space replaced. `user_service` is spelled so.
    spaced = name.replace("_", " ")
    if _NAMES_OF_USER.fullmatch(spaced):
        return _USER
    return (
        spaced
        if all(word[:1].isupper() for word in spaced.split()) and not name.isupper()
        else name
    )


def _shown(name: str) -> str:
    return "The user" if name == _USER else name


def _fact(origin: str, text: str, entity: str, row: Row) -> Found:
    key = f"mcp-memory:{fingerprint(entity)}:{fingerprint(text)}"
    return Found(
        origin, Statement(text, entity, key, metadata={"source": "mcp-memory"}), row.fields
    )
