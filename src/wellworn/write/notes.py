"""After an import: retires the notes that have left their file or folder, and restores those back.

Only what the import could see is judged. A file that could not be read keeps its records.
"""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from itertools import accumulate, islice
from typing import Literal, NamedTuple

from wellworn.api.results import Entry
from wellworn.base.containers import batches
from wellworn.engine.scope import Scope
from wellworn.engine.writer import Writer
from wellworn.facts import filing as facts
from wellworn.formats.imports.documents import KEY_PREFIX
from wellworn.formats.imports.items import fingerprint, some_of
from wellworn.formats.imports.sources import Folder
from wellworn.records import Record, Status
from wellworn.store import origins, records, replacements
from wellworn.store.origins import Origin
from wellworn.store.transaction import Transaction
from wellworn.write.aftermath import Written, follow
from wellworn.write.remember import BATCH

_KEY = re.compile(rf"{KEY_PREFIX}(.*):([0-9a-f]{{12}})(?::\d+)?", re.DOTALL)
_UNDECODED = re.compile("[\ud800-\udfff\ufffd]+")
IN_SERVICE = ("active", "outdated", "archived")
_MAX_GUESSES = 3_000_000


class Part(NamedTuple):
    """A record that a file has now."""

    entry: Entry
    at: datetime | None
    """The date that the file gives it."""


@dataclass
class Seen:
    """What an import found at one path."""

    place: str
    state: Literal["read", "unread", "ignored"]
    parts: dict[str, dict[str, Part]] = field(default_factory=dict)
    """By scope, then by id."""


class Changes(NamedTuple):
    retired: list[Entry]
    restored: set[str]
    warnings: list[str]


def settle(scope: Scope, seen: Sequence[Seen], folder: Folder | None) -> Changes:
    """`folder` is what was imported, or `None` if that was one file or archive."""
    with scope.read() as tx:
        known = origins.every(tx)
        untracked = _untracked(tx, known)
    parts = {id_: part for file in seen for id_, part in file.parts.get(scope.name, {}).items()}
    if not (known or untracked or parts):
        return Changes([], set(), [])
    present = list(_present(scope.name, seen, folder, known))
    placed = list(_locate({id_: untracked[id_] for id_ in untracked.keys() - parts}, seen, folder))
    gone = _gone([*known, *placed], present, seen, folder)
    # A turn of a conversation may be in several files, and is retired only with the last.
    staying = {o.record for o in known if not o.is_retired and o not in gone} | parts.keys()
    leaving = {origin.record: origin for origin in gone if origin.record not in staying}
    returned = [origin for origin in known if origin.is_retired and origin.record in parts]

    unchanged = [
        id_ for id_ in untracked if id_ in parts and parts[id_].entry.status == "unchanged"
    ]
    _read_as_now(scope, {id_: parts[id_].at for id_ in unchanged})
    restored = _restore(scope, returned)
    obsolete = [origin for origin in gone if origin.record in staying]
    added = set(present) - set(known) | {o for o in present if o.record in restored}
    if obsolete or added:
        with scope.write() as w:
            origins.delete(w.tx, obsolete)
            origins.put(w.tx, added)
    new = [id_ for id_, part in parts.items() if part.entry.status == "stored"]
    accounted = {*parts, *(origin.record for origin in placed)}
    # Only a folder's first import since the release adopts its notes, so it warns once.
    is_first = folder and (unchanged or gone.intersection(placed))
    warnings = _unplaced(scope, untracked.keys() - accounted) if is_first else []
    return Changes(_retire(scope, leaving, new, seen), restored, warnings)


def was_erased(scope: Scope, place: str, note: Record) -> bool:
    """Whether a note that the store does not hold is an erased one, renamed or edited."""
    with scope.read() as tx:
        is_held = records.keyed(tx, note.key or "")
        return not is_held and origins.was_erased(tx, _path(place), note.text)


def _path(place: str) -> tuple[str, ...]:
    """A hash for each step of a path. Any system's separators and undecodable bytes hash alike."""
    names = filter(None, re.split(r"[/\\]", _UNDECODED.sub("?", place)))
    return tuple(
        accumulate(names, lambda above, name: fingerprint(f"{above}/{name}/"), initial="-")
    )


def _present(
    scope: str, seen: Sequence[Seen], folder: Folder | None, known: Sequence[Origin]
) -> Iterator[Origin]:
    depths = {(o.record, o.path): o.depth for o in known if not o.is_retired}
    for file in seen:
        if ids := file.parts.get(scope):
            path = _path(file.place)
            depth = len(_path(folder.place) if folder else path)
            yield from (
                Origin(id_, path, min(depth, depths.get((id_, path), depth))) for id_ in ids
            )


def _gone(
    known: Sequence[Origin], present: Sequence[Origin], seen: Sequence[Seen], folder: Folder | None
) -> set[Origin]:
    states = {_path(file.place)[-1]: file.state for file in seen}
    still_there = {(origin.record, origin.path) for origin in present}
    root = folder and _path(folder.place)[-1]

    def is_gone(origin: Origin) -> bool:
        if origin.is_retired or (origin.record, origin.path) in still_there:
            return False
        if states.get(origin.path[-1]) == "read":
            return True
        along = [states.get(step) for step in origin.path]
        # What git ignores can still be imported by name, and then it stays.
        is_spared = "unread" in along or "ignored" in along[: origin.depth]
        return root in origin.path[:-1] and not is_spared

    return set(filter(is_gone, known))


def _retire(
    scope: Scope, leaving: Mapping[str, Origin], new: Sequence[str], seen: Sequence[Seen]
) -> list[Entry]:
    reasons = {
        _path(file.place)[-1]: "git ignores it" if file.state == "ignored" else "it was edited out"
        for file in (seen if leaving else ())
    }
    entries, unwanted = [], set()
    for ids in batches(sorted(leaving), BATCH):
        with scope.read() as tx:
            held = records.by_id(tx, ids).values()
        unwanted |= {record.text for record in held if record.status == "retired"}
        if not any(record.status in IN_SERVICE for record in held):
            continue
        with scope.write() as w:
            due = [r for r in records.by_id(w.tx, ids).values() if r.status in IN_SERVICE]
            set_statuses(w, [(record, "retired") for record in due])
            origins.put(w.tx, (leaving[record.id]._replace(is_retired=True) for record in due))
        for record in due:
            found = filter(None, map(reasons.get, leaving[record.id].path))
            entries.append(_entry(record, next(found, "it is no longer in the folder")))
    for ids in batches(new if unwanted else [], BATCH):
        with scope.write() as w:
            renamed = [r for r in records.by_id(w.tx, ids).values() if r.text in unwanted]
            set_statuses(w, [(record, "retired") for record in renamed])
        entries += [_entry(record, "it was retired under its old name") for record in renamed]
    return sorted(entries, key=lambda entry: entry.origin or "")


def _entry(record: Record, reason: str) -> Entry:
    file = record.metadata.get("file")
    return Entry("revised", record.id, reason, file if isinstance(file, str) else None)


def _restore(scope: Scope, returned: Sequence[Origin]) -> set[str]:
    restored: set[str] = set()
    for batch in batches(returned, BATCH):
        ids = [origin.record for origin in batch]
        with scope.read() as tx:
            active = [replace(r, status="active") for r in records.by_id(tx, ids).values()]
        with scope.write(prepare=facts.drafts(scope, facts.extract(scope.settings, active))) as w:
            due = [r for r in records.by_id(w.tx, ids).values() if r.status == "retired"]
            outdated = replacements.marks(w.tx, ids)
            set_statuses(w, [(r, "outdated" if r.id in outdated else "active") for r in due])
            origins.put(w.tx, (origin._replace(is_retired=False) for origin in batch))
        restored |= {record.id for record in due}
    return restored


def set_statuses(w: Writer, changes: Sequence[tuple[Record, Status]]) -> None:
    """Each is a new version, so that `history` shows when a note left and came back."""
    revised = [(w.revise(replace(record, status=status)), record) for record, status in changes]
    follow(w, [Written(record, previous, says_the_same=True) for record, previous in revised])


# Notes that the first release stored. Only their keys say where they were.


def _untracked(tx: Transaction, known: Sequence[Origin]) -> dict[str, tuple[str, str]]:
    """The file's name and the hash of its path, by id."""
    tracked = {origin.record for origin in known}
    keys = ((id_, key) for id_, key in records.keys_starting(tx, KEY_PREFIX) if id_ not in tracked)
    return {id_: (found[1], found[2]) for id_, key in keys if (found := _KEY.fullmatch(key))}


def _locate(
    untracked: Mapping[str, tuple[str, str]], seen: Sequence[Seen], folder: Folder | None
) -> Iterator[Origin]:
    """Tries each name in each subfolder. A subfolder that was deleted too cannot be guessed."""
    if not untracked:
        return
    places = {fingerprint(file.place): file.place for file in seen}
    wanted = {digest for _, digest in untracked.values()} - places.keys()
    if folder and wanted:
        names = {name for name, digest in untracked.values() if digest in wanted}
        guesses = (start + name for start in folder.prefixes() for name in names)
        for guess in islice(guesses, _MAX_GUESSES):
            if (digest := fingerprint(guess)) in wanted:
                places[digest] = guess
    for id_, (_, digest) in untracked.items():
        if digest in places:
            yield Origin(id_, _path(places[digest]), depth=0)


def _unplaced(scope: Scope, ids: Collection[str]) -> list[str]:
    with scope.read() as tx:
        held = [record for record in records.by_id(tx, ids).values() if record.status == "active"]
    notes = sorted(f"{record.metadata.get('file')} ({record.id})" for record in held)
    warning = (
        f"An earlier release stored {some_of(notes)} from another folder, or from a subfolder that "
        "is gone. It kept no record of which, so retire any that you no longer have."
    )
    return [warning] if notes else []


def _read_as_now(scope: Scope, dates: Mapping[str, datetime | None]) -> None:
    """Indexes them again, since their names were not searched, and corrects their dates."""
    for ids in batches(list(dates), BATCH):
        with scope.read() as tx:
            held = list(records.by_id(tx, ids).values())
        with scope.write(prepare=held) as w:
            for record in records.by_id(w.tx, ids).values():
                *earlier, _ = records.history(w.tx, record)
                w.rewrite([*earlier, replace(record, at=dates[record.id] or record.at)])
