"""Writes the topics that have changed: their records to the sidecar, their pages beside it.

`_Placement` works out which topics must be written again, and `Exporter` writes them.
"""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import NamedTuple

from wellworn.api.results import Notice
from wellworn.base.containers import batches
from wellworn.directory import contents, layout, pages, replication, sidecar
from wellworn.directory.contents import Printed, Printer
from wellworn.directory.core import note_text, root_lines
from wellworn.directory.pages import IndexEntry
from wellworn.directory.replication import BATCH
from wellworn.directory.workspace import SyncCursor, Workspace
from wellworn.errors import InvalidInput
from wellworn.formats.markdown import folded
from wellworn.records import Note, Record
from wellworn.store import directory as stored
from wellworn.store import records, scopes
from wellworn.store.transaction import Transaction


class _Entry(NamedTuple):
    ordinal: int
    record: Record
    line: bytes


class Exporter:
    """Writes one sync's changes to the directory."""

    def __init__(self, space: Workspace) -> None:
        self._space = space
        self._shards: dict[str, list[str]] = defaultdict(list)
        for path in filter(sidecar.is_shard, space.files):
            self._shards[sidecar.shard_topic(path)].append(path)
        self._ours = {*space.pages, *space.strays}
        self._old_pages: dict[str, list[str]] = defaultdict(list)
        for page in space.pages.values():
            self._old_pages[page.topic].append(page.path)

    def run(self, last: SyncCursor) -> list[str]:
        """Returns the generated files that are left over, to delete after the manifest is saved."""
        space = self._space
        due = _Placement(space, self._shards).due(last)
        renewed = {path for topic in (*due.topics, "") for path in self._old_pages[topic]}
        self._previous = {path: space.pages.pop(path) for path in renewed}
        foreign = space.files.keys() - self._ours
        theirs = {entry.id for entry in space.authored.values()}
        self._printer = Printer([*foreign, *space.pages], theirs)
        for topic in sorted(due.topics, key=lambda topic: (topic != pages.NOTES, topic)):
            self._write_topic(topic, due.topics[topic], due.unchanged)
        self._write_indexes(self._changed_folders() if space.is_as_left else None)
        return sorted(self._ours - space.pages.keys())

    def _write_topic(self, topic: str, ids: set[str], unchanged: Collection[str]) -> None:
        space = self._space
        data = b"\n".join(map(space.read_sidecar, self._shards[topic]))
        written = replication.lines_by_clock(data)
        entries: list[_Entry] = []
        for batch in batches(list(ids), BATCH):
            entries += self._entries(batch, unchanged, written)
        entries.sort(key=lambda entry: (entry.ordinal, entry.record.id))
        shards = sidecar.shards(topic, (entry.line for entry in entries))
        for path, content in shards.items():
            space.put(path, content)
        for path in set(self._shards[topic]) - shards.keys():
            space.delete(path)
        held = [entry.record for entry in entries]
        with space.scope.read() as tx:
            files = list(self._printer.files(tx, topic, held))
        for printed in files:
            self._put(printed)
        if topic == pages.NOTES:
            self._restore_notes([record for record in held if isinstance(record, Note)])

    def _entries(
        self, ids: Sequence[str], unchanged: Collection[str], written: replication.Lines
    ) -> list[_Entry]:
        """A line stays as it is until its record changes, whichever store wrote it."""
        scope, entries = self._space.scope, []
        with scope.read() as tx:
            marks = stored.marks(tx, [id_ for id_ in ids if id_ in unchanged])
            for record in records.by_id(tx, marks).values():
                mark = marks[record.id]
                if line := written.get((record.id, frozenset(mark.clock.items()))):
                    entries.append(_Entry(mark.ordinal, record, line))
            found = replication.dump(scope, tx, set(ids) - {entry.record.id for entry in entries})
        # The clock is saved first, so that no two contents ever go out under one clock.
        if ticked := {b.record.id: b.mark for b in found if not b.is_marked}:
            with scope.write() as w:
                stored.put_marks(w.tx, ticked)
        for bundle in found:
            line = written.get((bundle.record.id, frozenset(bundle.mark.clock.items())))
            entries.append(_Entry(bundle.mark.ordinal, bundle.record, line or bundle.encode()))
        return entries

    def _restore_notes(self, notes: Sequence[Note]) -> None:
        space = self._space
        present = {*map(folded, space.files)}
        for note in notes:
            if note.status == "active" and folded(note.path) not in present:
                text = note_text(note)
                if self._try(note.path, text):
                    digests = pages.digest(text), note.id, pages.digest(note.text)
                    space.authored[note.path] = sidecar.AuthoredFile(note.path, *digests)
                    self._printer.names.claim(note.path, "")

    def _changed_folders(self) -> set[str]:
        """The root, and each folder above a file that this sync wrote or will delete."""
        space = self._space
        gone = (p for p, page in self._previous.items() if page.topic and p not in space.pages)
        paths = (*space.journal.written, *gone)
        return {"", *(folder for path in paths for folder in layout.ancestors(path))}

    def _write_indexes(self, only: set[str] | None) -> None:
        """With `only`, the indexes of other folders stay as they are."""
        space = self._space
        foreign = {path for path in space.files.keys() - self._ours if layout.is_memory(path)}
        foreign -= space.pages.keys()
        links = {path: IndexEntry.to_file(path, "", "") for path in foreign}
        for path, page in space.pages.items():
            if layout.is_memory(path):
                links[path] = IndexEntry.to_file(path, page.title, page.summary)
        with space.scope.read() as tx:
            facts = root_lines(tx, space.scope.now()) if "fact" in space.kinds else []
        has_skills = any(map(layout.is_skill, (*space.pages, *space.authored)))
        for printed in contents.render_indexes(links, foreign, facts, has_skills, only):
            self._put(printed)
        for path in self._old_pages[""]:
            if only is not None and layout.parent(path) not in only:
                space.pages[path] = self._previous[path]

    def _put(self, printed: Printed) -> None:
        path = printed.page.path
        if self._try(path, printed.text):
            self._space.pages[path] = printed.page
        elif path in self._previous:
            self._space.pages[path] = self._previous[path]

    def _try(self, path: str, text: str) -> bool:
        """Writes a file. False if it could not be, or someone has just changed it."""
        try:
            return self._space.put(path, text)
        except InvalidInput as error:
            self._space.journal.notices.append(Notice(path, f"It was not written. {error}"))
            return False


class _Due(NamedTuple):
    """The topics to write again."""

    topics: dict[str, set[str]]
    """The ids that belong in each."""
    unchanged: Collection[str] = ()
    """Those whose lines in the sidecar are known to be current."""


class _Placement:
    """Works out which topics are due. `shards` has the paths of each topic's sidecar files."""

    def __init__(self, space: Workspace, shards: Mapping[str, list[str]]) -> None:
        self._space, self._shards = space, shards

    def due(self, last: SyncCursor) -> _Due:
        with self._space.scope.read() as tx:
            logged = self._from_the_log(tx, last) if self._is_sidecar_as_left(last) else None
            return logged or self._reconciled(tx, last)

    def _is_sidecar_as_left(self, last: SyncCursor) -> bool:
        """Whether the sidecar still holds just what the last sync put there."""
        space = self._space
        return (
            (space.kinds, sum(map(len, self._shards.values()))) == (last.kinds, last.shards)
            and sidecar.MANIFEST in space.files.keys() - space.touched
            and not any(map(sidecar.is_shard, space.touched))
            and not space.strays
        )

    def _from_the_log(self, tx: Transaction, last: SyncCursor) -> _Due | None:
        """The quick way, by the change log.

        `None` if a record has left its topic: the log does not say which that was.
        """
        news = scopes.changes_since(tx, last.revision)
        if news is None or news.removed:
            return None
        topics = {topic: self._ids(topic) for topic in self._always_due()}
        changed = set()
        for seq, record in _loaded(tx, news.changed):
            if record.kind not in self._space.kinds:
                continue
            if (topic := pages.topic_of(record)) not in topics:
                topics[topic] = self._ids(topic)
            if seq <= last.last_seq and record.id not in topics[topic]:
                return None
            topics[topic].add(record.id)
            changed.add(record.id)
        return _Due(topics, set().union(*topics.values()) - changed)

    def _reconciled(self, tx: Transaction, last: SyncCursor) -> _Due:
        """Compares every id in the sidecar with every id in the store."""
        space = self._space
        due = self._always_due()
        suspect = space.files if space.strays else space.touched
        due.update(map(sidecar.shard_topic, filter(sidecar.is_shard, suspect)))
        placed = defaultdict(set, {topic: self._ids(topic) for topic in self._shards})
        wanted = stored.ids_of_kinds(tx, space.kinds)
        changed = stored.ids_changed(tx, last.revision if last.revision <= tx.revision else 0)
        moving = wanted.difference(*placed.values()) | (wanted & changed)
        for topic, ids in placed.items():
            placed[topic] = (ids & wanted) - moving
            if placed[topic] != ids:
                due.add(topic)
        for batch in batches(list(moving), BATCH):
            for record in records.by_id(tx, batch).values():
                topic = pages.topic_of(record)
                due.add(topic)
                placed[topic].add(record.id)
        due |= {page.topic for page in space.pages.values()} - placed.keys() - {""}
        return _Due({topic: placed[topic] for topic in due})

    def _always_due(self) -> set[str]:
        """The topics of edited pages; and notes, whose files may need restoring."""
        return (self._space.stale_topics - {""}) | (self._shards.keys() & {pages.NOTES})

    def _ids(self, topic: str) -> set[str]:
        files = map(self._space.read_sidecar, self._shards.get(topic, ()))
        return {id_ for data in files for id_ in sidecar.shard_ids(data)}


def _loaded(tx: Transaction, seqs: list[int]) -> Iterator[tuple[int, Record]]:
    for batch in batches(seqs, BATCH):
        yield from records.by_seq(tx, batch).items()
