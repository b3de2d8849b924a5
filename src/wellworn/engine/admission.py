"""Decides whether an input is new, a new version, a repeat, or something that was removed."""

import hashlib
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Generic

import msgspec

from wellworn.api.results import Entry
from wellworn.engine.writer import IDENTITY_BYTES, R, Writer
from wellworn.errors import InvalidInput
from wellworn.records import Kind, Record, StoredMessage
from wellworn.store import records, replacements, sleep, tombstones
from wellworn.store.transaction import Transaction

REMOVED = Entry(
    "skipped",
    reason="it was erased or forgotten; only under another key or session is it stored again",
)


def input_digest(identity: object, rest: object) -> bytes:
    """Hashes an input in two halves: its identity (who said or did what), then the rest.

    A tombstone can then match on the identity alone.
    """
    encoded = (msgspec.json.encode(part, order="sorted") for part in (identity, rest))
    return b"".join(hashlib.blake2b(part, digest_size=IDENTITY_BYTES).digest() for part in encoded)


@dataclass(frozen=True)
class Draft(Generic[R]):
    """A record that has not been stored yet."""

    record: R
    digest: bytes
    occurrence: int | None = None
    """For an input that may be a rerun: how many equal inputs came before it in its run."""
    is_dated: bool = True
    """False if the caller gave no time, so that the write decides it."""


@dataclass(frozen=True)
class Admitted(Generic[R]):
    """What became of a draft."""

    entry: Entry
    record: R | None = None
    """What was stored, if anything was."""
    previous: R | None = None
    """The version that it replaced."""


def key_holder(tx: Transaction, key: str, kind: Kind) -> tuple[str | None, bytes | None]:
    """The id and input digest of the record with this key, which may not pass to another kind."""
    holder, held_by, digest = records.keyed(tx, key) or (None, kind, None)
    if held_by != kind:
        raise InvalidInput(f"The key {key!r} belongs to a {held_by}. Use another key.")
    return holder, digest


def entry_without_write(tx: Transaction, draft: Draft[R]) -> Entry | None:
    """The result for a draft that needs no write, such as a repeat; `None` if it needs one."""
    record = draft.record
    if record.key is not None:
        holder, digest = key_holder(tx, record.key, record.kind)
        if digest == draft.digest:
            return Entry("unchanged", holder)
        return REMOVED if tombstones.is_buried(tx, draft.digest[:IDENTITY_BYTES]) else None
    if draft.occurrence is None:
        return None
    if earlier := records.nth_with_digest(tx, draft.digest, draft.occurrence):
        return Entry("unchanged", earlier)
    return REMOVED if tombstones.is_buried(tx, draft.digest) else None


def admit(w: Writer, draft: Draft[R]) -> Admitted[R]:
    """Stores a draft, as a new version if its key is in use."""
    if entry := entry_without_write(w.tx, draft):
        return Admitted(entry)
    record = draft.record
    previous = records.by_key(w.tx, record.key) if record.key else None
    if not isinstance(previous, type(record)):
        record = w.clock.stamp(record, is_dated=draft.is_dated, is_revision=False)
        return Admitted(Entry("stored", record.id), w.add(record, draft.digest))
    record = w.clock.stamp(
        _in_place_of(previous, record), is_dated=draft.is_dated, is_revision=True
    )
    revised = w.revise(record, draft.digest)
    return Admitted(Entry("revised", revised.id), revised, previous)


def _in_place_of(previous: Record, record: R) -> R:
    return replace(
        record,
        id=previous.id,
        pinned=previous.pinned,
        used=previous.used,
        helped=previous.helped,
        status="retired" if previous.status == "retired" else record.status,
    )


# Messages that say the same are archived behind the latest, which lists their ids and dates.


def merge(w: Writer, survivor: StoredMessage, copies: Sequence[StoredMessage]) -> None:
    """Archives `copies`. The survivor takes over the copies that they stood for, too."""
    dates = _dates_by_source(survivor)
    for copy in copies:
        dates |= {**_dates_by_source(copy), copy.id: copy.at}
        _set_sources(w, replace(copy, status="archived"), {})
    _set_sources(w, survivor, dates)
    sleep.set_survivor(w.tx, dates, survivor.id)


def release(w: Writer, ids: Collection[str]) -> None:
    """Undoes the merges of messages that are being erased or changed. No other copy is lost."""
    if not ids:
        return
    leaving = set(ids)
    for survivor_id in {t.merged_into for t in sleep.merged_with(w.tx, ids) if t.merged_into}:
        if survivor_id in leaving:
            _dissolve_group(w, survivor_id)
        else:
            _take_out(w, survivor_id, leaving)


def _take_out(w: Writer, survivor_id: str, leaving: set[str]) -> None:
    """Removes copies from a group whose survivor stays."""
    survivor = records.get(w.tx, survivor_id)
    if isinstance(survivor, StoredMessage):
        dates = _dates_by_source(survivor)
        _set_sources(w, survivor, {id_: at for id_, at in dates.items() if id_ not in leaving})
        _unarchive(w, leaving.intersection(dates))


def _dissolve_group(w: Writer, survivor_id: str) -> None:
    """Frees the copies of a survivor that is going. The next sleep merges them again."""
    copies = [retention.record for retention in sleep.merged_with(w.tx, [survivor_id])]
    survivor = records.get(w.tx, survivor_id)
    if isinstance(survivor, StoredMessage):
        _set_sources(w, survivor, {})
    _unarchive(w, copies)


def _unarchive(w: Writer, ids: Collection[str]) -> None:
    archived = [r for r in records.by_id(w.tx, ids).values() if r.status == "archived"]
    marks = replacements.marks(w.tx, ids)
    for record in archived:
        w.amend(replace(record, status="outdated" if record.id in marks else "active"))
    sleep.set_survivor(w.tx, ids, None)
    sleep.reopen(w.tx, [record.id for record in archived])


def _dates_by_source(message: StoredMessage) -> dict[str, datetime]:
    return dict(zip(message.sources, message.repeated, strict=False))


def _set_sources(w: Writer, message: StoredMessage, dates: dict[str, datetime]) -> None:
    sources = tuple(sorted(dates, key=dates.__getitem__))
    if not set(message.sources) <= dates.keys():
        records.drop_sources(w.tx, message.id)
    w.amend(replace(message, sources=sources, repeated=tuple(dates[id_] for id_ in sources)))
