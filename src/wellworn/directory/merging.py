"""Brings what other stores put in the sidecar into this one: erasures first, then records."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from wellworn.agents import experience
from wellworn.base.batching import batches
from wellworn.core.scope import Scope
from wellworn.core.writer import Writer
from wellworn.directory import bundles, revisions, sidecar
from wellworn.directory.bundles import Bundle
from wellworn.directory.report import Journal
from wellworn.errors import InvalidInput
from wellworn.facts import supersession
from wellworn.intake import agent_erasure
from wellworn.intake.erasure import erase_records
from wellworn.learn import lessons
from wellworn.records import Episode, Fact, Record
from wellworn.results import Notice
from wellworn.store import directory as stored
from wellworn.store import lookups, tombstones
from wellworn.store.transaction import Transaction

BATCH = 500


def take_erasures(scope: Scope, data: bytes, journal: Journal) -> None:
    """What was erased anywhere is erased here."""
    salts, marks = sidecar.decode_tombstones(data)
    with scope.read() as tx:
        known_salts, known_marks = stored.erasures(tx)
        if not marks or (salts <= known_salts and marks <= known_marks):
            return
        revision, ids = tx.revision, lookups.all_ids(tx)
        parts = {part.identity: part for part in agent_erasure.all_parts(tx)}
    salts, buried = salts | known_salts, marks | known_marks
    # Every id is tried before the lock is taken, and under it only those written since.
    doomed = stored.buried_among(ids, salts, buried)
    doomed_parts = [parts[identity] for identity in stored.buried_among(parts, salts, buried)]
    with scope.write() as w:
        stored.add_erasures(w.tx, salts, marks - known_marks)
        doomed |= stored.buried_among(stored.ids_changed(w.tx, revision), salts, buried)
        if doomed:
            erase_records(w, doomed)
        agent_erasure.erase_again(w, doomed_parts)
    journal.erased += w.removed.total()


@dataclass(frozen=True)
class Arrival:
    theirs: Bundle
    ours: Bundle | None
    action: Literal["add", "replace", "merge"]


@dataclass
class Importer:
    scope: Scope
    journal: Journal

    def run(self, incoming: Collection[Bundle]) -> None:
        # A union merge leaves a line from each side, and the later must see the earlier.
        seen: Counter[str] = Counter()
        rounds: dict[int, list[Bundle]] = {}
        for bundle in sorted(incoming, key=lambda bundle: bundle.mark.ordinal):
            rounds.setdefault(seen[bundle.record.id], []).append(bundle)
            seen[bundle.record.id] += 1
        batched = (batch for each in rounds.values() for batch in batches(each, BATCH))
        arrived = [id_ for batch in batched for id_ in self._take(batch)]
        # Only once all are in: a statement from one store may replace one from another.
        for ids in batches(arrived, BATCH):
            with self.scope.write() as w:
                supersession.follow(w, ids)

    def _take(self, batch: Sequence[Bundle]) -> list[str]:
        """Returns the ids of the records that arrived."""
        with self.scope.read() as tx:
            due = [arrival.theirs for arrival in self._arrivals(tx, batch)]
        if not due:
            return []
        with self.scope.write(prepare=[v for bundle in due for v in bundle.versions]) as w:
            arrivals = list(self._arrivals(w.tx, due))
            for arrival in arrivals:
                self._store(w, arrival)
            stored.load_rows(w.tx, {a.theirs.record.id: a.theirs.rows for a in arrivals})
            if unread := list(_unread(arrival.theirs for arrival in arrivals)):
                lessons.learn(w, unread)
            self._settle(w, arrivals)
            agent_erasure.erase_again(w, _parts(arrival.theirs for arrival in arrivals))
        self.journal.imported += len(arrivals)
        return [arrival.theirs.record.id for arrival in arrivals]

    def _arrivals(self, tx: Transaction, batch: Sequence[Bundle]) -> Iterator[Arrival]:
        found = bundles.dump(self.scope, tx, [bundle.record.id for bundle in batch])
        held = {bundle.record.id: bundle for bundle in found}
        for theirs in batch:
            ours = held.get(theirs.record.id)
            if ours and bundles.includes(ours.mark.clock, theirs.mark.clock):
                continue
            if _predates_erasure(tx, theirs):
                continue
            if ours is None:
                yield Arrival(theirs, None, "add")
            elif ours.record.kind != theirs.record.kind:
                cause = InvalidInput(f"the store has it as a {ours.record.kind}")
                raise sidecar.damaged(f"Record {ours.record.id} in {sidecar.RECORDS}", cause)
            else:
                is_newer = bundles.includes(theirs.mark.clock, ours.mark.clock)
                yield Arrival(theirs, ours, "replace" if is_newer else "merge")

    def _store(self, w: Writer, arrival: Arrival) -> None:
        if arrival.action == "merge":
            return
        theirs = arrival.theirs
        versions = [*theirs.versions[:-1], self._with_free_key(w.tx, theirs.record)]
        if arrival.action == "add":
            # Keeping its place in the order of arrival keeps a conversation's turns in order.
            w.tx.last_seq = max(w.tx.last_seq, theirs.mark.ordinal - 1)
            w.add(versions[-1])
        else:
            stored.delete_rows(w.tx, theirs.record.id)
        if arrival.action == "replace" or len(versions) > 1:
            w.rewrite(versions)
        stored.put_input_digests(w.tx, theirs.record.id, theirs.inputs)
        if isinstance(episode := theirs.record, Episode):
            before = arrival.ours.record if arrival.ours else None
            experience.on_episode(w, episode, before if isinstance(before, Episode) else None)

    def _with_free_key(self, tx: Transaction, record: Record) -> Record:
        holder = lookups.keyed(tx, record.key) if record.key else None
        if holder is None or holder[0] == record.id:
            return record
        message = f"{holder[0]} has the same key. Both are kept, this one without the key."
        self.journal.conflicts.append(Notice(sidecar.RECORDS, message, record.id))
        return replace(record, key=None)

    def _settle(self, w: Writer, arrivals: Sequence[Arrival]) -> None:
        """Marks the records as synced, once their rows are in."""
        by_id = {arrival.theirs.record.id: arrival for arrival in arrivals}
        marks = {}
        for landed in bundles.dump(self.scope, w.tx, by_id):
            arrival = by_id[landed.record.id]
            # Without a digest, the masked record goes out again in place of its line.
            digest = "" if arrival.theirs.was_masked else landed.mark.digest
            mark = replace(arrival.theirs.mark, digest=digest)
            if arrival.ours and arrival.action == "merge":
                self._merge(w, arrival.ours, arrival.theirs, landed)
                # No digest, so that the merge goes out as a change of this store's.
                clock = bundles.joined(mark.clock, arrival.ours.mark.clock)
                mark = replace(mark, clock=clock, digest="")
            marks[landed.record.id] = mark
        stored.put_marks(w.tx, marks)

    def _merge(self, w: Writer, ours: Bundle, theirs: Bundle, landed: Bundle) -> None:
        """Both changed it: outcomes add up, and neither text is lost."""
        mine, other = landed.record, theirs.record
        counted = [row["value"] for row in landed.rows.get("credits", ()) if not row["withheld"]]
        used, helped = max(
            (len(counted), round(sum(counted), 9)),
            (mine.used, mine.helped),
            (other.used, other.helped),
        )
        merged = replace(
            mine,
            used=used,
            helped=float(helped),
            pinned=mine.pinned or other.pinned,
            status="retired" if other.status == "retired" else mine.status,
        )
        w.amend(merged)
        if isinstance(merged, Fact) and isinstance(other, Fact) and merged.lesson and other.lesson:
            lessons.merge(w, merged, other)
            return
        if other.text in {version.text for version in ours.versions} or not other.text:
            return
        if mine.text not in {version.text for version in theirs.versions}:
            self.journal.conflicts.append(Notice(sidecar.RECORDS, revisions.BOTH_KEPT, mine.id))
        revisions.adopt(w, merged, other)


def _unread(incoming: Iterable[Bundle]) -> Iterator[Episode]:
    """The episodes that come from a store of format 1, which drew no lessons from them."""
    for bundle in incoming:
        is_read_or_stripped = {"first_runs", "shared_words"} & bundle.rows.keys()
        if isinstance(bundle.record, Episode) and not is_read_or_stripped:
            yield bundle.record


def _parts(incoming: Iterable[Bundle]) -> Iterator[agent_erasure.Part]:
    for episode in (version for bundle in incoming for version in bundle.versions):
        for name in experience.participants(episode) if isinstance(episode, Episode) else ():
            yield agent_erasure.Part(episode.id, name)


def _predates_erasure(tx: Transaction, bundle: Bundle) -> bool:
    """Whether it was erased, or derives from something that was."""
    ids = {bundle.record.id}
    if bundle.record.kind != "message":  # A message's sources are only its duplicates.
        ids.update(source for version in bundle.versions for source in version.sources)
    absent = ids - lookups.kinds(tx, ids).keys()
    return any(tombstones.is_buried(tx, id_.encode()) for id_ in absent)
