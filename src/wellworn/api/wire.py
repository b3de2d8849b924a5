"""Requests, results and errors as JSON, for a backend in another process.

Arguments are carried as they were given, and checked where they arrive by the code that checks a
local call. That is why a remote call gives the same errors.
"""

import inspect
import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from datetime import date, datetime, timedelta
from functools import lru_cache
from typing import Any, TypeVar, get_args, get_origin

import msgspec

from wellworn import errors
from wellworn.api import agents, internal, reads, writes  # noqa: F401 (they register the verbs)
from wellworn.api.request import R, Request, arguments_of, cached, result_of
from wellworn.api.results import Context, Item
from wellworn.base.checks import checked_list
from wellworn.base.values import Value
from wellworn.errors import InvalidInput, WellwornError
from wellworn.records import Message, Record, Step

MAX_BODY_BYTES = 8 * 2**20
"""The most that one request to a server may hold."""
MAX_CALL_BYTES = 32 * 2**20
"""The same for the Python client. The largest episode fits, in any script."""
MAX_UPLOAD_BYTES = 2**30
"""The most that `ingest` may send, once it is compressed."""

MEDIA_TYPE = "application/vnd.wellworn+json"
"""Of a result. Without it, any service's `{}` would read as a receipt."""

CALLS = "/v1/call/"
"""With a verb, the path that runs it."""
UPLOAD, ADMISSION = f"{CALLS}ingest", f"{CALLS}admission"

Q = TypeVar("Q", bound=Request[Any])

_TAG = "\0"  # The one key of an object that stands for something else.
_REPR_CHARS = 10_000

_signature = cached(inspect.signature)


def encode_request(request: Request[Any]) -> bytes:
    arguments = {}
    for name, argument in arguments_of(type(request)).items():
        if (value := getattr(request, name)) is not argument.parameter.default:
            try:
                arguments[name] = _plain(_listed(value, name), name)
            except RecursionError:
                raise InvalidInput(f"{name} is nested too deep. Flatten it.") from None
    # Unlike msgspec, json carries NaN and lone surrogates, for the other side to refuse or mend.
    text = json.dumps(arguments, separators=(",", ":"), ensure_ascii=False)
    return text.encode(errors="surrogatepass")


def decode_request(kind: type[Q], body: bytes) -> Q:
    try:
        arguments = json.loads(body, object_hook=_revived)
        _signature(kind).bind(**arguments)
    except (ValueError, TypeError, OverflowError, RecursionError) as error:
        fault = f"This server cannot read the arguments of {kind.verb}: {error!s:.200}."
        raise InvalidInput(fault) from None
    for name, value in arguments.items():
        is_flag = arguments_of(kind)[name].parameter.annotation is bool
        if is_flag and not isinstance(value, int | None):  # "false" would count as true.
            raise InvalidInput(f"{name} must be true or false, not {value!r:.40}.")
    return kind.from_json(arguments)


def encode_result(result: object) -> bytes:
    """In one pass. Unlike `to_json`, it leaves an item's record nested."""
    return msgspec.json.encode(result)


def to_json(result: Any) -> Any:
    """A result as plain JSON values."""
    if isinstance(result, list):
        return [to_json(each) for each in result]
    return result.to_dict() if isinstance(result, Value) else result


def decode_result(request: Request[R], body: bytes) -> R:
    result: R = _typed(result_of(type(request)), msgspec.json.decode(body))
    return result


def error_named(name: object) -> type[WellwornError] | None:
    """The library's error of this name, if it has one."""
    kind = vars(errors).get(name) if isinstance(name, str) else None
    return kind if isinstance(kind, type) and issubclass(kind, WellwornError) else None


def _typed(kind: Any, data: Any) -> Any:
    if get_origin(kind) is list:
        return [_typed(get_args(kind)[0], each) for each in msgspec.convert(data, list)]
    is_value = get_origin(kind) is None and issubclass(kind, Value)
    return kind.from_dict(data) if is_value else msgspec.convert(data, kind)


def _listed(value: Any, name: str) -> Any:
    """An argument may be any iterable, even an endless one."""
    is_single = isinstance(value, str | bytes | Mapping) or hasattr(value, "model_dump")
    if is_single or not isinstance(value, Iterable) or getattr(value, "ndim", 1) == 0:
        return value
    return checked_list(value, name, "Pass fewer.")


def _plain(value: Any, name: str) -> Any:
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, list | tuple):
        return [_plain(each, name) for each in value]
    if isinstance(value, Mapping):
        if all(isinstance(key, str) and key != _TAG for key in value):
            return {key: _plain(each, name) for key, each in value.items()}
        return {_TAG: ["dict", _plain(list(value.items()), name)]}
    if isinstance(value, date):
        return {_TAG: ["time" if isinstance(value, datetime) else "date", value.isoformat()]}
    if isinstance(value, timedelta):
        return {_TAG: ["duration", value.total_seconds()]}
    if isinstance(value, Step) and value.observation is not None:
        value = replace(value, observation=str(value.observation))
    if isinstance(value, Step | Message):  # Their fields are the caller's, and not yet checked.
        return _plain(vars(value), name)
    if isinstance(value, Context) and name in ("context", "target"):
        # An outcome needs only the ids of what was served, and the texts can be large.
        return Context(id=value.id, scope=value.scope, withheld=value.served).to_dict()
    if isinstance(value, Record | Item) and name == "target":
        return value.id
    if isinstance(value, agents.Goal):
        return value.to_dict()
    if hasattr(value, "model_dump"):  # A reply object from a model's SDK.
        return _plain(value.model_dump(), name)
    if getattr(value, "ndim", None) == 0:  # A NumPy scalar.
        return _plain(value.tolist(), name)
    return {_TAG: ["object", [type(value).__name__, str(value), repr(value)[:_REPR_CHARS]]]}


def _revived(given: dict[str, Any]) -> Any:
    """Undoes what `_plain` does to the values that JSON has no form for."""
    match given.get(_TAG):
        case ["dict", list(pairs)]:
            return {tuple(key) if isinstance(key, list) else key: value for key, value in pairs}
        case ["time", str(text)]:
            return datetime.fromisoformat(text)
        case ["date", str(text)]:
            return date.fromisoformat(text)
        case ["duration", float(seconds)]:
            return timedelta(seconds=seconds)
        case ["object", [str(kind), str(text), str(shown)]]:
            return _stand_in(kind[:80])(text, shown)
    return given


@dataclass(frozen=True, repr=False)
class _Foreign:
    """Stands for a caller's object, which the library will only print, or refuse by its type."""

    _text: str
    _shown: str

    def __str__(self) -> str:
        return self._text

    def __repr__(self) -> str:
        return self._shown


@lru_cache(maxsize=256)
def _stand_in(name: str) -> type[_Foreign]:
    return type(name, (_Foreign,), {})
