"""Renders one file of a directory that was never written, from the records that it shows."""

import re
from collections.abc import Collection
from contextlib import suppress
from datetime import UTC, datetime, timedelta

from wellworn.directory import contents, layout, pages, stamps
from wellworn.directory.indexes import Link
from wellworn.directory.topics import Printer, by_topic
from wellworn.records import Record
from wellworn.store import directory as stored
from wellworn.store.transaction import Transaction

_INDEX_PAGE = re.compile(r"MEMORY\.md|index(-\d+)*\.md")
_NUMBERS = re.compile(r"(-\d+)+$")
_PERIOD = re.compile(rf"{pages.HISTORY}/(\d{{4}})-(\d\d)/(?:\1-\2-(\d\d))?")


def render(tx: Transaction, path: str, notes: Collection[str]) -> str | None:
    """A generated file below the root. `notes` has the paths that others' files take."""
    is_index = _INDEX_PAGE.fullmatch(layout.file_name(path)) is not None
    printer = Printer(notes)
    links = {place: Link.to_file(place, "", "") for place in notes}
    for topic, held in by_topic(tx, _records(tx, path, is_index)).items():
        for text, page in printer.files(tx, topic, held):
            if page.path == path:
                return stamps.without_stamp(text)
            if layout.is_memory(page.path):
                links[page.path] = Link.to_file(page.path, page.title, page.summary)
    if not is_index:
        return None
    if layout.parent(path) == pages.HISTORY:  # It lists months, so no day need be rendered.
        days = (f"{pages.day_topic(day)}.md" for day in stored.days_with_history(tx))
        links |= {place: Link.to_file(place, "", "") for place in days}
    indexes = contents.render(links, notes, [], False, only={layout.parent(path)})
    return next((stamps.without_stamp(text) for text, page in indexes if page.path == path), None)


def _records(tx: Transaction, path: str, is_index: bool) -> dict[int, Record]:
    """Those of each topic that the path could belong to, or list."""
    top = path.partition("/")[0]
    if top == layout.SKILLS:
        return stored.of_kind(tx, "skill")
    if top == pages.AGENTS:
        return stored.of_kind(tx, "reflection")
    if top == pages.FACTS:
        # `c-2.md` may be a second page of the topic `c`, or the first of `c-2`.
        stem = _NUMBERS.sub("", path.removesuffix(".md"))
        entities = stored.fact_entities(tx)
        near = {
            e for e in set(entities.values()) if _NUMBERS.sub("", pages.entity_topic(e)) == stem
        }
        return stored.with_seqs(tx, [id_ for id_, e in entities.items() if is_index or e in near])
    if period := _PERIOD.match(path):
        with suppress(ValueError, OverflowError):  # No such date.
            return _history(tx, int(period[1]), int(period[2]), int(period[3] or 0))
    return {}


def _history(tx: Transaction, year: int, month: int, day: int) -> dict[int, Record]:
    """Of one day, or with `day` 0 of the whole month."""
    start = datetime(year, month, day or 1, tzinfo=UTC)
    stop = start + timedelta(days=1) if day else (start + timedelta(days=31)).replace(day=1)
    return stored.history_between(tx, start, stop)
