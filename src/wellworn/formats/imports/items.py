"""What readers take in and give out."""

import hashlib
import json
import math
import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, date, datetime, timedelta
from functools import cached_property, lru_cache, partial
from typing import Any, TypeAlias

from wellworn.errors import InvalidInput
from wellworn.records import Message, Outcome


@dataclass(frozen=True)
class Row:
    """A JSON object, or a table's row by column name."""

    origin: str
    fields: Mapping[str, Any]
    from_table: bool = False
    """Its values are all text, whatever they stand for."""
    page: Mapping[str, Any] = field(default_factory=dict)
    """The other members of the object that listed it, such as `count` and `next`."""


@dataclass(frozen=True)
class Skipped:
    origin: str
    reason: str


class NotUnderstood(Skipped):
    """Part of a transcript was lost, probably because its format has changed."""


NOTICE = "it is the app's own notice, such as that someone joined"
NO_TEXT = "it has no text"
ACCOUNT = "it is an export's record of the account, and no conversation"
LISTING = "it lists a Slack export's people or channels"
EXPECTED = (NOTICE, ACCOUNT, LISTING)
"""Every export has files that are skipped for these reasons, so they call for no warning."""
REPLACED = "it was replaced by an edit or a retry"
NO_MESSAGES = "it is a conversation without messages"


@dataclass(frozen=True)
class Withdrawn:
    """The key under which an earlier import may have stored what no longer holds. It is no row."""

    origin: str
    key: str
    whole_file: "Found | None" = None
    """What had that key, if it was the file as a document. If it was erased, the file stays out."""


@dataclass(frozen=True)
class Sender:
    """The person who wrote a message in a chat between people."""

    names: tuple[str, ...]
    """The one that is shown, then any handle, address or id."""
    is_owner: bool | None = None
    """Whether the export is theirs. Most exports do not say."""


@dataclass(frozen=True)
class Caution:
    """A warning about a file, such as that it is only a part. It is no row, and is not counted."""

    origin: str
    reason: str


@dataclass(frozen=True)
class Run:
    """A task that an agent worked on, in the terms of `record`."""

    task: str
    outcome: Outcome = None
    steps: list[Any] = field(default_factory=list)
    agent: str | None = None
    capability: str | None = None
    features: Mapping[str, Any] | None = None
    partners: list[str] = field(default_factory=list)
    lesson: str | None = None
    importance: float | None = None
    at: str | None = None
    session: str | None = None
    key: str | None = None
    domain: str | None = None
    metadata: Mapping[str, Any] | None = None


@dataclass(frozen=True)
class Statement:
    """A fact that another memory held, in the terms of `add_fact`."""

    text: str
    entity: str
    key: str
    attribute: str | None = None
    value: str | None = None
    at: str | None = None
    session: str | None = None
    domain: str | None = None
    metadata: Mapping[str, Any] | None = None


@dataclass(frozen=True)
class Ending:
    """How a turn of a transcript ended."""

    reply: str
    """What the user said next, if anything."""
    asked: bool
    """The agent's last words were a question."""


@dataclass(frozen=True)
class Found:
    origin: str
    content: Message | Run | Statement
    fields: Mapping[str, Any] = field(default_factory=dict)
    """What the file says about it, which is where its owner is looked up."""
    made_up: Mapping[str, str] = field(default_factory=dict)
    """Labels of the reader's own making. They yield to the caller's."""
    expires: date | None = None
    part_of: str | None = None
    """The key of its note or document. It is retired when that no longer has it."""
    ending: Ending | None = None
    """Given with a transcript's run, whose outcome is yet to be judged."""
    twins: tuple["Found", ...] = ()
    """Other forms of the same content. It is not stored if one of them is, or was erased."""
    formerly: tuple["Found", ...] = ()
    """How the first release read it. It replaces such records, and stays out if one was erased."""
    sender: Sender | None = None


Item: TypeAlias = Found | Skipped | Caution | Withdrawn


def quoted(text: str) -> str:
    """As a Markdown quotation, from which no fact or rule is drawn."""
    return "\n".join(f"> {line}" for line in text.splitlines())


_VALUE = re.compile(r"""(?<!\w)(?:'.*?'|".*?")(?!\w)|(?<![\w.-])\d[\d,.:/-]*|\S+:\d+""")


def by_reason(skips: Iterable[tuple[str, str]]) -> dict[str, list[str]]:
    """Groups pairs of origin and reason. Reasons that differ only in a value go by the first."""
    firsts: dict[str, str] = {}
    origins: dict[str, list[str]] = {}
    for origin, reason in skips:
        first = firsts.setdefault(_VALUE.sub("", reason), reason.rstrip("."))
        origins.setdefault(first, []).append(origin)
    return origins


def some_of(origins: Sequence[str], shown: int = 3) -> str:
    more = f" and {len(origins) - shown:,} more" if len(origins) > shown else ""
    return ", ".join(origins[:shown]) + more


def each_row(
    rows: Iterable[Row | Skipped], read: Callable[[Row], Iterable[Item]]
) -> Iterator[Item]:
    """Reads rows one by one, so that a malformed row costs only itself."""
    for row in rows:
        if isinstance(row, Skipped):
            yield row
            continue
        try:
            yield from read(row)
        except InvalidInput as error:
            yield Skipped(row.origin, str(error))


# Reads a row's fields by meaning, however its author spelled their names and values.

_WORD_BREAK = re.compile(r"(?<=[a-z])(?=[A-Z])|[\s-]+")
_NUMBER = re.compile(r"-?(?:0|[1-9]\d{0,14})(?:[.,]\d+)?(?:[eE][+-]?\d{1,3})?")
# "1,234" could be either of two numbers, so one separator before three digits settles nothing.
_THOUSANDS_OR_DECIMAL = re.compile(r"-?[1-9]\d{0,2},\d{3}")
_GROUPED_NUMBER = re.compile(r"-?[1-9]\d{0,2}([,. '])\d{3}(?:\1\d{3}){0,3}(?:(?!\1)[.,]\d+)?")
_MISSING = {"", "n/a", "#n/a", "nan", "null", "-", "#div/0!", "#value!", "#ref!", "#num!"}


@lru_cache(maxsize=1024)
def field_name(written: str) -> str:
    """`Created At`, `createdAt` and `created-at` are all `created_at`."""
    return _WORD_BREAK.sub("_", unicodedata.normalize("NFKC", written).strip()).lower()


def keyword(value: object) -> str:
    """A value from a small vocabulary, such as a role, however it was typed."""
    return unicodedata.normalize("NFKC", str(value)).strip().rstrip(".!").casefold()


def label(value: object) -> str | None:
    """A name or an id as text, composed so that equal names compare equal."""
    if isinstance(value, Mapping):
        value = next(filter(None, map(value.get, ("name", "username", "role", "uuid", "id"))), None)
    if value is None or isinstance(value, list | Mapping):
        return None
    return unicodedata.normalize("NFC", str(value)).strip() or None


def mapping(value: object) -> Mapping[str, Any]:
    return value if isinstance(value, Mapping) else {}


def fingerprint(text: str) -> str:
    return hashlib.blake2b(text.strip().encode(errors="replace"), digest_size=6).hexdigest()


def listed(value: object) -> list[Any]:
    return value if isinstance(value, list) else [] if value is None else [value]


def decoded(text: str) -> object:
    with suppress(ValueError, RecursionError):
        return json.loads(text)
    return None


def cell_value(cell: str) -> Any:
    """What a table's cell stands for: nothing, a truth value, a number, or its text."""
    plain = unicodedata.normalize("NFKC", cell).strip()
    if plain.lower() in _MISSING:
        return None
    if plain.lower() in ("true", "false"):
        return plain.lower() == "true"
    if _THOUSANDS_OR_DECIMAL.fullmatch(plain):
        return cell
    if not _NUMBER.fullmatch(plain) and (grouped := _GROUPED_NUMBER.fullmatch(plain)):
        plain = plain.replace(grouped[1], "")
    if not _NUMBER.fullmatch(plain):
        return cell
    number = float(plain.replace(",", "."))
    if not math.isfinite(number):
        return cell
    return int(number) if number.is_integer() and abs(number) < 1e15 else number


class Fields:
    """A row's fields. Each is taken once, so what is left at the end is the row's extras."""

    def __init__(self, row: Row) -> None:
        self._from_table = row.from_table
        self._left = {field_name(name): (name, value) for name, value in row.fields.items()}

    def take(self, *names: str) -> Any:
        """The value of the first of `names` that has one."""
        for name in names:
            _, value = self._left.pop(name, (name, None))
            if value is not None and value != "":
                return value
        return None

    def label(self, *names: str) -> str | None:
        return label(self.take(*names))

    def structure(self, *names: str) -> Any:
        """A list or an object, which a table holds as JSON in one cell."""
        value = self.take(*names)
        if not (isinstance(value, str) and re.match(r'\{\s*["}]|\[\s*["{\]]', value)):
            return value
        try:
            return json.loads(value, parse_constant=lambda _: None)
        except (ValueError, RecursionError):
            raise InvalidInput(f"its {names[0]} field is not valid JSON") from None

    def extras(self) -> dict[str, Any]:
        """The fields that were not taken, under their own names."""
        left = dict(self._left.values())
        if self._from_table:
            left = {name: cell_value(cell) for name, cell in left.items()}
        return {name: value for name, value in left.items() if value is not None}


# Whose data a row is, in a file that may hold several people's.

OWNER_FIELDS = ("user_id", "customer_id", "account_id", "account_uuid", "account", "tenant_id")


def owners(fields: Mapping[str, Any]) -> dict[str, str]:
    """The value of each field that usually names an owner."""
    named = _by_name(fields)
    return {name: owner for name in OWNER_FIELDS if (owner := _label(named.get(name)))}


def value_of(fields: Mapping[str, Any], name: str) -> str | None:
    """`name` may reach into an object with dots, as in `account.uuid`."""
    named = _by_name(fields)
    if field_name(name) in named:
        return _label(named[field_name(name)])
    first, dot, rest = name.partition(".")
    return value_of(mapping(named.get(field_name(first))), rest) if dot else None


def _by_name(fields: Mapping[str, Any]) -> dict[str, Any]:
    own = {field_name(name): value for name, value in fields.items()}
    return {field_name(name): value for name, value in mapping(own.get("metadata")).items()} | own


def _label(value: object) -> str | None:
    """An account's id, since two people can have one name."""
    return label(mapping(value).get("uuid") or mapping(value).get("id") or value)


# Reads times as programs and spreadsheets write them. It never guesses the order of a date.

_NUMERIC_DATE = re.compile(r"(\d\d?)([/.-])(\d\d?)\2(?:\d{4}|\d\d)(?!\d)")
_EPOCH_NUMBER = re.compile(r"\d+(?:[.,]\d+)?(?:[eE]\+?\d\d?)?")
_SPREADSHEET_EPOCH = datetime(1899, 12, 30)  # noqa: DTZ001 (a spreadsheet's times have no zone)
_SPREADSHEET_DAYS = range(20_000, 80_000)
_UNIX_SECONDS = (1e8, 1e11)
_ZONES = {"EST": -5, "EDT": -4, "CDT": -5, "MST": -7, "MDT": -6, "PST": -8, "PDT": -7}
_ZONES |= {"CET": 1, "CEST": 2, "EET": 2, "EEST": 3, "JST": 9, "UTC": 0, "GMT": 0, "Z": 0}


class AmbiguousDates(Exception):
    """Nothing in a file tells whether its dates put the day or the month first."""

    def __init__(self, origin: str, date: str) -> None:
        super().__init__(
            f"{origin} has the date {date}, and nothing in the file shows whether the day or the "
            "month comes first. Pass date_order='dmy' or 'mdy' (--date-order dmy)."
        )


class Timestamps:
    """Reads one file's times. `every_time` lists them all, in case one date needs the others."""

    def __init__(
        self, every_time: Callable[[], Iterable[object]] = tuple, date_order: str | None = None
    ) -> None:
        self._every_time, self._date_order = every_time, date_order

    def read(self, value: object, origin: str) -> str | None:
        """An ISO time. It has no zone if the file gave none."""
        text = "" if value is None else unicodedata.normalize("NFKC", str(value)).strip()
        if not text:
            return None
        try:
            return self._parse(text[:100], origin).isoformat()
        except (ValueError, OverflowError):
            raise InvalidInput(
                f"its time, {text!r:.60}, cannot be read; write it as 2026-03-09T14:30"
            ) from None

    def _parse(self, text: str, origin: str) -> datetime:
        if _EPOCH_NUMBER.fullmatch(text) and not re.fullmatch(r"(?:19|20)\d{6}", text):
            return _from_number(float(text.replace(",", ".")))
        try:
            return datetime.fromisoformat(text)
        except ValueError:
            return _from_words(text, self._is_day_first(text, origin))

    def _is_day_first(self, text: str, origin: str) -> bool:
        date = _NUMERIC_DATE.match(text)
        if not date or int(date[1]) == int(date[3]):
            return False
        day_first = _own_order(date)
        if day_first is None and (day_first := self._order_of_file) is None:
            if self._date_order is None:
                raise AmbiguousDates(origin, date[0])
            return self._date_order == "dmy"
        return day_first

    @cached_property
    def _order_of_file(self) -> bool | None:
        dates = (_NUMERIC_DATE.match(str(value).strip()) for value in self._every_time())
        orders = {_own_order(date) for date in dates if date} - {None}
        return orders.pop() if len(orders) == 1 else None


def _own_order(date: re.Match[str]) -> bool | None:
    """Whether the day comes first, if this date alone shows it."""
    if int(date[3]) > 12:
        return False
    return True if int(date[1]) > 12 or date[2] == "." else None


def _from_number(number: float) -> datetime:
    if int(number) in _SPREADSHEET_DAYS:
        return _SPREADSHEET_EPOCH + timedelta(seconds=round(number * 86_400))
    for per_second in (1, 1e3, 1e6, 1e9):
        if _UNIX_SECONDS[0] <= number / per_second < _UNIX_SECONDS[1]:
            return datetime.fromtimestamp(number / per_second, UTC)
    raise ValueError(number)


def _from_words(text: str, day_first: bool) -> datetime:
    from dateutil import parser

    # The parser reads "GMT+2" with the opposite sign, as POSIX does.
    text = re.sub(r"(?:GMT|UTC)(?=[+-])|\(\w+\)", "", text)
    parse = partial(parser.parse, text, dayfirst=day_first, tzinfos=_zone_offset)
    # It also fills what is missing from a default, so two defaults show whether the date is whole.
    time = parse(default=_SPREADSHEET_EPOCH)
    if not _NUMERIC_DATE.match(text) and time != parse(default=_SPREADSHEET_EPOCH + timedelta(2)):
        raise ValueError(text)
    return time


def _zone_offset(name: str | None, seconds: int | None) -> int | None:
    if seconds is not None or name is None:
        return seconds
    if name not in _ZONES:
        raise ValueError(name)
    return _ZONES[name] * 3600
