"""Reads times as programs and spreadsheets write them. It never guesses the order of a date."""

import re
import unicodedata
from collections.abc import Callable, Iterable
from datetime import UTC, datetime, timedelta
from functools import cached_property

from wellworn.errors import InvalidInput

_NUMERIC_DATE = re.compile(r"(\d\d?)([/.-])(\d\d?)\2(?:\d{4}|\d\d)(?!\d)")
_NUMBER = re.compile(r"\d+(?:[.,]\d+)?(?:[eE]\+?\d\d?)?")
_SPREADSHEET_EPOCH = datetime(1899, 12, 30)  # noqa: DTZ001 (a spreadsheet's times have no zone)
_SPREADSHEET_DAYS = range(20_000, 80_000)
_UNIX_SECONDS = (1e8, 1e11)
_ZONES = {"EST": -5, "EDT": -4, "CDT": -5, "MST": -7, "MDT": -6, "PST": -8, "PDT": -7}
_ZONES |= {"CET": 1, "CEST": 2, "EET": 2, "EEST": 3, "JST": 9, "UTC": 0, "GMT": 0, "Z": 0}


class AmbiguousDates(Exception):
    """Nothing in a file tells whether its dates put the day or the month first."""


class Timestamps:
    """Reads one file's times. `every_time` lists them all, in case one date needs the others."""

    def __init__(self, every_time: Callable[[], Iterable[object]] = tuple) -> None:
        self._every_time = every_time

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
        if _NUMBER.fullmatch(text) and not re.fullmatch(r"(?:19|20)\d{6}", text):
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
            raise AmbiguousDates(
                f"{origin} has the date {date[0]}, and nothing in the file shows whether the day "
                "or the month comes first. Write its dates as 2026-03-09."
            )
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
    # It also fills what is missing from a default, so two defaults show whether the date is whole.
    first, second = (
        parser.parse(text, dayfirst=day_first, default=default, tzinfos=_zone_offset)
        for default in (_SPREADSHEET_EPOCH, _SPREADSHEET_EPOCH + timedelta(days=2))
    )
    if first != second:
        raise ValueError(text)
    return first


def _zone_offset(name: str | None, seconds: int | None) -> int | None:
    if seconds is not None or name is None:
        return seconds
    if name not in _ZONES:
        raise ValueError(name)
    return _ZONES[name] * 3600
