"""How records read as Markdown: facts by entity, history by date, reflections by agent."""

import hashlib
import itertools
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import date
from itertools import groupby
from typing import NamedTuple, TypeVar, cast

from wellworn.api.agents import Goal
from wellworn.directory import layout
from wellworn.formats import markdown
from wellworn.formats.markdown import FileNames, counted, escape, quote
from wellworn.learn.lesson_text import is_noise, notes
from wellworn.records import Episode, Fact, Note, Record, Reflection, Skill, StoredMessage
from wellworn.text.entities import entity_key
from wellworn.text.spans import clip, slug

R = TypeVar("R", bound=Record)

FACTS, HISTORY, AGENTS, NOTES = "facts", "history", "agents", "notes"

_MAX_SHOWN_CHARACTERS = 4_000
_MAX_SHOWN_STEPS = 30

_LESSONS = f"{FACTS}/lessons-learned"

# What a page's entries may fill; the rest is for its frontmatter, heading and closing line.
_PAGE_CHARACTERS = layout.MAX_FILE_CHARACTERS - 2_000

_STAMP = re.compile(r"^<!-- Written by Wellworn \(([0-9a-f]{12})\)\..*--> *$\n?", re.MULTILINE)


class Paragraph(NamedTuple):
    markdown: str
    id: str = ""
    """The record that an edit to it corrects, if it can be edited."""


@dataclass(frozen=True)
class Sheet:
    """A page before it has a path."""

    title: str
    summary: str
    paragraphs: list[Paragraph]

    @property
    def body(self) -> str:
        text = f"# {escape(self.title)}"
        in_list = False
        for written, _ in self.paragraphs:
            is_item = written.startswith("- ")
            text += ("\n" if is_item and in_list else "\n\n") + written
            in_list = is_item
        return text


def topic_of(record: Record) -> str:
    """The stem of the pages that show a record, and of the sidecar file that carries it."""
    if isinstance(record, Fact):
        return _LESSONS if record.lesson else entity_topic(record.entity)
    if isinstance(record, Skill):
        return f"{layout.SKILLS}/{slug(record.name)}"
    if isinstance(record, Reflection):
        return f"{AGENTS}/{_stem(record.agent or '')}"
    if isinstance(record, Note):
        return NOTES
    return day_topic(record.at.date())


def entity_topic(entity: str) -> str:
    return f"{FACTS}/{_stem(entity)}"


def day_topic(day: date) -> str:
    return f"{HISTORY}/{day.isoformat()[:7]}/{day}"


def _stem(name: str) -> str:
    stem = slug(name)
    return f"{stem}-page" if stem in ("memory", "index") else stem


def sheets(
    topic: str,
    records: Sequence[Record],
    goals: Sequence[Goal] = (),
    earlier: Sequence[Record] = (),
) -> list[Sheet]:
    """A topic's pages, given its records in order of arrival. Skills and notes have none.

    `earlier` has their earlier versions.
    """
    folder = topic.partition("/")[0]
    if topic == _LESSONS:
        held = [fact_paragraph(record) for record in records if record.status == "active"]
        return _split("Lessons", counted(len(held), "lesson"), held)
    if folder == FACTS:
        records = [record for record in records if not is_noise(record)]
        entities = _grouped(cast(Sequence[Fact], records), lambda fact: entity_key(fact.entity))
        return [sheet for facts in entities for sheet in _entity(facts, earlier)]
    if folder == AGENTS:
        agents = _grouped(records, lambda reflection: reflection.agent)
        return [sheet for held in agents for sheet in _agent(held, goals)]
    if folder == HISTORY:
        shown = [record for record in records if record.text and record.status != "retired"]
        return _split(layout.file_name(topic), counted(len(shown), "record"), _history(shown))
    return []


def fact_paragraph(fact: Record) -> Paragraph:
    return Paragraph(f"- {escape(fact.text)}", fact.id)


def dated_paragraph(fact: Record, day: date) -> Paragraph:
    mark = ", disputed" if isinstance(fact, Fact) and fact.conflicts else ""
    return Paragraph(f"- {escape(fact.text)} (as of {day}{mark})", fact.id)


def undated(line: str) -> str:
    """A line without the date that `dated_paragraph` gave it, which is no part of the fact."""
    return re.sub(r" \(as of \d{4}-\d\d-\d\d(?:, disputed)?\)$", "", line)


def _grouped(records: Sequence[R], subject: Callable[[R], str | None]) -> Iterable[list[R]]:
    """The active ones by whom they are about: `C#` and `C++` share a topic, but not a page."""
    groups: dict[str | None, list[R]] = {}
    for record in records:
        if record.status == "active":
            groups.setdefault(subject(record), []).append(record)
    return groups.values()


def _entity(facts: Sequence[Fact], earlier: Sequence[Record]) -> list[Sheet]:
    paragraphs = _facts(facts, cast(Sequence[Fact], earlier))
    return _split(min(fact.entity for fact in facts), counted(len(facts), "fact"), paragraphs)


def _agent(reflections: Sequence[Record], goals: Sequence[Goal]) -> list[Sheet]:
    name = reflections[0].agent or ""
    paragraphs = _reflections(reflections, [goal for goal in goals if goal.agent == name])
    return _split(name, counted(len(reflections), "reflection"), paragraphs)


def _split(title: str, summary: str, paragraphs: Iterable[Paragraph]) -> list[Sheet]:
    parts: list[list[Paragraph]] = []
    size = 0
    for paragraph in paragraphs:
        if len(paragraph.markdown) > _PAGE_CHARACTERS:
            paragraph = Paragraph(f"{paragraph.markdown[: _PAGE_CHARACTERS - 1]}…")
        if not parts or size + len(paragraph.markdown) > _PAGE_CHARACTERS:
            parts.append([])
            size = 0
        parts[-1].append(paragraph)
        size += len(paragraph.markdown) + 2
    return [
        Sheet(clip(title, 200), summary if number == 1 else f"Part {number}", part)
        for number, part in enumerate(parts, 1)
    ]


def _facts(facts: Sequence[Fact], earlier: Sequence[Fact]) -> Iterator[Paragraph]:
    current = [fact for fact in facts if fact.valid_until is None]
    ordered = sorted(current, key=lambda fact: (fact.domain or "", fact.attribute or "~", fact.at))
    for domain, group in groupby(ordered, lambda fact: fact.domain):
        if domain:
            yield Paragraph(f"## In {escape(domain)}")
        yield from map(fact_paragraph, group)
    versions = {(fact.id, fact.version): fact for fact in (*facts, *earlier)}
    shown = {fact.id for fact in facts}
    ended = [
        fact
        for (id_, number), fact in sorted(versions.items(), key=lambda pair: pair[1].at)
        if id_ in shown and fact.valid_until
        if versions.get((id_, number + 1), fact).change != "corrected"
    ]
    if ended:
        yield Paragraph("## No longer true")
    for fact in ended:
        until = f" to {fact.valid_until.date()}" if fact.valid_until else ""
        yield Paragraph(f"- {escape(fact.text)} (from {fact.at.date()}{until})")


def _reflections(reflections: Sequence[Record], goals: Sequence[Goal]) -> Iterator[Paragraph]:
    if reflections:
        yield Paragraph("## Reflections")
        yield from (Paragraph(f"- {escape(reflection.text)}") for reflection in reflections)
    if goals:
        yield Paragraph("## Goals")
        yield from (Paragraph(f"- {escape(goal.description or goal.name)}") for goal in goals)


def _history(records: Sequence[Record]) -> Iterator[Paragraph]:
    by_session: dict[str | None, list[Record]] = {}
    for record in sorted(records, key=lambda record: record.at):
        by_session.setdefault(record.session, []).append(record)
    for session, events in by_session.items():
        if session or len(by_session) > 1:
            yield Paragraph(f"## {escape(session or 'Outside any session')}")
        for event in events:
            yield _episode(event) if isinstance(event, Episode) else _message(event)


def _message(record: Record) -> Paragraph:
    message = cast(StoredMessage, record)
    who = f"- {message.at:%H:%M} **{escape(message.speaker or message.role)}**:"
    text = message.text[:_MAX_SHOWN_CHARACTERS] + "…" * (len(message.text) > _MAX_SHOWN_CHARACTERS)
    return Paragraph(f"{who}\n\n{quote(text)}" if "\n" in text.strip() else f"{who} {escape(text)}")


def _episode(episode: Episode) -> Paragraph:
    by = f" by {escape(episode.agent)}" if episode.agent else ""
    ending = f" ({episode.result})" if episode.result else ""
    task = escape(clip(episode.text, _MAX_SHOWN_CHARACTERS))
    lines = [f"- {episode.at:%H:%M} **{episode.event.capitalize()}**{by}{ending}: {task}"]
    for number, step in enumerate(episode.steps[:_MAX_SHOWN_STEPS], 1):
        values = ", ".join(f"{name}={value}" for name, value in (step.arguments or {}).items())
        lines.append(f"  {number}. {escape(clip(f'{step.action} {values}', 200))}")
    if (more := len(episode.steps) - _MAX_SHOWN_STEPS) > 0:
        lines.append(f"  - and {counted(more, 'more step')}")
    for label, text in notes(replace(episode, diagnosis=None)).items():
        lines.append(f"  - {label}: {escape(clip(text, 1_000))}")
    return Paragraph("\n".join(lines))


# A folder's MEMORY.md: a link to each thing in it, over several pages if there are many.


@dataclass(frozen=True)
class IndexEntry:
    """An index entry. `target` is relative to the index's folder."""

    label: str
    target: str
    summary: str = ""

    @classmethod
    def to_file(cls, path: str, title: str, summary: str) -> "IndexEntry":
        name = layout.file_name(path)
        return cls(title or name.rpartition(".")[0], name, summary)

    @classmethod
    def to_folder(cls, folder: str, summary: str = "") -> "IndexEntry":
        name = layout.file_name(folder)
        return cls(f"{name}/", f"{name}/{layout.INDEX}", summary)

    def __str__(self) -> str:
        summary = markdown.escape(clip(self.summary, 120))
        entry = f"- {markdown.link(clip(self.label, 80), self.target)}"
        return f"{entry}: {summary}" if summary else entry


def render_index(
    folder: str, heading: str, links: Iterable[IndexEntry], names: FileNames
) -> dict[str, str]:
    """The index of `folder`, and the further pages that it needs, by path."""
    files = {}
    links = list(links)
    numbers = itertools.count(1)
    while len(pages := list(_pages(links))) > 1:
        links = []
        for page in pages:
            path = names.claim(layout.join(folder, f"index-{next(numbers)}"))
            span = " to ".join(clip(link.label, 35) for link in (page[0], page[-1]))
            body = "\n".join(map(str, page))
            files[path] = markdown.with_frontmatter(
                body, name=span, description="Part of the index"
            )
            links.append(IndexEntry(span, layout.file_name(path)))
    entries = "\n".join(map(str, links))
    return {**files, layout.join(folder, layout.INDEX): f"{heading}\n\n{entries}".rstrip() + "\n"}


def _pages(links: list[IndexEntry]) -> Iterator[list[IndexEntry]]:
    page: list[IndexEntry] = []
    size = 0
    for link in links:
        length = len(str(link)) + 1
        if page and size + length > _PAGE_CHARACTERS:
            yield page
            page, size = [], 0
        page.append(link)
        size += length
    yield page


def plain_heading(folder: str) -> str:
    name = layout.file_name(folder) or "memory"
    return f"# {markdown.escape(name[:1].upper() + name[1:])}"


def memory_folders(paths: Iterable[str]) -> list[str]:
    """The folders that need an index: the root, and each with a memory file somewhere below."""
    holders = {layout.parent(path): path for path in paths if layout.is_memory(path)}
    return sorted({"", *(folder for path in holders.values() for folder in layout.ancestors(path))})


# The last line of a generated file. Its checksum tells an edited file from an old one.


@dataclass(frozen=True)
class Stamp:
    checksum: str
    is_intact: bool


def digest(content: str | bytes, size: int = 6) -> str:
    """The same whichever line ends git checked the content out with."""
    data = content.encode() if isinstance(content, str) else content
    return hashlib.blake2b(data.replace(b"\r\n", b"\n"), digest_size=size).hexdigest()


def stamped(text: str, advice: str) -> tuple[str, str]:
    """The text with its stamp, and the checksum in it."""
    checksum = digest(without_stamp(text).rstrip())
    return f"{text}\n<!-- Written by Wellworn ({checksum}). {advice} -->\n", checksum


def find_stamp(text: str) -> Stamp | None:
    if not (checksums := _STAMP.findall(text)):
        return None
    return Stamp(checksums[-1], checksums[-1] == digest(without_stamp(text).rstrip()))


def without_stamp(text: str) -> str:
    return _STAMP.sub("", text)
