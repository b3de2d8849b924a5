"""Times as callers give them, and as the store keeps them: microseconds and a UTC offset."""

from datetime import UTC, date, datetime, time, timedelta, timezone, tzinfo
from time import time_ns
from typing import TypeAlias

from wellworn.errors import InvalidInput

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


def queue_time(delay: timedelta = timedelta()) -> int:
    """Microseconds by the system's clock, which workers share. A simulated clock they do not."""
    return time_ns() // 1000 + delay // timedelta(microseconds=1)
