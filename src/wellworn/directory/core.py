"""The harness contract served from the store: what is always in context, and the rest on demand."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import accumulate

from wellworn.core.scope import Scope
from wellworn.directory import contents, layout, on_demand, pages
from wellworn.directory.authored import note_text
from wellworn.directory.folder import check_visible
from wellworn.directory.harness import allowance, core_text
from wellworn.directory.pages import Passage
from wellworn.directory.topics import Printer, by_topic
from wellworn.errors import NotFound
from wellworn.facts.claim import USER
from wellworn.formats import markdown
from wellworn.formats.file_names import Names
from wellworn.records import Kind, Note, Record
from wellworn.store import directory as stored
from wellworn.store import records
from wellworn.store.transaction import Transaction
from wellworn.text.shortening import clip

_LEADING_FACTS = 40
_PINNED = 100
_COUNTED = 1_000
_FOLDERS: dict[Kind, str] = {
    "fact": pages.FACTS,
    "message": pages.HISTORY,
    "episode": pages.HISTORY,
    "reflection": pages.AGENTS,
}


def leading_facts(tx: Transaction) -> list[Record]:
    return stored.leading_facts(tx, USER, _LEADING_FACTS)


def core(scope: Scope) -> str:
    return core_and_ids(scope)[0]


def core_and_ids(scope: Scope) -> tuple[str, list[str]]:
    """The text, and the records that it shows in full."""
    notes: list[Note] = []
    leading: list[Record] = []
    pinned: list[Record] = []
    for readable in scope.readable:
        with readable.read() as tx:
            notes += [note for note in _notes(tx) if layout.is_core(note.path)]
            pinned += stored.pinned(tx, _PINNED)
            leading += [fact for fact in leading_facts(tx) if not fact.pinned]
    names = Names()
    files = {names.claim(note.path[:-3]): note.text for note in notes}
    lines = _lines(pinned, leading, [len(note.text) for note in notes])
    if lines:
        path = names.claim("wellworn" if layout.INDEX in files else "MEMORY")
        files[path] = "\n".join(line.markdown for line in lines)
    longest = allowance([len(text) for text in files.values()])
    ids = [note.id for note in notes if len(note.text) <= longest]
    ends = accumulate(len(line.markdown) + 1 for line in lines)
    ids += [
        line.id for line, end in zip(lines, ends, strict=True) if line.id and end - 1 <= longest
    ]
    with scope.read() as tx:
        return core_text(files, list(_pointers(tx))), ids


def _lines(pinned: list[Record], leading: list[Record], note_sizes: list[int]) -> list[Passage]:
    """The longest pinned records are cut to leave room for the rest. Those lines have no id."""
    whole, brief = list(map(pages.fact_passage, pinned)), contents.brief(leading)
    sizes, reserved = [len(line.markdown) for line in whole], len(whole) + len(brief)
    reserved += sum(len(line.markdown) for line in brief)
    room = allowance([*note_sizes, sum(sizes) + reserved]) - reserved
    longest = allowance(sizes, room)
    cut = (p if len(p.markdown) <= longest else Passage(clip(p.markdown, longest)) for p in whole)
    return [*cut, *brief]


def read_stored(scope: Scope, path: str) -> str:
    """One file as `sync` would write it, for a harness that keeps no directory."""
    check_visible(path)
    place = path if layout.is_markdown(path) else layout.join(path.rstrip("/"), layout.INDEX)
    with scope.read() as tx:
        notes = {note.path: note_text(note) for note in _notes(tx)}
        if place in notes:
            return notes[place]
        if "/" in place and (text := on_demand.render(tx, place, notes)):
            return text
    if place == ("wellworn.md" if layout.INDEX in notes else layout.INDEX):
        return core(scope)
    raise NotFound(f"There is no {path!r} in memory. Read {layout.INDEX} to see what there is.")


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
