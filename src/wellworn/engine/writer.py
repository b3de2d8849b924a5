"""The only way that records change. A record, its passages and its vectors commit together."""

import logging
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import replace
from datetime import datetime, timedelta
from typing import Protocol, TypeVar

from wellworn.base.times import from_micros, queue_time, to_micros
from wellworn.engine.engine import Engine, VectorSpace
from wellworn.index import cache
from wellworn.index.passages import cut, title_of
from wellworn.models.protocols import EmbedderDown
from wellworn.records import Record
from wellworn.settings import Settings
from wellworn.store import jobs, origins, passages, records, scopes, sleep, tombstones
from wellworn.store.handle import HeldScopes
from wellworn.store.passages import Passage, Span
from wellworn.store.transaction import Transaction

R = TypeVar("R", bound=Record)

IDENTITY_BYTES = 8
"""An input's digest starts with this many bytes that stand for who said what, and where."""

#: If a scope's last write is further ahead of the clock than this, its date is taken to be wrong.
_MAX_SKEW = timedelta(hours=1)
TICK = timedelta(microseconds=1)

_LAST_WRITE = "last write"

_log = logging.getLogger("wellworn")


def identities(tx: Transaction, ids: Collection[str]) -> list[bytes]:
    """The hashes by which a rerun or an old folder could bring these records back."""
    digests = records.digests(tx, ids)
    inputs = {*digests, *(digest[:IDENTITY_BYTES] for digest in digests)}
    return [*inputs, *(id_.encode() for id_ in ids)]


class Named(Protocol):
    @property
    def name(self) -> str: ...


class PassageMaker:
    """Cuts records into passages, embedding each distinct text once."""

    def __init__(self, space: VectorSpace) -> None:
        self._space = space
        self.met_outage = False
        self._vectors: dict[str, bytes | None] = {}
        self._cuts: dict[tuple[str, str, datetime, str], list[tuple[Passage, str]]] = {}

    @property
    def has_passages(self) -> bool:
        return bool(self._vectors)

    def unembedded(self, batch: Iterable[Record]) -> list[str]:
        texts = dict.fromkeys(text for record in batch for _, text in self._cut(record))
        return [text for text in texts if text not in self._vectors]

    def prepare(self, batch: Iterable[Record]) -> None:
        """Embeds, in one call, the texts that have no vector yet. In an outage they get none."""
        missing = self.unembedded(batch)
        if missing and not self.met_outage:
            try:
                self._vectors.update(zip(missing, self._space.pack(missing), strict=True))
                return
            except EmbedderDown as outage:
                _log.warning("%s. The write is kept, and gets its vectors later.", outage)
                self.met_outage = True
        self._vectors.update(dict.fromkeys(missing))

    def reuse(self, versions: Iterable[Record], stored: dict[tuple[int, int], bytes]) -> None:
        """Takes stored vectors, by version and start, so as not to embed their text again."""
        for record in versions:
            for passage, text in self._cut(record):
                if vector := stored.get((record.version, passage.start)):
                    self._vectors[text] = self._vectors.get(text) or vector

    def passages(self, record: Record) -> list[Passage]:
        self.prepare([record])
        return [replace(passage, vector=self._vectors[text]) for passage, text in self._cut(record)]

    def _cut(self, record: Record) -> list[tuple[Passage, str]]:
        if record.status == "forgotten":
            return []
        key = (record.id, record.search_text, record.at, title_of(record))
        if key not in self._cuts:
            self._cuts[key] = cut(record)
        return self._cuts[key]


class Commit:
    """One database transaction, with a writer for each scope that it reaches."""

    def __init__(self, engine: Engine, held: HeldScopes, maker: PassageMaker) -> None:
        self.engine, self.maker = engine, maker
        self.now = engine.now()
        self.callbacks: list[Callable[[], object]] = []
        self.erasing = False
        self._held = held
        self._writers: dict[str, Writer] = {}

    def writer(self, name: str) -> "Writer":
        if name not in self._writers:
            tx = self._held.lock(name)
            self.engine.space.check(tx.embedder)
            self._writers[name] = Writer(self, tx)
        return self._writers[name]

    def finish(self) -> None:
        """Each scope's bookkeeping, just before the transaction commits."""
        if self.erasing and any(writer.tx.changed for writer in self._writers.values()):
            self.engine.store.owe_scrub(self._held.own.connection)
        for writer in self._writers.values():
            if writer.tx.changed:
                writer.clock.save()
                if self.maker.met_outage:
                    writer.enqueue("embed", [None], writer.settings.job_retry_delay)
                cache.pack_due_blocks(writer.tx)
            scopes.finish_write(writer.tx)

    def announce(self) -> None:
        """What waits until after the commit: an owed scrub, and the callbacks."""
        self.engine.store.retry_scrub()
        for callback in self.callbacks:
            callback()


class Writer:
    """Changes one scope's records inside a transaction."""

    def __init__(self, commit: Commit, tx: Transaction) -> None:
        self._commit = commit
        self.tx = tx
        self.name = tx.name
        self.engine = commit.engine
        self.clock = WriteClock(tx, commit.now)
        self.now = self.clock.now
        #: The kind and the last version of each record that this write has removed, by id.
        self.removed: dict[str, tuple[str, int]] = {}

    @property
    def settings(self) -> Settings:
        return self.engine.settings_with(self.tx.settings)

    def into(self, scope: Named | str) -> "Writer":
        """A writer on another scope, in the same transaction. See `Scope.write`."""
        return self._commit.writer(scope if isinstance(scope, str) else scope.name)

    def after_commit(self, callback: Callable[[], object]) -> None:
        self._commit.callbacks.append(callback)

    def enqueue(self, kind: str, ids: Sequence[str | None], delay: timedelta) -> None:
        """Queues a job for each record, or with `None` for the whole scope. See `jobs.py`."""
        jobs.add(self.tx, kind, ids, queue_time(), queue_time(delay))
        self.wake_worker()

    def wake_worker(self) -> None:
        if self.engine.settings.background and self.settings.background:
            self.after_commit(lambda: self.engine.wake(self.name))

    def passages(self, record: Record) -> list[Passage]:
        """The record's passages as they would be stored, vectors included."""
        return self._commit.maker.passages(record)

    def add(self, record: R, digest: bytes | None = None) -> R:
        """Stores a new record and indexes it. `digest` is that of the input that it came from."""
        seq = records.insert(self.tx, record, digest)
        records.add_sources(self.tx, record.id, record.sources)
        self._index(seq, record)
        return record

    def revise(self, record: R, digest: bytes | None = None) -> R:
        """Stores `record` as the next version. The one before it held until `record.at`."""
        seq, current = self._current(record.id)
        record = replace(record, version=current.version + 1, recorded=self.now)
        records.keep_version(self.tx, current)
        records.update(self.tx, record)
        records.add_sources(self.tx, record.id, record.sources)
        if digest:
            records.set_digest(self.tx, record.id, digest)
        self._commit.maker.reuse([current], passages.vectors(self.tx, seq, current.version))
        passages.end_at(self.tx, seq, to_micros(record.at))
        cache.discard_blocks(self.tx, [seq])
        self._index(seq, record)
        return record

    def amend(self, record: R) -> R:
        """Changes status, statistics or sources in place. Its search text must be the same."""
        known = records.known_sources(self.tx, record) if record.sources else ()
        records.update(self.tx, record)
        records.add_sources(self.tx, record.id, set(record.sources).difference(known))
        return record

    def rewrite(self, versions: Sequence[R]) -> R:
        """Replaces a record's whole history, oldest first. Nothing of the old one is kept."""
        *earlier, record = versions
        seq, current = self._current(record.id)
        maker = self._commit.maker
        maker.reuse(records.history(self.tx, current), passages.vectors(self.tx, seq))
        records.update(self.tx, record)
        records.replace_versions(self.tx, record.id, earlier)
        records.drop_sources(self.tx, record.id)
        records.add_sources(self.tx, record.id, {s for v in versions for s in v.sources})
        passages.delete(self.tx, seq)
        cache.discard_blocks(self.tx, [seq])
        until = None
        for version in reversed(versions):
            if until is None or version.at < until:
                self._index(seq, version, until)
                until = version.at
        return record

    def remove(self, ids: Collection[str]) -> None:
        """Deletes records and the rows that belong to them. What derives from them stays."""
        if not ids:
            return
        if self._commit.erasing:
            self.bury(ids)
        self.removed.update(records.kinds_and_versions(self.tx, ids))
        cache.discard_blocks(self.tx, list(records.seqs(self.tx, ids).values()))
        with sleep.resizing(self.tx, ids):
            records.delete(self.tx, ids)
        scopes.trim_changes(self.tx)

    def begin_erasure(self) -> None:
        """From here on, whatever this transaction removes, in any scope, leaves a tombstone."""
        self._commit.erasing = True

    def bury(self, ids: Collection[str]) -> None:
        """Leaves tombstones for records about to be removed, so that no rerun restores them."""
        if ids:
            tombstones.bury(self.tx, [*identities(self.tx, ids), *origins.traces(self.tx, ids)])

    def _current(self, record_id: str) -> tuple[int, Record]:
        (found,) = records.select(self.tx, "id = :id", id=record_id).items()
        return found

    def _index(self, seq: int, record: Record, until: datetime | None = None) -> None:
        if made := self.passages(record):
            self.engine.space.claim(self.tx)
            span = Span(record.version, to_micros(record.at), to_micros(until) if until else None)
            passages.insert(self.tx, seq, span, made)


class WriteClock:
    """The time of a write. A scope's dates never run backwards when a clock does by a little.

    It is made under the scope's lock, so it sees the last write of every process.
    """

    def __init__(self, tx: Transaction, reading: datetime) -> None:
        self._tx = tx
        last = from_micros(scopes.get_state(tx, _LAST_WRITE, to_micros(reading - _MAX_SKEW)))
        if last > reading + _MAX_SKEW:
            last = reading - _MAX_SKEW
        self.now = reading if last <= reading else last + TICK
        self._earliest = min(last + TICK, self.now)
        #: The ids of the records that came without a date, and got theirs from this write.
        self.dated: set[str] = set()

    def stamp(self, record: R, *, is_dated: bool, is_revision: bool) -> R:
        """Moves a record that was drafted before the lock to between the last write and now."""
        recorded = self.now if is_revision else min(max(record.recorded, self._earliest), self.now)
        if not is_dated:
            self.dated.add(record.id)
        if recorded == record.recorded:
            return record
        at = record.at if is_dated else recorded.astimezone(record.at.tzinfo)
        return replace(record, at=at, recorded=recorded)

    def save(self) -> None:
        if self._tx.name:  # An erased scope keeps no rows but its tombstones.
            scopes.put_state(self._tx, _LAST_WRITE, to_micros(self.now))
