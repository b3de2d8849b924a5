"""Works out which topics a sync must write again, and which records belong in each."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from typing import NamedTuple

from wellworn.base.batching import batches
from wellworn.directory import pages, sidecar
from wellworn.directory.cursor import Cursor
from wellworn.directory.merging import BATCH
from wellworn.directory.workspace import Workspace
from wellworn.records import Record
from wellworn.store import changes, records
from wellworn.store import directory as stored
from wellworn.store.transaction import Transaction


class Due(NamedTuple):
    topics: dict[str, set[str]]
    """The ids that belong in each."""
    unchanged: Collection[str] = ()
    """Those whose lines in the sidecar are known to be current."""


class Placement:
    """`shards` has the paths of each topic's sidecar files."""

    def __init__(self, space: Workspace, shards: Mapping[str, list[str]]) -> None:
        self._space, self._shards = space, shards

    def due(self, last: Cursor) -> Due:
        with self._space.scope.read() as tx:
            logged = self._from_the_log(tx, last) if self._is_sidecar_as_left(last) else None
            return logged or self._reconciled(tx, last)

    def _is_sidecar_as_left(self, last: Cursor) -> bool:
        """Whether the sidecar still holds just what the last sync put there."""
        space = self._space
        return (
            (space.kinds, sum(map(len, self._shards.values()))) == (last.kinds, last.shards)
            and sidecar.MANIFEST in space.files.keys() - space.touched
            and not any(map(sidecar.is_shard, space.touched))
            and not space.strays
        )

    def _from_the_log(self, tx: Transaction, last: Cursor) -> Due | None:
        """`None` if a record has left its topic: the log does not say which that was."""
        news = changes.since(tx, last.revision)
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
        return Due(topics, set().union(*topics.values()) - changed)

    def _reconciled(self, tx: Transaction, last: Cursor) -> Due:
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
            due |= {topic} if placed[topic] != ids else set()
        for batch in batches(list(moving), BATCH):
            for record in records.by_id(tx, batch).values():
                due.add(topic := pages.topic_of(record))
                placed[topic].add(record.id)
        due |= {page.topic for page in space.pages.values()} - placed.keys() - {""}
        return Due({topic: placed[topic] for topic in due})

    def _always_due(self) -> set[str]:
        """The topics of edited pages; and notes, whose files may need restoring."""
        return (self._space.stale_topics - {""}) | (self._shards.keys() & {pages.NOTES})

    def _ids(self, topic: str) -> set[str]:
        files = map(self._space.read_sidecar, self._shards.get(topic, ()))
        return {id_ for data in files for id_ in sidecar.shard_ids(data)}


def _loaded(tx: Transaction, seqs: list[int]) -> Iterator[tuple[int, Record]]:
    for batch in batches(seqs, BATCH):
        yield from records.by_seq(tx, batch).items()
