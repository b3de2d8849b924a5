"""The text of a context: a line for each record, in sections, with conversation in time order.

Stored text never starts a line, so it cannot forge one.
"""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from datetime import date, datetime

from wellworn.engine import lifecycle
from wellworn.facts.rules.book import is_rule
from wellworn.learn import lesson_text
from wellworn.recall.request import Hit
from wellworn.records import IS_USER, Episode, Fact, Note, Record, Skill, StoredMessage
from wellworn.text.dates import DateMention, find_dates
from wellworn.text.markers import neutralise, wrap
from wellworn.text.spans import PASSAGE_BYTES, clip, without_envelope

_SECTIONS = {
    "rule": "# Rules",
    "lesson": "# Lessons",
    "skill": "# Skills",
    "reflection": "# Reflections",
    "fact": "# Facts",
    "note": "# Notes",
    "episode": "# Past tasks",
}
_WEEKDAYS = ("Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun")  # Not `%a`, which follows the locale.
_MAX_STEP_CHARS = 80
_MAX_DETAIL_CHARS = 400
_FAILING = 0.25  # A skill whose utility is below this gets a caution.
_MAX_INDENT = 32
_HAS_CODE_LAYOUT = re.compile(r"\n(?:  |\t|```)")
_HAS_SEVERAL_CLAIMS = re.compile(r"[.!?;]\s+\w| and (?:I|we|my)\b")
_MAX_DATES = 4
_MAX_CONFLICTS = 3


@dataclass(frozen=True)
class ContextLine:
    hit: Hit
    shown: Record
    """The hit's record, with the text that the line shows."""
    heading: str
    line: str


def heading(record: Record) -> str:
    if is_rule(record):
        return _SECTIONS["rule"]
    section = "lesson" if isinstance(record, Fact) and record.type == "lesson" else record.kind
    return _SECTIONS.get(section) or f"# {_WEEKDAYS[record.at.weekday()]} {record.at.date()}"


def lay_out(entries: Iterable[ContextLine]) -> str:
    """The context's text, from entries that come best first."""
    sections: dict[str, list[str]] = {title: [] for title in _SECTIONS.values()}
    for entry in sorted(entries, key=_time_order):
        sections.setdefault(entry.heading, []).append(entry.line)
    body = [part for title, lines in sections.items() if lines for part in (title, *lines)]
    return wrap("\n".join(body)) if body else ""


def _time_order(entry: ContextLine) -> tuple[float, int]:
    if entry.shown.kind != "message":
        return 0, 0
    return entry.shown.at.timestamp(), entry.hit.seq


def forms(hit: Hit, now: datetime, whole: bool) -> Iterator[Record]:
    """The ways to show a record, longest first: whole, its matching passages, its gist."""
    record = hit.record
    if hit.is_gist and record.gist and not whole:
        yield replace(record, text=record.gist)
        return
    if whole or len(record.text) <= PASSAGE_BYTES or isinstance(record, Skill):
        yield record
    else:
        for count in range(len(hit.spans), 0, -1):
            yield replace(record, text=_excerpt(record, sorted(hit.spans[:count])))
    if record.gist and (gist := lifecycle.mature_gist(record, now)):
        yield replace(record, text=gist)


def line(record: Record, hit: Hit) -> str:
    """`record` is the hit's, in one of its forms."""
    copies = list(hit.copies.values())
    match record:
        case StoredMessage():
            return _message(record, copies, hit.is_undated and record is hit.record)
        case Fact():
            return _fact(record)
        case Episode():
            return _episode(record, copies)
        case Skill():
            return _skill(record)
        case Note():
            return _item(f"{record.path}: {record.text}", [])
    return neutralise(f"- {record.text}")


def _excerpt(record: Record, spans: list[tuple[int, int]]) -> str:
    """Passages are spans of the search text, which may hold more than the text."""
    offset = max(record.search_text.find(record.text), 0)
    text, parts, reached = record.text, [], 0
    for start, stop in spans:
        start, stop = max(start - offset, 0), max(stop - offset, 0)
        if passage := text[start:stop]:
            gap = text[reached:start]
            parts += [" … " if gap.strip() else gap, passage]
            reached = stop
    if not parts:
        return clip(text, PASSAGE_BYTES)
    return ("".join(parts) + (" …" if text[reached:].strip() else "")).strip()


def _message(message: StoredMessage, copies: list[datetime], is_undated: bool) -> str:
    said = without_envelope(message.text)
    # The index is trusted only to say that there is no date: format 1 guessed some years wrongly.
    remarks = [] if is_undated else _resolved_dates(said, find_dates(said, message.at))
    if times := sorted([*copies, *message.repeated]):
        remarks.append(_repeats("said", [message.at, *times]))
    if message.status == "outdated":
        in_part = _HAS_SEVERAL_CLAIMS.search(message.text)
        remarks.append("partly outdated" if in_part else "outdated")
    return _item(f"{_voice(message)}: {said}", remarks)


def from_shared(scope: str) -> str:
    return " " + neutralise(f"[shared from {clip(scope, _MAX_STEP_CHARS)}]")


def _voice(message: StoredMessage) -> str:
    if message.speaker and message.role == "user" and message.metadata.get(IS_USER) is True:
        return f"{message.speaker} (user)"
    file = message.metadata.get("file") if message.role == "document" else None
    return message.speaker or (
        clip(file, _MAX_STEP_CHARS) if isinstance(file, str) else message.role
    )


def _fact(fact: Fact) -> str:
    if fact.lesson:
        return neutralise(f"- {lesson_text.served_text(fact)}")
    remarks = [f"as of {fact.at.date()}"]
    if fact.status == "outdated":
        remarks.append("outdated")
    if fact.support > 1:
        remarks.append(f"{fact.support} sources")
    if fact.model_quote and fact.change in ("updated", "contradicted"):
        remarks.append(f'a model\'s reading of "{clip(fact.model_quote, _MAX_DETAIL_CHARS)}"')
    if fact.conflicts:
        rivals = (clip(rival, _MAX_DETAIL_CHARS) for rival in fact.conflicts[:_MAX_CONFLICTS])
        remarks.append(f"disputed: {' / '.join(rivals)}")
    return _item(fact.text, remarks)


def _episode(episode: Episode, copies: list[datetime]) -> str:
    result = episode.result or ("outcome unknown" if episode.event == "task" else episode.event)
    remarks = [result, str(episode.at.date())]
    if episode.agent:
        remarks.append(f"by {episode.agent}")
    if copies:
        remarks.append(_repeats("done", [episode.at, *copies]))
    details = lesson_text.notes(episode)
    parts = [*lesson_text.retell(episode.steps, has_failed=episode.result == "failure")]
    parts += [f"{name}: {clip(text, _MAX_DETAIL_CHARS)}" for name, text in details.items()]
    return "\n".join([_item(episode.text, remarks), *(f"  {neutralise(part)}" for part in parts)])


def _skill(skill: Skill) -> str:
    body = [neutralise(part) for part in skill.text.splitlines()]
    if skill.used and skill.utility < _FAILING:
        body.append(
            f"Caution: this has mostly failed lately (helped {skill.helped:g} of {skill.used})."
        )
    return "\n".join([neutralise(f"- {skill.name}"), *(f"  {part}" for part in body if part)])


def _item(text: str, remarks: list[str]) -> str:
    """Prose goes on one line. Code and configuration keep theirs, behind a margin."""
    whole = f"- {text} [{'; '.join(remarks)}]" if remarks else f"- {text}"
    if "\n" not in whole or not _HAS_CODE_LAYOUT.search(whole):
        return neutralise(whole)
    first, *rest = (line.expandtabs(4) for line in whole.splitlines() if line.strip())
    indents = (min(len(line) - len(line.lstrip(" ")), _MAX_INDENT) for line in rest)
    # The margin is neutralised with its line, which then needs no escape at its start.
    shown = (
        f"  | {' ' * n}{neutralise('|' + line)[1:].strip()}"
        for n, line in zip(indents, rest, strict=True)
    )
    return "\n".join([neutralise(first), *shown])


def _resolved_dates(text: str, dates: list[DateMention]) -> list[str]:
    """A model that reads "yesterday" a year later cannot be trusted to work out the day."""
    resolved = (
        f"{text[mention.start : mention.stop]} = {_period(mention.first, mention.last)}"
        for mention in dates
        if mention.relative and not mention.is_guess
    )
    return list(dict.fromkeys(resolved))[:_MAX_DATES]


def _period(first: date, last: date) -> str:
    if first == last:
        return str(first)
    is_whole_months = first.day == 1 and date.fromordinal(last.toordinal() + 1).day == 1
    if is_whole_months and (first.year, first.month) == (last.year, last.month):
        return str(first)[:7]
    if is_whole_months and (first.year, first.month, last.month) == (last.year, 1, 12):
        return str(first.year)
    return f"{first} to {last}"


def _repeats(verb: str, times: list[datetime]) -> str:
    first, last = min(times).date(), max(times).date()
    return f"{verb} {len(times)} times" + (f", {first} to {last}" if first != last else "")
