"""Marks a message or a fact as outdated once a later one replaces it, and frees it again."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from datetime import datetime

from wellworn.base.limits import checked_name
from wellworn.base.times import to_micros
from wellworn.core.scope import Scope
from wellworn.core.writer import Writer
from wellworn.errors import InvalidInput, NotFound
from wellworn.facts.change.linking import Linker
from wellworn.records import SERVED_STATUSES, Fact, Record
from wellworn.store import records, replacements
from wellworn.store.replacements import Link
from wellworn.store.transaction import Transaction

_DERIVED = ("read", "doubt", "corrected")
_BATCH = 256


def replaceable(tx: Transaction, record_id: object) -> Record:
    """The record that a caller's `replaces` names."""
    record = records.get(tx, checked_name(record_id, "replaces"))
    if record is None or record.status == "forgotten":
        raise NotFound(
            f"This scope has no record {record_id!r} to replace, so nothing was stored. "
            "A shared record is replaced in its own scope."
        )
    if record.kind not in ("message", "fact"):
        raise InvalidInput(
            f"Only a message or a fact can be replaced, and {record.id} is of kind "
            f"{record.kind!r}. Nothing was stored. Correct or retire it with `update`."
        )
    return record


def declare(w: Writer, old: Record, new_id: str | None) -> None:
    """Has one record replace another on the caller's word, whatever their wording and dates."""
    new = records.get(w.tx, new_id) if new_id else None
    if new is None or new.id == old.id:  # The same key or attribute gave it a new version.
        return
    if new.status == "outdated":  # An earlier statement has come back.
        undo(w, new)
    ids = [each.id for each in _with_echoes(w.tx, old) if new.id not in (each.id, *each.sources)]
    replacements.add(w.tx, (Link(id_, "given", new.id, to_micros(new.at)) for id_ in ids))
    settle(w, ids)


def undo(w: Writer, record: Record) -> None:
    """Nothing that has been said so far will mark this record again."""
    marks = replacements.marks(w.tx, [each.id for each in _with_echoes(w.tx, record)])
    if record.id not in marks:
        return
    successor, now = marks[record.id][0], replacements.latest_time(w.tx)
    ids = [id_ for id_, mark in marks.items() if mark[0] == successor]
    replacements.delete(w.tx, replacements.of(w.tx, ids))
    replacements.add(w.tx, (Link(id_, "undone", successor, now) for id_ in ids))
    settle(w, ids)


def follow(
    w: Writer, changed: Collection[str], restated: Collection[str] = (), at: datetime | None = None
) -> None:
    """Brings the marks into line with records that were written, retired or restored.

    Those that are `restated` say something anew, so what replaced them no longer does. A fact
    keeps its date when it is stated again, so `at` says when that was.
    """
    if not (changed or restated):
        return
    found = replacements.with_seqs(w.tx, changed)
    drawn = {each.id for each in found.values() if each.kind == "fact" and each.sources}
    lapsed = [
        link
        for link in replacements.of(w.tx, {*changed, *restated})
        if link.origin != "undone"
        # A fact that was drawn from a message has its link from that message, not from its words.
        if link.record in restated or not (link.origin == "given" or link.record in drawn)
    ]
    inbound = replacements.to(w.tx, changed)
    replacements.delete(w.tx, [*lapsed, *(k for k in inbound if k.origin in _DERIVED)])
    times = replacements.filed_times(w.tx, found)
    replacements.unfile(w.tx, times)
    times = {seq: t for seq, t in times.items() if at or found[seq].id not in restated}
    if at:
        times = {seq: max(to_micros(at), times.get(seq, to_micros(at))) for seq in found}
    linker = Linker(w)
    linker.file(found, times)
    linker.relink({link.record for link in inbound}.difference(changed))
    settle(w, {*changed, *linker.touched, *(link.record for link in (*lapsed, *inbound))})


def note_new(w: Writer, new: Sequence[Record]) -> None:
    """As `follow`, for records that this write has just added, which have no links yet."""
    seqs = records.seqs(w.tx, [record.id for record in new]) if new else {}
    if seqs:
        replacements.begin_reading(w.tx, min(seqs.values()))
        linker = Linker(w)
        linker.file({seqs[record.id]: record for record in new}, {})
        settle(w, linker.touched)


def withdraw(w: Writer, ids: Collection[str]) -> None:
    """Frees what these records replaced. They have just been removed."""
    links = replacements.to(w.tx, ids)
    replacements.delete(w.tx, links)
    replacements.add(w.tx, (k._replace(successor="") for k in links if k.origin == "undone"))
    linker = Linker(w)
    linker.relink({link.record for link in links})
    settle(w, {*linker.touched, *(link.record for link in links)})


def catch_up(scope: Scope) -> None:
    """Reads the messages and facts that were stored in format 1."""
    with scope.read() as tx:
        unread = replacements.unread(tx)
    for start in unread[::_BATCH]:
        with scope.write() as w:
            found = records.by_seq(w.tx, range(start, min(start + _BATCH, unread.stop))).values()
            follow(w, [record.id for record in found if record.kind in ("message", "fact")])
            replacements.leave_unread(w.tx, range(start + _BATCH, unread.stop))


def settle(w: Writer, ids: Collection[str]) -> None:
    """Gives each record in service the status that its marks call for."""
    if not ids:
        return
    marks = replacements.marks(w.tx, ids)
    for record in records.by_id(w.tx, ids).values():
        if record.status in SERVED_STATUSES and (record.id in marks) == (record.status == "active"):
            w.amend(replace(record, status="outdated" if record.id in marks else "active"))


def _with_echoes(tx: Transaction, record: Record) -> list[Record]:
    """The record and those that say the same: a fact's messages, or a message's facts."""
    if isinstance(record, Fact):
        sources = records.by_id(tx, record.sources).values()
        return [record, *(source for source in sources if source.kind == "message")]
    drawn = records.derived_from(tx, [record.id])
    return [record, *(f for f in drawn if isinstance(f, Fact) and f.sources[-1:] == (record.id,))]
