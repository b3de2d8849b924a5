"""Sets the lines of a context out in sections, with the conversation in time order."""

from collections.abc import Iterable
from dataclasses import dataclass

from wellworn.recall.hits import Hit
from wellworn.records import Fact, Record
from wellworn.text.markers import wrap

_SECTIONS = {
    "lesson": "# Lessons",
    "skill": "# Skills",
    "reflection": "# Reflections",
    "fact": "# Facts",
    "note": "# Notes",
    "episode": "# Past tasks",
}
_WEEKDAYS = ("Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun")  # Not `%a`, which follows the locale.


@dataclass(frozen=True)
class Entry:
    hit: Hit
    shown: Record
    """The hit's record, with the text that the line shows."""
    heading: str
    line: str


def heading(record: Record) -> str:
    section = "lesson" if isinstance(record, Fact) and record.type == "lesson" else record.kind
    return _SECTIONS.get(section) or f"# {_WEEKDAYS[record.at.weekday()]} {record.at.date()}"


def lay_out(entries: Iterable[Entry]) -> str:
    """The context's text, from entries that come best first."""
    sections: dict[str, list[str]] = {title: [] for title in _SECTIONS.values()}
    for entry in sorted(entries, key=_time_order):
        sections.setdefault(entry.heading, []).append(entry.line)
    body = [part for title, lines in sections.items() if lines for part in (title, *lines)]
    return wrap("\n".join(body)) if body else ""


def _time_order(entry: Entry) -> tuple[float, int]:
    if entry.shown.kind != "message":
        return 0, 0
    return entry.shown.at.timestamp(), entry.hit.seq
