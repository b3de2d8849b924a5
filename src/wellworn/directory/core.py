"""The harness contract served from the store: what is always in context, and the rest on demand."""

from collections import defaultdict
from collections.abc import Iterator

from wellworn.directory import contents, layout, pages, printing, stamps
from wellworn.directory.authored import note_text
from wellworn.directory.folder import check_visible
from wellworn.directory.harness import core_text
from wellworn.directory.indexes import Link
from wellworn.errors import NotFound
from wellworn.formats import markdown
from wellworn.formats.file_names import Names
from wellworn.records import KINDS, Note, Record, Skill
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
    top = path.partition("/")[0]
    by_topic: dict[str, list[Record]] = defaultdict(list)
    with scope.read() as tx:
        texts = {note.path: note_text(note) for note in _notes(tx)}
        for kind in KINDS:
            for record in records.of_kind(tx, kind) if _FOLDERS.get(kind) == top else ():
                by_topic[pages.topic_of(record)].append(record)
    foreign, names = set(texts), Names(texts)
    links = {place: Link.to_file(place, "", "") for place in texts}
    for topic, held in by_topic.items():
        for sheet in pages.sheets(topic, held):
            texts[place := names.claim(topic)] = sheet.body
            links[place] = Link.to_file(place, sheet.title, sheet.summary)
        for skill in held:
            if isinstance(skill, Skill) and skill.status == "active":
                place = layout.skill_path(layout.file_name(topic))
                texts[place] = printing.skill(place, topic, skill).text
    texts |= {index.page.path: index.text for index in contents.render(links, foreign, [], False)}
    if path == layout.INDEX and path not in foreign:
        return core(scope)
    for place in (path, layout.join(path.rstrip("/"), layout.INDEX)):
        if place in texts:
            return stamps.without_stamp(texts[place])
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
    if skills := [s for s in records.of_kind(tx, "skill") if s.status == "active"]:
        names = ", ".join(layout.file_name(pages.topic_of(skill)) for skill in skills)
        yield f"{layout.skill_path('NAME')}, where NAME is one of: {clip(names, 1_000)}"
    for folder, count in sorted(counts.items())[:50]:
        yield f"{layout.join(folder, layout.INDEX)} ({markdown.counted(count, 'record')})"
