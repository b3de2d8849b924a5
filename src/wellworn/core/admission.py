"""Decides whether an input is new, a new version, a repeat, or something that was removed."""

import hashlib
from dataclasses import dataclass, replace
from typing import Generic

import msgspec

from wellworn.core.writer import IDENTITY_BYTES, R, Writer
from wellworn.errors import InvalidInput
from wellworn.records import Kind, Record
from wellworn.results import Entry
from wellworn.store import lookups, records, tombstones
from wellworn.store.transaction import Transaction

REMOVED = Entry(
    "skipped",
    reason="it was erased or forgotten; only under another key or session is it stored again",
)


def input_digest(identity: object, rest: object) -> bytes:
    """Hashes an input in two halves: who said or did what, then its other particulars."""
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
    entry: Entry
    record: R | None = None
    """What was stored, if anything was."""
    previous: R | None = None
    """The version that it replaced."""


def key_holder(tx: Transaction, key: str, kind: Kind) -> tuple[str | None, bytes | None]:
    """The id and input digest of the record with this key, which may not pass to another kind."""
    holder, held_by, digest = lookups.keyed(tx, key) or (None, kind, None)
    if held_by != kind:
        raise InvalidInput(f"The key {key!r} belongs to a {held_by}. Use another key.")
    return holder, digest


def settled(tx: Transaction, draft: Draft[R]) -> Entry | None:
    """What to say of a draft that needs no write; `None` if it needs one."""
    record = draft.record
    if record.key is not None:
        holder, digest = key_holder(tx, record.key, record.kind)
        if digest == draft.digest:
            return Entry("unchanged", holder)
        return REMOVED if tombstones.is_buried(tx, draft.digest[:IDENTITY_BYTES]) else None
    if draft.occurrence is None:
        return None
    if earlier := lookups.nth_with_digest(tx, draft.digest, draft.occurrence):
        return Entry("unchanged", earlier)
    return REMOVED if tombstones.is_buried(tx, draft.digest) else None


def admit(w: Writer, draft: Draft[R]) -> Admitted[R]:
    """Stores a draft, as a new version if its key is in use."""
    if entry := settled(w.tx, draft):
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
