"""Writes the topics that have changed: their records to the sidecar, their pages beside it."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence

from wellworn.batching import batches
from wellworn.directory import bundles, contents, layout, pages, sidecar, stamps
from wellworn.directory.authored import note_text
from wellworn.directory.bundles import Bundle
from wellworn.directory.core import leading_facts
from wellworn.directory.indexes import Link
from wellworn.directory.merging import BATCH
from wellworn.directory.printing import Printed
from wellworn.directory.report import Notice
from wellworn.directory.topics import Printer
from wellworn.directory.workspace import Workspace
from wellworn.errors import InvalidInput
from wellworn.formats.file_names import folded
from wellworn.records import Note
from wellworn.store import directory as stored
from wellworn.store import records


class Exporter:
    def __init__(self, space: Workspace) -> None:
        self._space = space
        self._shards: dict[str, list[str]] = defaultdict(list)
        for path in filter(sidecar.is_shard, space.files):
            self._shards[sidecar.shard_topic(path)].append(path)
        self._ours = {*space.pages, *space.strays}
        self._old_pages: dict[str, list[str]] = defaultdict(list)
        for page in space.pages.values():
            self._old_pages[page.topic].append(page.path)

    def run(self, changed: Collection[str]) -> list[str]:
        """Returns the generated files that are left over, to delete after the manifest is saved."""
        space = self._space
        due = self._due_topics(changed)
        renewed = {path for topic in (*due, "") for path in self._old_pages[topic]}
        self._previous = {path: space.pages.pop(path) for path in renewed}
        foreign = space.files.keys() - self._ours
        theirs = {entry.id for entry in space.authored.values()}
        self._printer = Printer([*foreign, *space.pages], theirs)
        for topic in sorted(due, key=lambda topic: (topic != pages.NOTES, topic)):
            self._write_topic(topic, due[topic])
        self._write_indexes()
        return sorted(self._ours - space.pages.keys())

    def _due_topics(self, changed: Collection[str]) -> dict[str, set[str]]:
        """The ids that belong in each topic that must be written again."""
        space = self._space
        due = (space.stale_topics - {""}) | {
            sidecar.shard_topic(path) for path in filter(sidecar.is_shard, space.touched)
        }
        due |= self._shards.keys() if space.strays else self._shards.keys() & {pages.NOTES}
        placed: dict[str, set[str]] = defaultdict(set)
        for topic, paths in self._shards.items():
            for path in paths:
                placed[topic].update(sidecar.shard_ids(space.read_sidecar(path)))
        with space.scope.read() as tx:
            wanted = stored.ids_of_kinds(tx, space.kinds)
            moving = wanted.difference(*placed.values()) | wanted.intersection(changed)
            for topic, ids in placed.items():
                placed[topic] = (ids & wanted) - moving
                due |= {topic} if placed[topic] != ids else set()
            for batch in batches(list(moving), BATCH):
                for record in records.by_id(tx, batch).values():
                    due.add(topic := pages.topic_of(record))
                    placed[topic].add(record.id)
        due |= self._old_pages.keys() - placed.keys() - {""}
        return {topic: placed[topic] for topic in due}

    def _write_topic(self, topic: str, ids: set[str]) -> None:
        space = self._space
        found: list[Bundle] = []
        for batch in batches(list(ids), BATCH):
            with space.scope.read() as tx:
                found += bundles.dump(space.scope, tx, batch)
        found.sort(key=lambda bundle: (bundle.mark.ordinal, bundle.record.id))
        # The clock is saved first, so that no two contents ever go out under one clock.
        if marks := {b.record.id: b.mark for b in found if not b.is_marked}:
            with space.scope.write() as w:
                stored.put_marks(w.tx, marks)
        shards = sidecar.shards(topic, self._lines(topic, found))
        for path, data in shards.items():
            space.put(path, data)
        for path in set(self._shards[topic]) - shards.keys():
            space.delete(path)
        with space.scope.read() as tx:
            files = list(self._printer.files(tx, topic, [bundle.record for bundle in found]))
        for printed in files:
            self._put(printed)
        if topic == pages.NOTES:
            self._restore_notes([b.record for b in found if isinstance(b.record, Note)])

    def _lines(self, topic: str, found: Sequence[Bundle]) -> Iterator[bytes]:
        """A line that another store wrote stays as it is until the record changes."""
        data = b"\n".join(map(self._space.read_sidecar, self._shards[topic]))
        written = bundles.lines_by_clock(data)
        for bundle in found:
            clock = frozenset(bundle.mark.clock.items())
            yield written.get((bundle.record.id, clock)) or bundle.encode()

    def _restore_notes(self, notes: Sequence[Note]) -> None:
        space = self._space
        present = {*map(folded, space.files)}
        for note in notes:
            if note.status == "active" and folded(note.path) not in present:
                text = note_text(note)
                if self._try(note.path, text):
                    digests = stamps.digest(text), note.id, stamps.digest(note.text)
                    space.authored[note.path] = sidecar.Authored(note.path, *digests)
                    self._printer.names.claim(note.path, "")

    def _write_indexes(self) -> None:
        space = self._space
        foreign = {path for path in space.files.keys() - self._ours if layout.is_memory(path)}
        foreign -= space.pages.keys()
        links = {path: Link.to_file(path, "", "") for path in foreign}
        for path, page in space.pages.items():
            if layout.is_memory(path):
                links[path] = Link.to_file(path, page.title, page.summary)
        with space.scope.read() as tx:
            facts = leading_facts(tx) if "fact" in space.kinds else []
        has_skills = any(map(layout.is_skill, (*space.pages, *space.authored)))
        for printed in contents.render(links, foreign, facts, has_skills):
            self._put(printed)

    def _put(self, printed: Printed) -> None:
        path = printed.page.path
        if self._try(path, printed.text):
            self._space.pages[path] = printed.page
        elif path in self._previous:
            self._space.pages[path] = self._previous[path]

    def _try(self, path: str, text: str) -> bool:
        try:
            return self._space.put(path, text)
        except InvalidInput as error:
            self._space.journal.notices.append(Notice(path, f"It was not written. {error}"))
            return False
