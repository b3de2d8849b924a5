"""Messages that say the same are archived behind the latest, which lists their ids and dates."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from datetime import datetime

from wellworn.core.writer import Writer
from wellworn.records import StoredMessage
from wellworn.store import records, replacements, traces


def merge(w: Writer, survivor: StoredMessage, copies: Sequence[StoredMessage]) -> None:
    """Archives `copies`. The survivor takes over the copies that they stood for, too."""
    dates = _dates_by_source(survivor)
    for copy in copies:
        dates |= {**_dates_by_source(copy), copy.id: copy.at}
        _set_sources(w, replace(copy, status="archived"), {})
    _set_sources(w, survivor, dates)
    traces.set_survivor(w.tx, dates, survivor.id)


def release(w: Writer, ids: Collection[str]) -> None:
    """Undoes the merges of messages that are being erased or changed. No other copy is lost."""
    if not ids:
        return
    leaving = set(ids)
    for survivor_id in {t.merged_into for t in traces.merged_with(w.tx, ids) if t.merged_into}:
        if survivor_id in leaving:
            _disband(w, survivor_id)
        else:
            _take_out(w, survivor_id, leaving)


def _take_out(w: Writer, survivor_id: str, leaving: set[str]) -> None:
    survivor = records.get(w.tx, survivor_id)
    if isinstance(survivor, StoredMessage):
        dates = _dates_by_source(survivor)
        _set_sources(w, survivor, {id_: at for id_, at in dates.items() if id_ not in leaving})
        _wake(w, leaving.intersection(dates))


def _disband(w: Writer, survivor_id: str) -> None:
    """The next sleep merges the remaining copies with one another."""
    copies = [trace.record for trace in traces.merged_with(w.tx, [survivor_id])]
    survivor = records.get(w.tx, survivor_id)
    if isinstance(survivor, StoredMessage):
        _set_sources(w, survivor, {})
    _wake(w, copies)


def _wake(w: Writer, ids: Collection[str]) -> None:
    woken = [r for r in records.by_id(w.tx, ids).values() if r.status == "archived"]
    marks = replacements.marks(w.tx, ids)
    for record in woken:
        w.amend(replace(record, status="outdated" if record.id in marks else "active"))
    traces.set_survivor(w.tx, ids, None)
    traces.reopen(w.tx, [record.id for record in woken])


def _dates_by_source(message: StoredMessage) -> dict[str, datetime]:
    return dict(zip(message.sources, message.repeated, strict=False))


def _set_sources(w: Writer, message: StoredMessage, dates: dict[str, datetime]) -> None:
    sources = tuple(sorted(dates, key=dates.__getitem__))
    if not set(message.sources) <= dates.keys():
        records.drop_sources(w.tx, message.id)
    w.amend(replace(message, sources=sources, repeated=tuple(dates[id_] for id_ in sources)))
