"""`core`: the text that belongs in every prompt, and any other file of the directory on demand.

Both come straight from the store, for a harness that keeps no directory on disk.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from typing import Any

from wellworn.api.internal import ReadFile
from wellworn.api.reads import ReadCore
from wellworn.base.checks import checked_count, checked_text
from wellworn.directory import contents, layout, pages
from wellworn.directory.contents import Printer, by_topic
from wellworn.directory.layout import check_visible
from wellworn.directory.memory_directory import core_text, longest_that_fits
from wellworn.directory.pages import IndexEntry, Paragraph
from wellworn.engine.scope import Scope
from wellworn.errors import NotFound
from wellworn.facts.profile import profile
from wellworn.formats import markdown
from wellworn.formats.markdown import FileNames
from wellworn.learn import advice
from wellworn.learn.lesson_text import brief_text, is_noise
from wellworn.learn.skills.approval import in_service
from wellworn.recall.pack import token_counter
from wellworn.records import Kind, Note, Record
from wellworn.store import directory as stored
from wellworn.store import records
from wellworn.store.transaction import Transaction
from wellworn.text.spans import clip
from wellworn.text.terms import count_tokens

#: How much of each is shown when the caller gives no budget.
_RULE_TOKENS, _FACT_TOKENS, _LESSON_TOKENS = 600, 700, 400
_ROOT_TOKENS = 700
_MOST_LESSONS = 30
_PINNED = 100
_COUNTED = 1_000
_FOLDERS: dict[Kind, str] = {
    "fact": pages.FACTS,
    "message": pages.HISTORY,
    "episode": pages.HISTORY,
    "reflection": pages.AGENTS,
}

_INDEX_PAGE = re.compile(r"MEMORY\.md|index(-\d+)*\.md")
_NUMBERS = re.compile(r"(-\d+)+$")
_PERIOD = re.compile(rf"{pages.HISTORY}/(\d{{4}})-(\d\d)/(?:\1-\2-(\d\d))?")


def core(scope: Scope, request: ReadCore) -> str:
    notes, lines = gather(scope, is_capped=request.budget is None)
    with scope.read() as tx:
        pointers, count = list(_pointers(tx)), token_counter(scope.settings_in(tx))
    if request.budget is None:
        return _render_core(notes, lines.headed(), pointers)
    return _within_budget(checked_count(request.budget, "budget"), count, notes, lines, pointers)


def gather(scope: Scope, *, is_capped: bool) -> tuple[list[Note], "_Lines"]:
    """The core files and lines of every scope that this one reads."""
    notes: list[Note] = []
    pinned: list[Record] = []
    lines = _Lines()
    for readable in scope.readable:
        with readable.read() as tx:
            notes += [note for note in _notes(tx) if layout.is_core(note.path)]
            pinned += filter(None, (in_service(tx, r) for r in stored.pinned(tx, _PINNED)))
            lines.add_profile(tx, scope.now())
            lessons = (fact for fact in advice.best_lessons(tx) if not fact.pinned)
            lines.lessons += [Paragraph(f"- {brief_text(fact)}", fact.id) for fact in lessons]
    if is_capped:
        lines.rules = contents.within_tokens(lines.rules, _RULE_TOKENS)
        lines.facts = contents.within_tokens(lines.facts, _FACT_TOKENS)
        lines.lessons = contents.within_tokens(lines.lessons, _LESSON_TOKENS)
    del lines.lessons[_MOST_LESSONS:]
    lines.pinned = _cut_to_fit(pinned, lines.headed(), [len(note.text) for note in notes])
    return notes, lines


def _headed(heading: str, lines: list[Paragraph]) -> list[Paragraph]:
    return [Paragraph(heading), *lines] if lines else []


@dataclass
class _Lines:
    """What the store adds to the core files, in the order in which it is shown."""

    pinned: list[Paragraph] = field(default_factory=list)
    rules: list[Paragraph] = field(default_factory=list)
    facts: list[Paragraph] = field(default_factory=list)
    lessons: list[Paragraph] = field(default_factory=list)

    def add_profile(self, tx: Transaction, now: datetime) -> None:
        found = profile(tx, now)
        self.rules += map(pages.fact_paragraph, found.rules)
        self.facts += [
            pages.dated_paragraph(*dated) for dated in found.facts if not is_noise(dated[0])
        ]

    def headed(self) -> list[Paragraph]:
        return [
            *self.pinned,
            *_headed("Rules, in the user's words:", self.rules),
            *(_headed("Facts:", self.facts) if self.rules else self.facts),
            *_headed("Lessons from earlier tasks:", self.lessons),
        ]


def _within_budget(
    budget: int, count: Callable[[str], int], notes: list[Note], lines: _Lines, pointers: list[str]
) -> str:
    """Takes each part, best first, if the whole still fits with it."""
    whole = _render_core(notes, lines.headed(), pointers)
    if count(whole) <= budget:
        return whole
    kept_notes: list[Note] = []
    kept_pointers: list[str] = []
    kept = _Lines()

    def render() -> str:
        return _render_core(kept_notes, kept.headed(), kept_pointers)

    parts: list[tuple[list[Any], list[Any]]] = [
        (kept.pinned, lines.pinned),
        (kept.rules, lines.rules),
        (kept_notes, notes),
        (kept.facts, lines.facts),
        (kept.lessons, lines.lessons),
        (kept_pointers, pointers),
    ]
    for taken, offered in parts:
        for part in offered:
            taken.append(part)
            if count(render()) > budget:
                taken.pop()
    return render()


def _render_core(notes: list[Note], lines: list[Paragraph], pointers: list[str]) -> str:
    names = FileNames()
    files = {names.claim(note.path[:-3]): note.text for note in notes}
    if lines:
        path = names.claim("wellworn" if layout.INDEX in files else "MEMORY")
        files[path] = "\n".join(line.markdown for line in lines)
    return core_text(files, pointers)


def _cut_to_fit(
    pinned: list[Record], rest: list[Paragraph], note_sizes: list[int]
) -> list[Paragraph]:
    """The longest pinned records are cut to leave room for the rest. Those lines have no id."""
    whole = list(map(pages.fact_paragraph, pinned))
    sizes = [len(line.markdown) for line in whole]
    reserved = len(whole) + sum(len(line.markdown) + 1 for line in rest)
    room = longest_that_fits([*note_sizes, sum(sizes) + reserved]) - reserved
    longest = longest_that_fits(sizes, room)
    return [
        p if len(p.markdown) <= longest else Paragraph(clip(p.markdown, longest)) for p in whole
    ]


def read_stored(scope: Scope, request: ReadFile) -> str:
    """One file as `sync` would write it, for a harness that keeps no directory."""
    path = checked_text(request.path, "path")
    check_visible(path)
    place = path if layout.is_markdown(path) else layout.join(path.rstrip("/"), layout.INDEX)
    with scope.read() as tx:
        notes = {note.path: note_text(note) for note in _notes(tx)}
        if place in notes:
            return notes[place]
        if "/" in place and (text := _render_file(tx, place, notes)):
            return text
    if place == ("wellworn.md" if layout.INDEX in notes else layout.INDEX):
        return core(scope, ReadCore())
    raise NotFound(f"There is no {path!r} in memory. Read {layout.INDEX} to see what there is.")


def note_text(note: Note) -> str:
    """A note as a file again, for a directory that has never had it."""
    heading = f"---\n{note.frontmatter.strip()}\n---\n\n" if note.frontmatter else ""
    return f"{heading}{note.text}\n"


def _notes(tx: Transaction) -> list[Note]:
    return [n for n in records.of_kind(tx, "note") if isinstance(n, Note) and n.status == "active"]


def _pointers(tx: Transaction) -> Iterator[str]:
    counts: dict[str, int] = defaultdict(int)
    for kind, folder in _FOLDERS.items():
        if count := stored.count_active(tx, kind, _COUNTED + 1):
            counts[folder] += count
    for note in _notes(tx):
        if not layout.is_core(note.path):
            counts[note.path.partition("/")[0]] += 1
    printer, skills = Printer(()), by_topic(tx, stored.of_kind(tx, "skill"))
    named = (name for each in skills.items() for name, _ in printer.skill_names(*each))
    if names := ", ".join(named):
        yield f"{layout.skill_path('NAME')}, where NAME is one of: {clip(names, 1_000)}"
    for folder, count in sorted(counts.items())[:50]:
        size = markdown.counted(min(count, _COUNTED), "record")
        yield f"{layout.join(folder, layout.INDEX)} ({'over ' * (count > _COUNTED)}{size})"


def root_lines(tx: Transaction, now: datetime) -> list[Paragraph]:
    """What the MEMORY.md of a synced folder says in brief."""
    lines = _Lines(
        [pages.fact_paragraph(r) for r in stored.pinned(tx, _PINNED) if r.kind == "fact"]
    )
    lines.add_profile(tx, now)
    room = _ROOT_TOKENS
    for part in (lines.pinned, lines.rules, lines.facts):
        part[:] = contents.within_tokens(part, room)
        room -= sum(count_tokens(line.markdown) + 1 for line in part)
    return lines.headed()


# One file of a directory that was never written


def _render_file(tx: Transaction, path: str, notes: Collection[str]) -> str | None:
    """A generated file below the root. `notes` has the paths that others' files take."""
    is_index = _INDEX_PAGE.fullmatch(layout.file_name(path)) is not None
    printer = Printer(notes)
    links = {place: IndexEntry.to_file(place, "", "") for place in notes}
    for topic, held in by_topic(tx, _records_for_path(tx, path, is_index)).items():
        for text, page in printer.files(tx, topic, held):
            if page.path == path:
                return pages.without_stamp(text)
            if layout.is_memory(page.path):
                links[page.path] = IndexEntry.to_file(page.path, page.title, page.summary)
    if not is_index:
        return None
    if layout.parent(path) == pages.HISTORY:  # It lists months, so no day need be rendered.
        days = (f"{pages.day_topic(day)}.md" for day in stored.days_with_history(tx))
        links |= {place: IndexEntry.to_file(place, "", "") for place in days}
    indexes = contents.render_indexes(links, notes, [], False, only={layout.parent(path)})
    return next((pages.without_stamp(text) for text, page in indexes if page.path == path), None)


def _records_for_path(tx: Transaction, path: str, is_index: bool) -> dict[int, Record]:
    """Those of each topic that the path could belong to, or list."""
    top = path.partition("/")[0]
    if top == layout.SKILLS:
        return stored.of_kind(tx, "skill")
    if top == pages.AGENTS:
        return stored.of_kind(tx, "reflection")
    if top == pages.FACTS:
        # `c-2.md` may be a second page of the topic `c`, or the first of `c-2`.
        stem = _NUMBERS.sub("", path.removesuffix(".md"))
        entities = stored.fact_entities(tx)
        near = {
            e for e in set(entities.values()) if _NUMBERS.sub("", pages.entity_topic(e)) == stem
        }
        return stored.with_seqs(tx, [id_ for id_, e in entities.items() if is_index or e in near])
    if period := _PERIOD.match(path):
        with suppress(ValueError, OverflowError):  # No such date.
            return _history(tx, int(period[1]), int(period[2]), int(period[3] or 0))
    return {}


def _history(tx: Transaction, year: int, month: int, day: int) -> dict[int, Record]:
    """Of one day, or with `day` 0 of the whole month."""
    start = datetime(year, month, day or 1, tzinfo=UTC)
    stop = start + timedelta(days=1) if day else (start + timedelta(days=31)).replace(day=1)
    return stored.history_between(tx, start, stop)
