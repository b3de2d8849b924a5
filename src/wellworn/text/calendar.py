"""The calendar's words, and the spans of days that they name."""

from datetime import date, timedelta

Span = tuple[date, date]  # first and last day, both included


def _numbered(listing: str, start: int) -> dict[str, int]:
    """Number a list of words. Spellings of one word are joined by slashes."""
    entries = enumerate(listing.split(), start)
    return {word: number for number, spellings in entries for word in spellings.split("/")}


MONTHS = _numbered(
    """january/jan february/feb march/mar april/apr may june/jun july/jul august/aug
    september/sept/sep october/oct november/nov december/dec""",
    start=1,
)
WEEKDAYS = _numbered(
    """monday/mon tuesday/tues/tue wednesday/wed thursday/thurs/thur/thu friday/fri
    saturday/sat sunday/sun""",
    start=0,
)
# The month in which each season starts, in the northern hemisphere.
SEASONS = {"spring": 3, "summer": 6, "autumn": 9, "fall": 9, "winter": 12}
NUMBER_WORDS = _numbered(
    """zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen
    fifteen sixteen seventeen eighteen nineteen twenty""",
    start=0,
)
_TENS = _numbered("thirty forty fifty sixty seventy eighty ninety", start=3)
NUMBER_WORDS |= {word: 10 * tens for word, tens in _TENS.items()}

_DAYS_IN = {"day": 1, "night": 1, "week": 7, "weekend": 7, "fortnight": 14}
_MONTHS_IN = {"month": 1, "quarter": 3, "year": 12, "decade": 120}
UNITS = (*_DAYS_IN, *_MONTHS_IN)


def months(year: int, month: int, count: int = 1) -> Span:
    """`count` whole months. `month` may lie outside 1 to 12, and carries into the year."""
    return _first_day(year, month), _first_day(year, month + count) - timedelta(days=1)


def shift(day: date, count: int, unit: str) -> date:
    """The day `count` units later. A day that the month lacks becomes its last."""
    if unit in _DAYS_IN:
        return day + timedelta(days=count * _DAYS_IN[unit])
    first, last = months(day.year, day.month + count * _MONTHS_IN[unit])
    return first.replace(day=min(day.day, last.day))


def period(day: date, unit: str) -> Span:
    """The week (from Monday), its weekend, or the month, quarter or year that holds `day`."""
    monday = day - timedelta(days=day.weekday())
    match unit:
        case "week" | "fortnight":
            return monday, monday + timedelta(days=6)
        case "weekend":
            return monday + timedelta(days=5), monday + timedelta(days=6)
        case "month":
            return months(day.year, day.month)
        case "quarter":
            return months(day.year, day.month - (day.month - 1) % 3, 3)
        case "year" | "decade":
            return months(day.year, 1, 12)
    return day, day


def _first_day(year: int, month: int) -> date:
    carry, index = divmod(month - 1, 12)
    return date(year + carry, index + 1, 1)
