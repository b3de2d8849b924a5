"""The stated limits on what a call may pass in, and the checks that apply them."""

import ipaddress
import math
import re
from collections.abc import Iterable, Mapping
from datetime import date
from typing import Any, TypeGuard

import msgspec

from wellworn.base.values import Value
from wellworn.errors import InvalidInput

MAX_TEXT_CHARS = 1_000_000
MAX_LABEL_CHARS = 512
_MAX_NAMES = 256
MAX_DATA_BYTES = 256 * 1024
_MAX_DATA_DEPTH = 32
MAX_STEPS = 10_000
MAX_EPISODE_CHARS = 8_000_000
_MAX_ITEMS = 1_000_000
_MAX_LIST_CHARS = 250_000_000

MASK = "[redacted]"
"""Stands for a credential. Limits count it as one character, so masking takes nothing over one."""

# What a number, a None or an empty container counts for.
_VALUE_CHARS = 16

# Neither database can hold a lone surrogate, and PostgreSQL cannot hold NUL.
_UNSTORABLE = re.compile("[\x00\ud800-\udfff]")


def length(text: str) -> int:
    """How many characters count towards a limit."""
    return len(text) - (len(MASK) - 1) * text.count(MASK)


def checked_text(value: object, name: str, limit: int = MAX_TEXT_CHARS) -> str:
    """Free text, with what cannot be stored replaced by U+FFFD."""
    if not isinstance(value, str):
        raise InvalidInput(f"{name} must be a string, not {type(value).__name__}.")
    if len(value) > limit and length(value) > limit:
        raise InvalidInput(
            f"{name} has {len(value):,} characters; the limit is {limit:,}. Shorten or split it."
        )
    return _UNSTORABLE.sub("\ufffd", value)


def checked_name(value: object, name: str) -> str:
    """An identifier such as a scope, key or session. It is kept exactly, or refused."""
    text = checked_text(value, name, MAX_LABEL_CHARS)
    if not text.strip():
        raise InvalidInput(f"{name} cannot be empty. Give it a name.")
    if text != value:
        raise InvalidInput(f"{name} holds a NUL or a lone surrogate. Use valid Unicode text.")
    return text


def optional_name(value: object, name: str) -> str | None:
    return None if value is None else checked_name(value, name)


def checked_names(values: object, name: str) -> tuple[str, ...]:
    """Distinct identifiers, in order. A lone string is one of them."""
    listed = [values] if isinstance(values, str) else values or ()
    if not isinstance(listed, Iterable):
        raise InvalidInput(f"{name} must be a list of names, not {type(values).__name__}.")
    given = checked_list(listed, name, "Pass fewer.")
    distinct: dict[str, None] = {}
    for value in given:
        distinct[checked_name(value, f"A name in {name}")] = None
        if len(distinct) > _MAX_NAMES:
            raise InvalidInput(f"{name} has too many names; the limit is {_MAX_NAMES}. Pass fewer.")
    return tuple(distinct)


def checked_list(
    items: Iterable[Any], name: str, advice: str, limit: int = _MAX_ITEMS
) -> list[Any]:
    """Lists an iterable, which may be endless, for as long as it stays within the limits."""
    if not isinstance(items, Iterable):
        raise InvalidInput(f"{name} must be a list, not {type(items).__name__}.")
    listed: list[Any] = []
    chars = 0
    for item in items:
        listed.append(item)
        chars += _rough_size(item, _MAX_LIST_CHARS - chars)
        if len(listed) > limit:
            raise InvalidInput(f"{name} has over {limit:,} items. {advice}")
        if chars > _MAX_LIST_CHARS:
            raise InvalidInput(f"{name} holds over {_MAX_LIST_CHARS:,} characters. {advice}")
    return listed


def _rough_size(item: object, room: int, depth: int = 0) -> int:
    """Roughly how many characters it holds. Counting stops once that is more than `room`."""
    if isinstance(item, str | bytes):
        return len(item) + 1
    if isinstance(item, Value) or hasattr(item, "model_dump"):
        item = getattr(item, "__dict__", None)
    size = _VALUE_CHARS
    if depth >= _MAX_DATA_DEPTH or not isinstance(item, Mapping | list):
        return size
    for part in item.values() if isinstance(item, Mapping) else item:
        size += _rough_size(part, room - size, depth + 1)
        if size > room:
            break
    return size


def checked_count(value: object, name: str) -> int:
    if isinstance(value, bool) or not isinstance(value, int) or value < 0:
        raise InvalidInput(f"{name} must be a whole number, 0 or more, not {value!r:.40}.")
    return value


def checked_fraction(value: object, name: str) -> float:
    if not isinstance(value, int | float) or not 0 <= value <= 1:
        raise InvalidInput(f"{name} must be a number from 0 to 1, not {value!r:.40}.")
    return float(value)


def checked_data(value: object, name: str, limit: int = MAX_DATA_BYTES) -> dict[str, Any]:
    """A mapping as plain JSON values. Dates become ISO strings and tuples become lists."""
    if value is None:
        return {}
    if not isinstance(value, Mapping):
        raise InvalidInput(f"{name} must be a mapping, not {type(value).__name__}.")
    too_large = InvalidInput(f"{name} is over {limit:,} bytes as JSON. Store less in it.")
    remaining = limit

    def plain(item: object, depth: int) -> Any:
        nonlocal remaining
        remaining -= 1 + (length(item) if isinstance(item, str) else 0)
        if remaining < 0:
            raise too_large
        if depth > _MAX_DATA_DEPTH:
            raise InvalidInput(f"{name} is nested over {_MAX_DATA_DEPTH} deep. Flatten it.")
        if isinstance(item, Mapping):
            keys = (checked_text(key, f"A key of {name}") for key in item)
            return dict(zip(keys, (plain(part, depth + 1) for part in item.values()), strict=True))
        if isinstance(item, list | tuple):
            return [plain(part, depth + 1) for part in item]
        return _scalar(item, name)

    data: dict[str, Any] = plain(value, 0)
    encoded = msgspec.json.encode(data)
    # A masked number has also gained quotes.
    masks, quoted = encoded.count(MASK.encode()), encoded.count(f'"{MASK}"'.encode())
    if len(encoded) - (len(MASK) - 1) * masks - 2 * quoted > limit:
        raise too_large
    return data


def _scalar(item: object, name: str) -> object:
    if hasattr(item, "dtype") and hasattr(item, "tolist") and getattr(item, "ndim", 1) == 0:
        item = item.tolist()  # A NumPy scalar.
    if isinstance(item, str):
        return checked_text(item, name, len(item))
    if isinstance(item, date):
        return item.isoformat()
    if isinstance(item, float) and not math.isfinite(item):
        raise InvalidInput(f"{name} holds {item}, which JSON cannot. Use None instead.")
    if isinstance(item, int) and item.bit_length() > 64:
        raise InvalidInput(f"{name} holds an integer of over 64 bits. Pass it as a string.")
    if item is None or isinstance(item, bool | int | float):
        return item
    raise InvalidInput(f"{name} holds a {type(item).__name__}. Use JSON values and dates only.")


# Where a store is: on this machine, or behind a server.


def is_server(db: object) -> TypeGuard[str]:
    return isinstance(db, str) and db.lower().startswith(("http://", "https://"))


def refuse_server(db: object, call: str) -> None:
    """For a call that needs the store itself."""
    if is_server(db):
        raise InvalidInput(
            f"{call} cannot work through a server. "
            "Run it where the store is, with the store's path or postgresql:// URL."
        )


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
