"""Checks on what a call passes in: limits, filters, times and addresses."""

import ipaddress
import math
import operator
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta, timezone, tzinfo
from typing import Any, TypeAlias, TypeGuard

import msgspec

from wellworn.base.values import Value
from wellworn.errors import InvalidInput

# The stated limits on what a call may pass in, and the checks that apply them.

MAX_TEXT_CHARS = 1_000_000
MAX_LABEL_CHARS = 512
MAX_NAMES = 256
MAX_DATA_BYTES = 256 * 1024
MAX_DATA_DEPTH = 32
MAX_STEPS = 10_000
MAX_EPISODE_CHARS = 8_000_000
MAX_ITEMS = 1_000_000
MAX_LIST_CHARS = 250_000_000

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
        if len(distinct) > MAX_NAMES:
            raise InvalidInput(f"{name} has too many names; the limit is {MAX_NAMES}. Pass fewer.")
    return tuple(distinct)


def checked_list(items: Iterable[Any], name: str, advice: str, limit: int = MAX_ITEMS) -> list[Any]:
    """Lists an iterable, which may be endless, for as long as it stays within the limits."""
    listed: list[Any] = []
    chars = 0
    for item in items:
        listed.append(item)
        chars += _weight(item, MAX_LIST_CHARS - chars)
        if len(listed) > limit:
            raise InvalidInput(f"{name} has over {limit:,} items. {advice}")
        if chars > MAX_LIST_CHARS:
            raise InvalidInput(f"{name} holds over {MAX_LIST_CHARS:,} characters. {advice}")
    return listed


def _weight(item: object, room: int, depth: int = 0) -> int:
    """Roughly how many characters it holds. Counting stops once that is more than `room`."""
    if isinstance(item, str | bytes):
        return len(item) + 1
    if isinstance(item, Value) or hasattr(item, "model_dump"):
        item = getattr(item, "__dict__", None)
    parts = item.values() if isinstance(item, Mapping) else item if isinstance(item, list) else ()
    weight = _VALUE_CHARS
    for part in parts if depth < MAX_DATA_DEPTH else ():
        if (weight := weight + _weight(part, room - weight, depth + 1)) > room:
            break
    return weight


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
        if depth > MAX_DATA_DEPTH:
            raise InvalidInput(f"{name} is nested over {MAX_DATA_DEPTH} deep. Flatten it.")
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


# Filters on metadata: equality, membership and ranges.

Where: TypeAlias = Mapping[str, Any]


def _equal(value: Any, wanted: Any) -> bool:
    return value == wanted and isinstance(value, bool) == isinstance(wanted, bool)


def _holds(value: Any, wanted: Any) -> bool:
    """Equal, or one of the entries of a list such as tags."""
    if _equal(value, wanted):
        return True
    return isinstance(value, list) and any(_equal(entry, wanted) for entry in value)


def _ordered(compare: Callable[[Any, Any], bool]) -> Callable[[Any, Any], bool]:
    def test(value: Any, bound: Any) -> bool:
        comparable = (str,) if isinstance(bound, str) else (int, float)
        return type(value) in comparable and compare(value, bound)

    return test


_RANGES = ("gt", "gte", "lt", "lte")
_OPERATORS: dict[str, Callable[[Any, Any], bool]] = {
    "eq": _holds,
    "ne": lambda value, wanted: not _holds(value, wanted),
    "in": lambda value, options: any(_holds(value, option) for option in options),
    "gt": _ordered(operator.gt),
    "gte": _ordered(operator.ge),
    "lt": _ordered(operator.lt),
    "lte": _ordered(operator.le),
}


@dataclass(frozen=True)
class Condition:
    field: str
    operator: str
    operand: Any

    def matches(self, metadata: Mapping[str, Any]) -> bool:
        return _OPERATORS[self.operator](_look_up(metadata, self.field), self.operand)

    @property
    def marks(self) -> list[str] | None:
        """Metadata that matches has one of these among `marks_in` it. `None` if that is unsure."""
        options = {"eq": [self.operand], "in": self.operand}.get(self.operator)
        if options is None or not all(isinstance(o, str | int | float) for o in options):
            return None
        return [_mark(self.field, option) for option in options]


@dataclass(frozen=True)
class Filter:
    """All of its conditions must hold. A missing field counts as `None`."""

    conditions: tuple[Condition, ...] = ()

    def matches(self, metadata: Mapping[str, Any]) -> bool:
        return all(condition.matches(metadata) for condition in self.conditions)


def parse_where(where: Where | None) -> Filter:
    """Reads `{"team": "ops", "tier": [1, 2], "cost": {"gte": 5, "lt": 9}, "repo.name": "api"}`."""
    conditions = []
    for field, test in checked_data(where, "where").items():
        if not isinstance(test, dict):
            test = {"in" if isinstance(test, list) else "eq": test}
        if not test:
            raise InvalidInput(f"where has no condition for {field!r}. Give a value to match.")
        conditions += [_condition(field, name, operand) for name, operand in test.items()]
    return Filter(tuple(conditions))


def marks_in(metadata: Mapping[str, Any], prefix: str = "") -> Iterator[str]:
    """A mark for each field and each plain value that it holds."""
    for name, value in metadata.items():
        if isinstance(value, dict):
            yield from marks_in(value, f"{prefix}{name}.")
        for entry in value if isinstance(value, list) else [value]:
            if isinstance(entry, str | int | float):
                yield _mark(prefix + name, entry)


def _mark(field: str, value: str | float) -> str:
    is_whole = isinstance(value, float) and value.is_integer()
    return f"{field}={int(value) if is_whole else value}"


def _condition(field: str, name: str, operand: Any) -> Condition:
    name = name.removeprefix("$")
    if name not in _OPERATORS:
        raise InvalidInput(
            f"where has an unknown operator {name!r:.40} for {field!r:.40}. Use one of: "
            f"{', '.join(_OPERATORS)}; name a nested field with dots, as in 'repo.name'."
        )
    if name == "in" and not isinstance(operand, list):
        raise InvalidInput(f"where needs a list after 'in' for {field!r:.40}.")
    if name in _RANGES and type(operand) not in (int, float, str):
        raise InvalidInput(
            f"where needs a number, string or date after {name!r} for {field!r:.40}."
        )
    return Condition(field, name, operand)


def _look_up(metadata: Mapping[str, Any], field: str) -> Any:
    if field in metadata:
        return metadata[field]
    value: Any = metadata
    for part in field.split("."):
        value = value.get(part) if isinstance(value, Mapping) else None
    return value


# Times as callers give them, and as the store keeps them.

When: TypeAlias = datetime | date | str

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MICROSECOND = timedelta(microseconds=1)
# Far enough inside datetime's range that no offset or relative date overflows it.
_YEARS = range(1000, 9000)


def to_datetime(value: When, zone: tzinfo = UTC, *, end_of_day: bool = False) -> datetime:
    """An aware time. A naive one is read in `zone`; a bare date is its first or last moment.

    One in UTC is shown in `zone`: it is a machine's stamp, and says nothing of anybody's day.
    """
    parsed = _parse(value) if isinstance(value, str) else value
    if not isinstance(parsed, date):
        raise InvalidInput(
            f"A time must be a datetime, a date or an ISO string, not {value!r:.40}."
        )
    if parsed.year not in _YEARS:
        raise InvalidInput(f"The year {parsed.year} is out of range. Use 1000 to 8999.")
    if not isinstance(parsed, datetime):
        parsed = datetime.combine(parsed, time.max if end_of_day else time.min)
    aware = parsed if parsed.utcoffset() is not None else parsed.replace(tzinfo=zone)
    if not aware.utcoffset():
        aware = aware.astimezone(zone)
    return from_micros(to_micros(aware), offset_minutes(aware))


def _parse(text: str) -> date:
    text = text.strip()
    try:
        return date.fromisoformat(text) if len(text) <= 10 else datetime.fromisoformat(text)
    except ValueError:
        raise InvalidInput(
            f"{text!r:.60} is not an ISO 8601 time. Write it as 2026-03-09 or 2026-03-09T14:30Z."
        ) from None


def to_micros(moment: datetime) -> int:
    return (moment - _EPOCH) // _MICROSECOND


def from_micros(micros: int, offset: int = 0) -> datetime:
    """The inverse of `to_micros`, shown at `offset` minutes from UTC."""
    moment = _EPOCH + timedelta(microseconds=micros)
    return moment.astimezone(timezone(timedelta(minutes=offset))) if offset else moment


def offset_minutes(moment: datetime) -> int:
    return (moment.utcoffset() or timedelta()) // timedelta(minutes=1)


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
