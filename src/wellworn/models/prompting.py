"""Writing a prompt from a template, and reading a typed value out of the reply.

Prompts are Jinja templates in `prompts/`, each with a `system` and a `user` block. Every `{{ value
}}` is written as one line with its credentials masked, so stored text cannot start a section of its
own. Lists and mappings are written as JSON. `{{ value | safe }}` keeps the lines of text that is
already safe, such as a recalled context.
"""

import json
import re
from collections.abc import Iterator, Mapping
from dataclasses import is_dataclass
from functools import cache
from typing import Annotated, Any, Literal, TypeVar, get_args, get_origin, get_type_hints

import msgspec
from jinja2 import Environment, PackageLoader, StrictUndefined, Undefined
from markupsafe import Markup

from wellworn.models.protocols import UnusableReply
from wellworn.text import markers, secrets

T = TypeVar("T")

_MAX_REPLY_CHARACTERS = 1_000_000
# Each start can cost a pass over the reply, so their number is bounded.
_MAX_STARTS = 64

_OBJECT_START = re.compile(r'\{\s*["}]')
_THINKING_START = re.compile(r"\s*<(think|thinking|reasoning)>")
_LONE_THINKING_END = re.compile(r"^</think>", re.MULTILINE)
_SURROGATE = re.compile("[\ud800-\udfff]")
# Models often leave a real line break inside a string, which strict JSON forbids.
_DECODER = json.JSONDecoder(strict=False)


def render(name: str, variables: Mapping[str, Any]) -> tuple[str, str]:
    """The system and user text of `prompts/<name>.jinja`."""
    template = _environment().get_template(f"{name}.jinja")
    context = template.new_context(dict(variables))
    system, user = ("".join(template.blocks[block](context)) for block in ("system", "user"))
    return system.strip(), user.strip()


@cache
def _environment() -> Environment:
    return Environment(
        loader=PackageLoader("wellworn.models", "prompts"),
        undefined=StrictUndefined,
        finalize=_as_data,
        trim_blocks=True,
        lstrip_blocks=True,
    )


def _as_data(value: object) -> object:
    if isinstance(value, Undefined):
        return value
    if isinstance(value, Mapping | list | tuple):
        value = msgspec.json.encode(secrets.mask_data(msgspec.to_builtins(value))).decode()
    text = secrets.mask(str(value))
    return text if isinstance(value, Markup) else markers.neutralise(text)


def parse_reply(text: str, shape: type[T]) -> T:
    """The last JSON object in `text` that fits `shape`, whatever prose or fences surround it.

    The last, because a model that repeats the example or corrects itself ends with its answer.
    """
    if len(text) > _MAX_REPLY_CHARACTERS:
        raise UnusableReply(f"The model's reply is over {_MAX_REPLY_CHARACTERS:,} characters.")
    problem = "holds no JSON object"
    for candidate in reversed(list(_json_objects(without_thinking(text)))):
        try:
            return _read(candidate, shape)
        except msgspec.ValidationError as error:
            problem = f"does not fit the schema ({_without_values(error)})"
    raise UnusableReply(f"The model's reply {problem}.")


def _read(reply: dict[str, Any], shape: type[T]) -> T:
    """`reply` as `shape`. It is unusable only if leaving out its bad items leaves nothing."""
    mended = _mended(reply, shape)
    is_emptied = not any(mended.values())
    return msgspec.convert(
        reply if is_emptied and any(reply.values()) else mended, shape, strict=False
    )


def _mended(value: Any, kind: Any) -> Any:
    """`value` without the slips that servers let through, since few enforce all of a schema.

    A list loses its malformed items and those past its limit. A null counts as a field left out,
    or as an empty list, and a choice may have other capitals.
    """
    limit = None
    if get_origin(kind) is Annotated:
        kind, meta = get_args(kind)[:2]
        limit = meta.max_length
    if get_origin(kind) is list and isinstance(value, list | None):
        (item_kind,) = get_args(kind)
        items = (_mended(item, item_kind) for item in value or ())
        return [item for item in items if _conforms(item, item_kind)][:limit]
    if get_origin(kind) is Literal and isinstance(value, str):
        return {str(choice).lower(): choice for choice in get_args(kind)}.get(value.lower(), value)
    if isinstance(kind, type) and is_dataclass(kind) and isinstance(value, dict):
        kinds = get_type_hints(kind, include_extras=True)
        fields = {name: _mended(value[name], kinds[name]) for name in kinds if name in value}
        return {n: v for n, v in fields.items() if v is not None or _conforms(v, kinds[n])}
    return value


def _conforms(value: Any, kind: Any) -> bool:
    try:
        msgspec.convert(value, kind, strict=False)
    except msgspec.ValidationError:
        return False
    return True


def without_thinking(text: str) -> str:
    """`text` without the reasoning block that some models open with."""
    if start := _THINKING_START.match(text):
        return text.partition(f"</{start[1]}>")[2].strip()
    # Some chat templates put the opening tag in the prompt, so only the closing one comes back.
    if end := _LONE_THINKING_END.search(text):
        return text[end.end() :].strip()
    return text.strip()


def _json_objects(text: str) -> Iterator[Any]:
    """The outermost JSON objects of `text`. Nothing is salvaged from inside a broken one."""
    position = 0
    for _ in range(_MAX_STARTS):
        start = _OBJECT_START.search(text, position)
        if start is None:
            return
        try:
            value, position = _DECODER.raw_decode(text, start.start())
            yield _well_formed(value)
        except json.JSONDecodeError as error:
            if error.msg.startswith("Unterminated") or not text[error.pos :].strip():
                raise UnusableReply("The model's reply is cut off inside its JSON.") from None
            position = max(error.pos, start.end())
        except (RecursionError, ValueError):
            raise UnusableReply("The model's reply is too deeply nested or too long.") from None


def _well_formed(value: Any) -> Any:
    """`value` with halves of surrogate pairs replaced, since no database stores them."""
    return json.loads(_SURROGATE.sub("\ufffd", json.dumps(value, ensure_ascii=False)))


def _without_values(error: msgspec.ValidationError) -> str:
    # Errors are kept with failed jobs, out of erasure's reach, so they must not quote the reply.
    return re.sub(r"""\s['"].*['"]""", "", str(error))


def reply_schema(shape: type, title: str) -> dict[str, Any]:
    """The JSON Schema of a dataclass, in the strict subset that model servers can enforce."""
    schema = msgspec.json.schema(shape)
    definitions = schema.pop("$defs", {})
    return {"title": title, **_strict(schema, definitions)}


def _strict(schema: dict[str, Any], definitions: dict[str, Any]) -> dict[str, Any]:
    """Inline references, require every property and allow no others."""
    if "$ref" in schema:
        return _strict(definitions[schema["$ref"].rpartition("/")[2]], definitions)
    strict = {k: v for k, v in schema.items() if k not in ("title", "description", "default")}
    if "properties" in schema:
        properties = {k: _strict(v, definitions) for k, v in schema["properties"].items()}
        strict |= {
            "properties": properties,
            "required": list(properties),
            "additionalProperties": False,
        }
    if "items" in schema:
        strict["items"] = _strict(schema["items"], definitions)
    if "anyOf" in schema:
        strict["anyOf"] = [_strict(option, definitions) for option in schema["anyOf"]]
    if "enum" in schema:
        strict["type"] = "string" if isinstance(schema["enum"][0], str) else "integer"
    return strict
