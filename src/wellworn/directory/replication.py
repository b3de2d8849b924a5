"""Carries records between stores through the sidecar: erasures first, then records.

A record travels as a bundle: every version, the rows that belong to it, and a vector clock. The
clock counts the changes that each store has made. It is how a sync tells an old copy, which is
ignored, from a newer one, which is taken, and from a concurrent one, which is merged.
"""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import MISSING, dataclass, fields, replace
from datetime import datetime
from functools import cache
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta, Struct

from wellworn.agents import experience
from wellworn.api.results import Notice
from wellworn.base import checks
from wellworn.base.containers import batches
from wellworn.base.times import to_datetime
from wellworn.directory import layout, pages, sidecar
from wellworn.directory.edits import BOTH_KEPT, adopt
from wellworn.directory.layout import check_visible
from wellworn.directory.workspace import Journal
from wellworn.engine.masking import Masker, traceable
from wellworn.engine.scope import Scope
from wellworn.engine.writer import Writer
from wellworn.errors import InvalidInput
from wellworn.facts import supersession
from wellworn.learn import lessons
from wellworn.learn.skills import approval
from wellworn.learn.skills.unlearning import drop_erased_facts
from wellworn.records import Episode, Fact, Note, Record
from wellworn.store import directory as stored
from wellworn.store import outcomes, records, scopes, tombstones
from wellworn.store.directory import Mark, Rows
from wellworn.store.transaction import Transaction
from wellworn.write import erase
from wellworn.write.erase import erase_records

Count = Annotated[int, Meta(ge=0, lt=2**30)]
Clock = dict[str, int]
Lines = dict[tuple[str, frozenset[tuple[str, int]]], bytes]

REPLICA = "sync_replica"

_MAX_BYTES = 4 * checks.MAX_EPISODE_CHARS

BATCH = 500


def take_erasures(scope: Scope, data: bytes, journal: Journal) -> None:
    """What was erased anywhere is erased here."""
    salts, marks = sidecar.decode_tombstones(data)
    with scope.read() as tx:
        known_salts, known_marks = stored.erasures(tx)
        if not marks or (salts <= known_salts and marks <= known_marks):
            return
        revision, ids = tx.revision, records.all_ids(tx)
        parts = {part.identity: part for part in erase.all_parts(tx)}
    salts, buried = salts | known_salts, marks | known_marks
    # Every id is tried before the lock is taken, and under it only those written since.
    doomed = stored.buried_among(ids, salts, buried)
    doomed_parts = [parts[identity] for identity in stored.buried_among(parts, salts, buried)]
    with scope.write() as w:
        stored.add_erasures(w.tx, salts, marks - known_marks)
        doomed |= stored.buried_among(stored.ids_changed(w.tx, revision), salts, buried)
        if doomed:
            erase_records(w, doomed)
        erase.erase_parts_again(w, doomed_parts)
    journal.erased += len(w.removed)


@dataclass(frozen=True)
class Bundle:
    """A record as it travels: every version, the rows that belong to it, and its clock."""

    versions: list[Record]
    inputs: dict[int, str]
    rows: Rows
    mark: Mark
    is_marked: bool = True
    """False when it has changed in the store since its mark was saved."""
    was_masked: bool = False
    """True when its line in the sidecar holds a credential, and so has to be written again."""

    @property
    def record(self) -> Record:
        return self.versions[-1]

    def encode(self) -> bytes:
        mark, versions = self.mark, [_compact(version) for version in self.versions]
        line = _BundleLine(
            self.record.id, mark.ordinal, mark.clock, versions, self.inputs, self.rows
        )
        return msgspec.json.encode(line)


@dataclass(frozen=True)
class _Arrival:
    theirs: Bundle
    ours: Bundle | None
    action: Literal["add", "replace", "merge"]


@dataclass
class RecordImporter:
    """Adds, replaces or merges each incoming record, as the two vector clocks decide."""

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
        if arrived:  # An old folder's skill may quote a fact that has been erased since.
            with self.scope.write() as w:
                drop_erased_facts(w)

    def _take(self, batch: Sequence[Bundle]) -> list[str]:
        """Imports one batch. Returns the ids of the records that arrived."""
        with self.scope.read() as tx:
            due = [arrival.theirs for arrival in self._arrivals(tx, batch)]
        if not due:
            return []
        with self.scope.write(prepare=[v for bundle in due for v in bundle.versions]) as w:
            arrivals = list(self._arrivals(w.tx, due))
            for arrival in arrivals:
                self._store(w, arrival)
            stored.load_rows(w.tx, {a.theirs.record.id: a.theirs.rows for a in arrivals})
            if unread := list(_without_lessons(arrival.theirs for arrival in arrivals)):
                lessons.learn(w, unread)
            self._mark_synced(w, arrivals)
            erase.erase_parts_again(w, _parts(arrival.theirs for arrival in arrivals))
        self.journal.imported += len(arrivals)
        return [arrival.theirs.record.id for arrival in arrivals]

    def _arrivals(self, tx: Transaction, batch: Sequence[Bundle]) -> Iterator[_Arrival]:
        found = dump(self.scope, tx, [bundle.record.id for bundle in batch])
        held = {bundle.record.id: bundle for bundle in found}
        for theirs in batch:
            ours = held.get(theirs.record.id)
            if ours and _dominates(ours.mark.clock, theirs.mark.clock):
                continue
            if _predates_erasure(tx, theirs):
                continue
            if ours is None:
                yield _Arrival(theirs, None, "add")
            elif ours.record.kind != theirs.record.kind:
                cause = InvalidInput(f"the store has it as a {ours.record.kind}")
                raise sidecar.damaged(f"Record {ours.record.id} in {sidecar.RECORDS}", cause)
            else:
                is_newer = _dominates(theirs.mark.clock, ours.mark.clock)
                yield _Arrival(theirs, ours, "replace" if is_newer else "merge")

    def _store(self, w: Writer, arrival: _Arrival) -> None:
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
        holder = records.keyed(tx, record.key) if record.key else None
        if holder is None or holder[0] == record.id:
            return record
        message = f"{holder[0]} has the same key. Both are kept, this one without the key."
        self.journal.conflicts.append(Notice(sidecar.RECORDS, message, record.id))
        return replace(record, key=None)

    def _mark_synced(self, w: Writer, arrivals: Sequence[_Arrival]) -> None:
        """Marks the records as synced, once their rows are in."""
        by_id = {arrival.theirs.record.id: arrival for arrival in arrivals}
        marks = {}
        for landed in dump(self.scope, w.tx, by_id):
            arrival = by_id[landed.record.id]
            # Without a digest, the masked record goes out again in place of its line.
            digest = "" if arrival.theirs.was_masked else landed.mark.digest
            mark = replace(arrival.theirs.mark, digest=digest)
            if arrival.ours and arrival.action == "merge":
                self._merge(w, arrival.ours, arrival.theirs, landed)
                # No digest, so that the merge goes out as a change of this store's.
                clock = _merged_clock(mark.clock, arrival.ours.mark.clock)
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
        merged = replace(mine, used=used, helped=float(helped), pinned=mine.pinned or other.pinned)
        if other.status == "retired":
            merged = approval.with_status(merged, "retired")
        w.amend(merged)
        if isinstance(merged, Fact) and isinstance(other, Fact) and merged.lesson and other.lesson:
            lessons.merge(w, merged, other)
            return
        if other.text in {version.text for version in ours.versions} or not other.text:
            return
        if mine.text not in {version.text for version in theirs.versions}:
            self.journal.conflicts.append(Notice(sidecar.RECORDS, BOTH_KEPT, mine.id))
        adopt(w, merged, other)


def _without_lessons(incoming: Iterable[Bundle]) -> Iterator[Episode]:
    """The episodes that come from a store of format 1, which drew no lessons from them."""
    for bundle in incoming:
        is_read_or_stripped = {"first_runs", "shared_words"} & bundle.rows.keys()
        if isinstance(bundle.record, Episode) and not is_read_or_stripped:
            yield bundle.record


def _parts(incoming: Iterable[Bundle]) -> Iterator[erase.AgentPart]:
    for episode in (version for bundle in incoming for version in bundle.versions):
        if isinstance(episode, Episode):
            for name in experience.participants(episode):
                yield erase.AgentPart(episode.id, name)


def _predates_erasure(tx: Transaction, bundle: Bundle) -> bool:
    """Whether it was erased, or derives from something that was."""
    ids = {bundle.record.id}
    if bundle.record.kind != "message":  # A message's sources are only its duplicates.
        ids.update(source for version in bundle.versions for source in version.sources)
    absent = ids - records.kinds(tx, ids).keys()
    return any(tombstones.is_buried(tx, id_.encode()) for id_ in absent)


# Reading and writing bundles


class _BundleLine(Struct, frozen=True, omit_defaults=True):
    """A bundle in a shard. Fields that have their default value are left out of each version."""

    id: sidecar.Id
    order: Count
    clock: Annotated[dict[sidecar.Hex, Count], Meta(max_length=1_000)]
    versions: Annotated[list[dict[str, Any]], Meta(min_length=1)]
    inputs: dict[Count, sidecar.Hex] = {}
    rows: Rows = {}


_LINE = msgspec.json.Decoder(_BundleLine)


class _LineHeader(Struct):
    id: str
    clock: Clock


def lines_by_clock(data: bytes) -> Lines:
    """A shard's lines, by the id and the clock of each."""
    decoder = msgspec.json.Decoder(_LineHeader)
    lines = filter(bytes.strip, data.replace(b"\xef\xbb\xbf{", b"{").splitlines())
    headed = ((decoder.decode(line), line) for line in lines)
    return {(heading.id, frozenset(heading.clock.items())): line for heading, line in headed}


def _dominates(clock: Clock, other: Clock) -> bool:
    """Whether `clock` has seen every change that `other` has."""
    return all(clock.get(store, 0) >= count for store, count in other.items())


def _merged_clock(clock: Clock, other: Clock) -> Clock:
    return {name: max(clock.get(name, 0), other.get(name, 0)) for name in sorted(clock | other)}


def dump(scope: Scope, tx: Transaction, ids: Collection[str]) -> list[Bundle]:
    """These records as they are in the store. A changed one's clock has moved on by one."""
    # With its path, so that a copy of a store's file counts its changes apart from the original.
    store_name = pages.digest(
        f"{scopes.get_state(tx, REPLICA)}{scope.engine.store.database.files()}", 4
    )
    marks, inputs, rows = (
        stored.marks(tx, ids),
        stored.input_digests(tx, ids),
        stored.dump_rows(tx, ids),
    )
    bundles = []
    for seq, record in stored.with_seqs(tx, ids).items():
        versions = records.history(tx, record) if record.version > 1 else [record]
        content = (versions, inputs[record.id], rows[record.id])
        digest = pages.digest(msgspec.json.encode(content), 8)
        mark = marks.get(record.id) or Mark({}, "", seq)
        is_marked = mark.digest == digest
        if not is_marked:
            ticked = {store_name: mark.clock.get(store_name, 0) + 1}
            mark = Mark(_merged_clock(mark.clock, ticked), digest, mark.ordinal)
        bundles.append(Bundle(*content, mark, is_marked))
    return bundles


@cache
def _defaults(kind: str) -> dict[str, Any]:
    return {
        f.name: f.default if f.default_factory is MISSING else f.default_factory()
        for f in fields(Record.classes[kind])
        if f.name != "kind"
    }


def _compact(record: Record) -> dict[str, Any]:
    defaults = _defaults(record.kind)
    return {
        name: value
        for name, value in vars(record).items()
        if name not in ("id", "scope") and value != defaults.get(name, MISSING)
    }


def decode(scope: Scope, data: bytes, path: str) -> Iterator[Bundle]:
    """A shard's bundles, held to the limits and the masking of any other write."""
    for line in sidecar.decode_lines(data, path, _LINE):
        try:
            given = [checks.checked_data(v, "a record", _MAX_BYTES) for v in line.versions]
            masked = Masker().fields(given)
            masker = Masker(traceable(given, masked))
            versions = [_version(scope, line.id, version) for version in masked]
            _check_history(versions)
            given_rows = {name: _rows(scope, line.id, name, of) for name, of in line.rows.items()}
            rows = {name: _masked_rows(masker, name, each) for name, each in given_rows.items()}
        except (InvalidInput, msgspec.MsgspecError, ValueError, TypeError) as error:
            raise sidecar.damaged(f"{path}, at record {line.id},", error) from error
        mark, was_masked = Mark(line.clock, "", line.order), (masked, rows) != (given, given_rows)
        yield Bundle(versions, line.inputs, rows, mark, was_masked=was_masked)


def _version(scope: Scope, record_id: str, values: Mapping[str, Any]) -> Record:
    record = Record.from_dict({**values, "id": record_id, "scope": scope.name})
    checks.checked_text(record.text, "text")
    checks.checked_data(record.metadata, "metadata")
    for name, value in vars(record).items():
        if name in ("session", "key", "domain", "agent"):
            checks.optional_name(value, name)
        elif isinstance(value, datetime) and value != to_datetime(value):
            raise InvalidInput(f"{name} has no time zone")
        elif isinstance(value, int) and not 0 <= value < 2**31:
            raise InvalidInput(f"{name} is out of range")
    if isinstance(record, Note):
        check_visible(record.path)
        if not layout.is_memory(record.path):
            raise InvalidInput("a note's path must be that of a Markdown file")
    if isinstance(record, Episode) and record.shared_with not in _reachable(scope):
        return replace(record, shared_with=None)
    return record


def _reachable(scope: Scope) -> set[str]:
    """The scopes that the handle reads. A sidecar cannot open a way into any other."""
    return {other.name for other in scope.readable}


def _masked_rows(masker: Masker, name: str, rows: list[dict[str, Any]]) -> list[dict[str, Any]]:
    return [masker.row(row, stored.carried()[name]) for row in rows]


def _check_history(versions: list[Record]) -> None:
    numbers = [version.version for version in versions]
    if numbers != sorted(set(numbers)) or len({version.kind for version in versions}) > 1:
        raise InvalidInput("its versions are out of order, or of several kinds")


def _rows(scope: Scope, id_: str, name: str, rows: list[dict[str, Any]]) -> list[dict[str, Any]]:
    if (table := stored.carried().get(name)) is None:
        raise InvalidInput(f"{name!r:.40} is not a table that travels")
    rows = [checks.checked_data(row, name, _MAX_BYTES) for row in rows]
    for row in rows:
        table.from_json(stored.whole_row(table, row, id_))
        if name == "servings":
            shown = outcomes.decode_served(row["served"], scope.name)
            within = [entry for entry in shown if entry.scope in _reachable(scope)]
            row["served"] = outcomes.encode_served(within, scope.name)
    return rows
