"""Requests, results and errors as JSON, for a backend in another process.

Arguments are carried as they were given, and checked where they arrive by the code that checks a
local call. That is why a remote call gives the same errors.
"""

import inspect
import json
from collections.abc import Iterable, Mapping
from dataclasses import replace
from datetime import date, timedelta
from typing import Any, get_args, get_origin

import msgspec

from wellworn import errors
from wellworn.api import agents, internal, reads, writes  # noqa: F401 (they register the verbs)
from wellworn.api.request import R, Request, arguments_of, result_of
from wellworn.base.limits import checked_list
from wellworn.base.values import Value
from wellworn.errors import InvalidInput, WellwornError
from wellworn.records import Message, Step

MAX_BODY_BYTES = 8 * 2**20
"""The most that one request to a server may hold."""


def encode_request(request: Request[Any]) -> bytes:
    arguments = {}
    for name, argument in arguments_of(type(request)).items():
        if (value := getattr(request, name)) is not argument.parameter.default:
            try:
                arguments[name] = _plain(_listed(value, name), name)
            except RecursionError:
                raise InvalidInput(f"{name} is nested too deep. Flatten it.") from None
    # Unlike msgspec, json carries NaN and lone surrogates, for the other side to refuse or mend.
    return json.dumps(arguments, separators=(",", ":")).encode()


def decode_request(verb: str, body: bytes) -> Request[Any]:
    kind = Request.by_verb.get(verb)
    if kind is None or kind.needs is None:
        raise InvalidInput(f"This server has no call {verb!r:.60}. It may be of an older release.")
    try:
        arguments = json.loads(body)
        inspect.signature(kind).bind(**arguments)
    except (ValueError, TypeError, RecursionError) as error:
        raise InvalidInput(f"This server cannot read the arguments of {verb}: {error}.") from None
    return kind.from_json(arguments)


def encode_result(result: object) -> bytes:
    return msgspec.json.encode(to_json(result))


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
        return [_typed(get_args(kind)[0], each) for each in data]
    is_value = get_origin(kind) is None and issubclass(kind, Value)
    return kind.from_dict(data) if is_value else data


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
        if not all(isinstance(key, str) for key in value):
            raise InvalidInput(f"A key of {name} must be a string.")
        return {key: _plain(each, name) for key, each in value.items()}
    if isinstance(value, date):
        return value.isoformat()
    if isinstance(value, timedelta) and name == "settings":
        return value.total_seconds()
    if isinstance(value, Step) and value.observation is not None:
        value = replace(value, observation=str(value.observation))
    if isinstance(value, Step | Message):  # Their fields are the caller's, and not yet checked.
        return _plain(vars(value), name)
    if isinstance(value, Value):
        return value.to_dict()
    if hasattr(value, "model_dump"):  # A reply object from a model's SDK.
        return _plain(value.model_dump(), name)
    if getattr(value, "ndim", None) == 0:  # A NumPy scalar.
        return _plain(value.tolist(), name)
    raise InvalidInput(f"{name} holds a {type(value).__name__}. Use JSON values and dates only.")
