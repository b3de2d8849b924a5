"""Stores what the readers found, a batch to a transaction, and accounts for every row."""

import logging
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, fields, replace
from datetime import datetime
from typing import Any

from wellworn.api.request import Labels
from wellworn.api.results import Entry, Receipt
from wellworn.api.writes import AddFact, RecordEpisode, Remember
from wellworn.base.checks import checked_name
from wellworn.engine.admission import REMOVED, Draft, entry_without_write
from wellworn.engine.scope import Scope
from wellworn.errors import InvalidInput
from wellworn.facts.filing import add_fact
from wellworn.formats.imports.documents import EMPTY, ROLE
from wellworn.formats.imports.items import (
    EXPECTED,
    Caution,
    Found,
    Item,
    NotUnderstood,
    Skipped,
    Statement,
    Withdrawn,
    by_reason,
    some_of,
    value_of,
)
from wellworn.formats.imports.sources import ENVIRONMENT, IGNORED, ON_PURPOSE, Folder
from wellworn.records import Episode, Message, StoredMessage
from wellworn.store import records
from wellworn.write import chats, notes, record, reports
from wellworn.write.remember import BATCH, Input, MessageRun, message_digest

_log = logging.getLogger("wellworn")
_BATCH_CHARS = 2_000_000
_ERASED_NOTE = Entry(
    "skipped",
    reason="it holds the text of a note that was erased; to store it, pass a key or a session",
)
_LABELS = [label.name for label in fields(Labels)]


@dataclass
class _Lane:
    """One scope's part of an import. Drafts wait here by their row's number."""

    scope: Scope
    run: MessageRun
    messages: dict[int, Input] = field(default_factory=dict)
    episodes: dict[int, Draft[Episode]] = field(default_factory=dict)
    corrected: dict[str, str] = field(default_factory=dict)
    """By the id of a record that was misread earlier, the key of the draft that corrects it."""
    replaced: set[str] = field(default_factory=set)
    """The ids of further misread records, where one draft corrects several."""
    seen: Counter[bytes] = field(default_factory=Counter)


@dataclass(frozen=True)
class _File:
    name: str
    place: str
    rows: range


class Importer:
    """Equal rows are counted within a file, so a rerun finds each and stores none twice."""

    def __init__(
        self,
        scope: Scope,
        labels: Labels | None = None,
        scope_by: str | None = None,
        progress: Callable[[int], None] = lambda done: None,
        voices: chats.Voices | None = None,
    ) -> None:
        self._voices = voices or chats.Voices()
        self._withdrawn: set[str] = set()
        self._scope, self._labels = scope, labels or Labels()
        self._scope_by, self._progress = scope_by, progress
        self._lanes: dict[str, _Lane] = {}
        self._origins: list[str] = []
        self._entries: dict[int, Entry] = {}
        self._receipts: list[Receipt] = []
        self._drafted = self._waiting_chars = 0
        self._earlier_files_wait = False
        self._place, self._is_file_erased = "", False
        self._warnings: list[str] = []
        self._files: list[_File] = []
        self._note_parts: dict[int, tuple[str, datetime | None]] = {}  # The scope and the date.
        self._unread: set[int] = set()  # The rows that were skipped for a fault.
        self.warning: str | None = None

    def take(self, items: Iterable[Item]) -> None:
        """The items of one file."""
        self._earlier_files_wait, self._is_file_erased = True, False
        for lane in self._lanes.values():
            lane.run.start_afresh()
            lane.seen.clear()
        for item in items:
            if isinstance(item, Caution):
                self._warnings.append(f"{item.origin}: {item.reason.rstrip('.')}.")
                continue
            if isinstance(item, Withdrawn):
                self._withdrawn.add(item.key)
                if (whole := item.whole_file) and not self._scope_by:
                    self._is_file_erased |= self._twin(self._lane_of(whole), whole) == REMOVED
                continue
            number = len(self._origins)
            self._origins.append(item.origin)
            try:
                self._draft(item, number)
            except InvalidInput as error:
                self._entries[number] = Entry("skipped", reason=str(error))
                self._unread.add(number)
            is_full = len(self._origins) - len(self._entries) >= BATCH
            if is_full or self._waiting_chars > _BATCH_CHARS:
                self._flush()

    def take_file(self, name: str, place: str, items: Iterable[Item]) -> None:
        """`take`, for a whole file, which `finish_files` then accounts for."""
        start, self._place = len(self._origins), place
        self.take(items)
        self._files.append(_File(name, place, range(start, len(self._origins))))

    def finish_files(self, folder: Folder | None) -> Receipt:
        """Retires the notes that have gone, and warns of each file that gave nothing."""
        self._flush()
        retired: list[Entry] = []
        if not self._labels.key:  # The caller's keys number the rows, and name no file.
            seen = [self._seen(file) for file in self._files]
            scopes = [lane.scope for lane in self._lanes.values()]
            for scope in scopes if self._scope_by else [self._scope]:
                changes = notes.settle(scope, seen, folder)
                retired += changes.retired
                self._warnings += changes.warnings
                for number in self._note_parts:
                    if (id_ := self._entries[number].id) in changes.restored:
                        self._entries[number] = Entry("revised", id_, "it has come back")
        for lane in self._lanes.values():
            retired += chats.withdraw(lane.scope, self._withdrawn, lane.replaced)
        faults = ((file.name, fault) for file in self._files if (fault := self._fault(file)))
        for reason, names in by_reason(faults).items():
            self._warnings.append(f"Nothing was read from {some_of(names)}: {reason}.")
        return replace(self.finish(), retired=tuple(retired))

    def _fault(self, file: _File) -> str | None:
        """Why nothing of a file could be read, if that is so."""
        if not file.rows:
            return "it holds no message, task or text"
        if not self._unread.issuperset(file.rows):
            return None
        skips = by_reason(("", self._entries[number].reason or "") for number in file.rows)
        reason = max(skips, key=lambda reason: len(skips[reason]))
        if reason in EXPECTED:
            return None
        if len(file.rows) > 1:
            return f"every row was skipped, most often because {reason}"
        return None if reason in ON_PURPOSE else reason

    def _seen(self, file: _File) -> notes.Seen:
        faults = {self._entries[number].reason for number in file.rows if number in self._unread}
        if faults & {IGNORED, ENVIRONMENT}:
            return notes.Seen(file.place, "ignored")
        seen = notes.Seen(file.place, "unread" if faults - {EMPTY} or not file.rows else "read")
        for number in file.rows:
            entry = self._entries[number]
            if entry.id and number in self._note_parts:
                scope, at = self._note_parts[number]
                seen.parts.setdefault(scope, {})[entry.id] = notes.Part(entry, at)
        return seen

    def finish(self) -> Receipt:
        self._flush()
        self._warnings += self._voices.warnings()
        stored = Receipt.joined(self._receipts)
        entries = (
            replace(self._entries[number], origin=origin)
            for number, origin in enumerate(self._origins)
        )
        receipt = Receipt.of(entries, stored.derived, stored.pending)
        return replace(receipt, warnings=tuple(dict.fromkeys(self._warnings)))

    def _draft(self, item: Found | Skipped, number: int) -> None:
        if isinstance(item, NotUnderstood):
            self.warning = f"{item.origin}: {item.reason}."
            _log.warning("%s", self.warning)
        if isinstance(item, Skipped):
            raise InvalidInput(item.reason)
        if item.expires and item.expires < self._scope.now().date():
            raise InvalidInput(f"it expired on {item.expires}")
        lane = self._lane_of(item)
        item = self._voices.with_role(lane.scope, item)
        content, labels = item.content, self._labels_of(item)
        self._drafted += 1
        if item.part_of:
            self._note_parts[number] = (lane.scope.name, None)
        if entry := next(filter(None, (self._twin(lane, twin) for twin in item.twins)), None):
            self._entries[number] = entry
            return
        if self._was_erased_formerly(lane, item, labels["key"]):
            self._entries[number] = REMOVED
            return
        if isinstance(content, Message):
            self._waiting_chars += len(content.text)
            part = lane.run.draft(replace(content, **labels))
            if item.part_of and isinstance(part, Draft):
                if self._is_erased_note(lane, part.record):
                    self._entries[number] = _ERASED_NOTE
                    return
                if content.at:
                    self._note_parts[number] = (lane.scope.name, part.record.at)
            lane.messages[number] = part
            return
        if isinstance(content, Statement):
            receipt = add_fact(lane.scope, AddFact(**{**vars(content), **labels}))
            self._entries[number] = receipt.entries[0]
            return
        work = RecordEpisode(**{**vars(content), **labels})
        draft = record.draft_episode(lane.scope, work, lane.run.zone)
        self._waiting_chars += sum(len(step.observation or "") for step in draft.record.steps)
        lane.episodes[number] = replace(draft, occurrence=lane.seen[draft.digest])
        lane.seen[draft.digest] += 1

    def _was_erased_formerly(self, lane: _Lane, item: Found, key: str | None) -> bool:
        """Whether it was erased as the first release read it.

        If the store still holds that reading instead, the item is set to take its place.
        """
        if key is None or not (item.formerly or self._is_file_erased):
            return False
        with lane.scope.read() as tx:
            if records.keyed(tx, key):
                return False
        entries = [self._twin(lane, former) for former in item.formerly]
        if self._is_file_erased or REMOVED in entries:
            return True
        if ids := list(dict.fromkeys(entry.id for entry in entries if entry and entry.id)):
            lane.corrected[ids[0]] = key
            lane.replaced.update(ids[1:])
        return False

    def _is_erased_note(self, lane: _Lane, note: StoredMessage) -> bool:
        is_stored_anew = self._labels.key or self._labels.session
        if note.role != ROLE or is_stored_anew or not self._place:
            return False
        return notes.was_erased(lane.scope, self._place, note)

    def _twin(self, lane: _Lane, twin: Found) -> Entry | None:
        """What to say of an item, if the store has this other form of it or has erased that."""
        if self._earlier_files_wait:
            self._earlier_files_wait = False
            self._flush()
        labels, content = self._labels_of(twin), twin.content
        if isinstance(content, Message):
            try:
                draft = lane.run.draft(replace(content, **labels))
            except InvalidInput:  # Then it was never stored in that form.
                return None
            if not isinstance(draft, Draft):
                return None
            # The release that stored it masked fewer fields of its metadata.
            unmasked = replace(draft.record, metadata=labels["metadata"])
            earlier = replace(draft, digest=message_digest(unmasked, draft.is_dated))
            with lane.scope.read() as tx:
                return entry_without_write(tx, draft) or entry_without_write(tx, earlier)
        work = RecordEpisode(**{**vars(content), **labels})
        task = record.draft_episode(lane.scope, work, lane.run.zone)
        task = replace(task, occurrence=lane.seen[task.digest])
        lane.seen[task.digest] += 1
        with lane.scope.read() as tx:
            held = records.by_key(tx, task.record.key or "")
            if not isinstance(held, Episode):
                return entry_without_write(tx, task)
        # The outcome may differ: it depends on what the user said next.
        ours, theirs = ([(s.action, s.arguments) for s in e.steps] for e in (task.record, held))
        is_same = held.text == task.record.text and ours == theirs[: len(ours)]
        return Entry("unchanged", held.id) if is_same else None

    def _lane_of(self, item: Found) -> _Lane:
        name = self._scope.name
        if self._scope_by:
            if (owner := value_of(item.fields, self._scope_by)) is None:
                raise InvalidInput(f"it has no {self._scope_by}")
            name = checked_name(owner, self._scope_by)
        if name not in self._lanes:
            scope = Scope(self._scope.engine, name)
            self._lanes[name] = _Lane(scope, MessageRun(scope, Remember(()), imported=True))
        return self._lanes[name]

    def _labels_of(self, item: Found) -> dict[str, Any]:
        """The file's own labels, then the caller's, then those that the reader made up."""
        given = vars(self._labels) | {
            "key": self._labels.key and f"{self._labels.key}[{self._drafted}]"
        }
        labels = {
            name: getattr(item.content, name) or given[name] or item.made_up.get(name)
            for name in _LABELS
        }
        if isinstance(self._labels.metadata, Mapping) and item.content.metadata:
            labels["metadata"] = {**self._labels.metadata, **item.content.metadata}
        return labels

    def _flush(self) -> None:
        for lane in self._lanes.values():
            if lane.messages or lane.episodes:
                self._store(lane)
        self._waiting_chars = 0
        self._progress(len(self._entries))

    def _store(self, lane: _Lane) -> None:
        chats.give_keys(lane.scope, lane.corrected)
        lane.corrected.clear()
        self._skip_clashes(lane.scope, lane.messages)
        if lane.messages:
            self._note(lane.messages, lane.run.store(list(lane.messages.values())))
        self._skip_clashes(lane.scope, lane.episodes)
        if lane.episodes:
            drafts = list(lane.episodes.values())
            self._note(lane.episodes, record.store_episodes(lane.scope, drafts))
            reports.absorb_reports(lane.scope, [draft.record for draft in drafts])

    def _skip_clashes(self, scope: Scope, waiting: dict[int, Any]) -> None:
        """A key that belongs to another kind of record costs only its own row."""
        with scope.read() as tx:
            for number, draft in list(waiting.items()):
                try:
                    if isinstance(draft, Draft) and draft.record.key:
                        entry_without_write(tx, draft)
                except InvalidInput as error:
                    self._entries[number] = Entry("skipped", reason=str(error))
                    del waiting[number]

    def _note(self, waiting: dict[int, Any], receipt: Receipt) -> None:
        self._entries.update(zip(waiting, receipt.entries, strict=True))
        self._receipts.append(Receipt(derived=receipt.derived, pending=receipt.pending))
        waiting.clear()
