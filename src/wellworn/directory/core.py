"""The harness contract served from the store: what is always in context, and the rest on demand."""

from collections import defaultdict
from collections.abc import Iterator

from wellworn.directory import contents, layout, on_demand, pages
from wellworn.directory.authored import note_text
from wellworn.directory.folder import check_visible
from wellworn.directory.harness import core_text
from wellworn.directory.topics import Printer, by_topic
from wellworn.errors import NotFound
from wellworn.formats import markdown
from wellworn.formats.file_names import Names
from wellworn.records import Note, Record
from wellworn.scope import Scope
from wellworn.store import directory as stored
from wellworn.store import lookups, records
from wellworn.store.transaction import Transaction
from wellworn.text.shortening import clip

_LEADING_FACTS = 40
_PINNED = 100
_FOLDERS = {
    "fact": pages.FACTS,
    "message": pages.HISTORY,
    "episode": pages.HISTORY,
    "reflection": pages.AGENTS,
    "skill": layout.SKILLS,
}


def leading_facts(tx: Transaction) -> list[Record]:
    return stored.leading_facts(tx, "user", _LEADING_FACTS)


def core(scope: Scope) -> str:
    return core_and_ids(scope)[0]


def core_and_ids(scope: Scope) -> tuple[str, list[str]]:
    """The text, and the records that it shows."""
    ids = []
    files: dict[str, str] = {}
    leading: list[Record] = []
    pinned: list[Record] = []
    for readable in scope.readable:
        with readable.read() as tx:
            for note in _notes(tx):
                if layout.is_core(note.path):
                    files[Names(files).claim(note.path[:-3])] = note.text
                    ids.append(note.id)
            pinned += stored.pinned(tx, _PINNED)
            leading += [fact for fact in leading_facts(tx) if not fact.pinned]
    lines = [f"- {markdown.escape(record.text)}" for record in pinned]
    brief = contents.brief(leading)
    lines += [passage.markdown for passage in brief]
    ids += [shown.id for shown in pinned] + [passage.id for passage in brief]
    if lines:
        path = "wellworn" if layout.INDEX in files else "MEMORY"
        files[Names(files).claim(path)] = "\n".join(lines)
    with scope.read() as tx:
        return core_text(files, list(_pointers(tx))), ids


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
    for kind, status, count, _ in lookups.census(tx):
        if status == "active" and kind in _FOLDERS and kind != "skill":
            counts[_FOLDERS[kind]] += count
    for note in _notes(tx):
        if not layout.is_core(note.path):
            counts[note.path.partition("/")[0]] += 1
    printer, skills = Printer(()), by_topic(tx, stored.of_kind(tx, "skill"))
    named = (name for each in skills.items() for name, _ in printer.skill_names(*each))
    if names := ", ".join(named):
        yield f"{layout.skill_path('NAME')}, where NAME is one of: {clip(names, 1_000)}"
    for folder, count in sorted(counts.items())[:50]:
        yield f"{layout.join(folder, layout.INDEX)} ({markdown.counted(count, 'record')})"
