"""Stores what the readers found, a batch to a transaction, and accounts for every row."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, fields, replace
from typing import Any

from wellworn.api.request import Labels
from wellworn.api.writes import RecordEpisode, Remember
from wellworn.base.limits import checked_name
from wellworn.core.admission import Draft, settled
from wellworn.core.scope import Scope
from wellworn.errors import InvalidInput
from wellworn.formats.imports import owners
from wellworn.formats.imports.items import Found, Item, Skipped
from wellworn.intake import episodes, leftovers
from wellworn.intake.messages import BATCH, Input, MessageRun
from wellworn.records import Episode, Message
from wellworn.results import Entry, Receipt

_BATCH_CHARS = 2_000_000
_LABELS = [label.name for label in fields(Labels)]


@dataclass
class _Lane:
    """One scope's part of an import. Drafts wait here by their row's number."""

    scope: Scope
    run: MessageRun
    messages: dict[int, Input] = field(default_factory=dict)
    episodes: dict[int, Draft[Episode]] = field(default_factory=dict)
    seen: Counter[bytes] = field(default_factory=Counter)
    parts: dict[str, set[str]] = field(default_factory=dict)
    """The keys of the parts that the file in hand has, by their document's key."""


class Importer:
    """Equal rows are counted within a file, so a rerun finds each and stores none twice."""

    def __init__(
        self,
        scope: Scope,
        labels: Labels | None = None,
        scope_by: str | None = None,
        progress: Callable[[int], None] = lambda done: None,
    ) -> None:
        self._scope, self._labels = scope, labels or Labels()
        self._scope_by, self._progress = scope_by, progress
        self._lanes: dict[str, _Lane] = {}
        self._origins: list[str] = []
        self._entries: dict[int, Entry] = {}
        self._receipts: list[Receipt] = []
        self._drafted = self._waiting_chars = 0

    def take(self, items: Iterable[Item]) -> None:
        """The items of one file."""
        for lane in self._lanes.values():
            lane.run.start_afresh()
            lane.seen.clear()
        for item in items:
            number = len(self._origins)
            self._origins.append(item.origin)
            try:
                self._draft(item, number)
            except InvalidInput as error:
                self._entries[number] = Entry("skipped", reason=str(error))
            is_full = len(self._origins) - len(self._entries) >= BATCH
            if is_full or self._waiting_chars > _BATCH_CHARS:
                self._flush()
        for lane in self._lanes.values():
            while lane.parts:
                leftovers.archive(lane.scope, *lane.parts.popitem())

    def finish(self) -> Receipt:
        self._flush()
        stored = Receipt.joined(self._receipts)
        entries = (
            replace(self._entries[number], origin=origin)
            for number, origin in enumerate(self._origins)
        )
        return Receipt.of(entries, stored.derived, stored.pending)

    def _draft(self, item: Item, number: int) -> None:
        if isinstance(item, Skipped):
            raise InvalidInput(item.reason)
        if item.expires and item.expires < self._scope.now().date():
            raise InvalidInput(f"it expired on {item.expires}")
        lane, content = self._lane_of(item), item.content
        labels = self._labels_of(item)
        self._drafted += 1
        if isinstance(content, Message):
            self._waiting_chars += len(content.text)
            lane.messages[number] = part = lane.run.draft(replace(content, **labels))
            if item.part_of and isinstance(part, Draft) and not self._labels.key:
                lane.parts.setdefault(item.part_of, set()).add(labels["key"])
            return
        work = RecordEpisode(**{**vars(content), **labels})
        draft = episodes.draft_episode(lane.scope, work, lane.run.zone)
        self._waiting_chars += sum(len(step.observation or "") for step in draft.record.steps)
        lane.episodes[number] = replace(draft, occurrence=lane.seen[draft.digest])
        lane.seen[draft.digest] += 1

    def _lane_of(self, item: Found) -> _Lane:
        name = self._scope.name
        if self._scope_by:
            if (owner := owners.value_of(item.fields, self._scope_by)) is None:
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
        self._skip_clashes(lane.scope, lane.messages)
        if lane.messages:
            self._note(lane.messages, lane.run.store(list(lane.messages.values())))
        self._skip_clashes(lane.scope, lane.episodes)
        if lane.episodes:
            drafts = list(lane.episodes.values())
            self._note(lane.episodes, episodes.store_episodes(lane.scope, drafts))

    def _skip_clashes(self, scope: Scope, waiting: dict[int, Any]) -> None:
        """A key that belongs to another kind of record costs only its own row."""
        with scope.read() as tx:
            for number, draft in list(waiting.items()):
                try:
                    if isinstance(draft, Draft) and draft.record.key:
                        settled(tx, draft)
                except InvalidInput as error:
                    self._entries[number] = Entry("skipped", reason=str(error))
                    del waiting[number]

    def _note(self, waiting: dict[int, Any], receipt: Receipt) -> None:
        self._entries.update(zip(waiting, receipt.entries, strict=True))
        self._receipts.append(Receipt(derived=receipt.derived, pending=receipt.pending))
        waiting.clear()
