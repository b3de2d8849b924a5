"""`ingest`: reads everything once to see that it can be imported, then again to store it."""

import logging
import os
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import Any

import msgspec

from wellworn.api.internal import Capture, Captured, IngestParcel, Upload
from wellworn.api.request import Labels
from wellworn.api.results import Entry, Receipt
from wellworn.api.writes import AddFact, Ingest, RecordEpisode, Remember
from wellworn.base.checks import checked_list, checked_name, optional_name
from wellworn.engine.admission import REMOVED, Draft, entry_without_write, input_digest
from wellworn.engine.scope import Scope
from wellworn.errors import InvalidInput
from wellworn.facts.filing import add_fact
from wellworn.formats.imports import detect, slack
from wellworn.formats.imports.detect import checked_format, read_source
from wellworn.formats.imports.items import (
    AmbiguousDates,
    Caution,
    Ending,
    Found,
    Item,
    NotUnderstood,
    Row,
    Run,
    Skipped,
    Statement,
    Withdrawn,
    owners,
    value_of,
)
from wellworn.formats.imports.rows import rows_of_lines
from wellworn.formats.imports.sources import Source, find_sources
from wellworn.formats.imports.transcript import State
from wellworn.learn import verdicts
from wellworn.learn.steps import read_actions
from wellworn.learn.verdicts import carries_on
from wellworn.records import Episode, Message
from wellworn.store import records
from wellworn.text.cleaning import label_fields
from wellworn.write import chats, record, reports
from wellworn.write.aftermath import Written, follow
from wellworn.write.remember import BATCH, Input, MessageRun, message_digest

_log = logging.getLogger("wellworn")
_UNKNOWN_TRANSCRIPT = (
    "its rows are those of no coding agent that this release knows, so nothing was stored; "
    "a newer Wellworn may read it"
)


@dataclass
class _Survey:
    """What the first reading found."""

    voices: chats.Voices
    rows: int = 0
    found: int = 0
    scopes: set[str] = field(default_factory=set)
    """The values of the field that `scope_by` names."""
    unreadable: dict[str, Skipped] = field(default_factory=dict)
    owners: dict[str, set[str]] = field(default_factory=lambda: defaultdict(set))


def ingest(scope: Scope, request: Ingest) -> Receipt:
    path = request.path
    labels = Labels(**{name: getattr(request, name) for name in Labels.__annotations__})
    if not isinstance(path, str | os.PathLike) or not os.fspath(path):
        raise InvalidInput("path must name a file or a folder.")
    format, scope_by = checked_format(request.format), optional_name(request.scope_by, "scope_by")
    label_fields(
        labels, scope.name, scope.now(), scope.settings.zone
    )  # A bad label is no row's fault.

    if request.date_order not in (None, "dmy", "mdy"):
        raise InvalidInput("date_order must be 'dmy' (day first) or 'mdy' (month first).")
    voices = chats.Voices(optional_name(request.me, "me"), is_split=bool(scope_by))

    def sources() -> Iterator[Source | Skipped]:
        for source in files():
            if isinstance(source, Source):
                source = replace(source, date_order=request.date_order)
            yield source

    def files() -> Iterator[Source | Skipped]:
        if isinstance(request, IngestParcel):
            yield from detect.unpack(request.parcel)
            return
        found = find_sources(Path(path), avoid=scope.engine.store.database.files())
        for source in slack.with_names(found):
            if isinstance(request, Upload) and isinstance(source, Source):
                source = replace(source, place=f"upload:{source.name}")
            yield source

    survey = _Survey(voices)
    for source in sources():
        _look_over(source, format, scope_by, survey)
    if isinstance(request, IngestParcel):
        _refuse_if_unfit(Path(path), request.is_folder, survey, scope_by)
        for name in survey.scopes:
            request.check_scope(name)
    else:
        _refuse_if_unfit(Path(path), Path(path).expanduser().is_dir(), survey, scope_by)
    voices.check()
    report = request.progress or (lambda done, total: None)
    importer = Importer(scope, labels, scope_by, lambda done: report(done, survey.rows), voices)
    for source in sources():
        if isinstance(source, Source):
            source = survey.unreadable.get(source.place, source)
        importer.take(_items(source, format))
    return importer.finish()


def capture(scope: Scope, request: Capture) -> Captured:
    """Stores a part of a transcript that is still being written. Reading it again adds nothing."""
    if isinstance(request.rows, str) or not isinstance(request.rows, Iterable):
        raise InvalidInput("rows must be a list of a transcript's lines.")
    lines = checked_list(request.rows, "rows", "Capture it in parts.")
    rows = list(rows_of_lines(lines))
    try:
        state = msgspec.json.decode(request.state or "{}", type=State)
    except (ValueError, TypeError):
        raise InvalidInput("state must be what an earlier capture returned.") from None
    try:
        periods = checked_list(request.paused, "paused", "Pass only the latest.")
        paused = msgspec.convert(periods, list[tuple[float, float]])
    except ValueError:
        raise InvalidInput("paused must be a list of pairs of Unix times.") from None
    importer, opening = Importer(scope), msgspec.structs.replace(state)
    if (reader := detect.transcript_reader(rows, state)) is None:
        if any(isinstance(row, Row) for row in rows):
            importer.take([NotUnderstood("transcript", _UNKNOWN_TRANSCRIPT)])
        return Captured(importer.finish(), len(rows) if request.is_cut else 0, "", importer.warning)
    reader.paused = paused
    importer.take(judged(reader.items(rows)))
    tasks = (place for place, prompt in reversed(reader.starts) if not carries_on(prompt))
    last = next(tasks, None)
    row, state = (int(last.origin.partition("#")[0]), last.before) if last else (0, opening)
    if request.is_cut and row == 0:  # One task fills the part. Its later steps are given up.
        row, state = len(rows), reader.state
    return Captured(importer.finish(), row, msgspec.json.encode(state).decode(), importer.warning)


def _look_over(
    source: Source | Skipped, format: str | None, scope_by: str | None, survey: _Survey
) -> None:
    if isinstance(source, Skipped):
        survey.rows += 1
        survey.unreadable[source.origin] = source
        return
    before = replace(survey)
    try:
        for item in survey.voices.overheard(judged(read_source(source, format))):
            _count(item, scope_by, survey)
    except (InvalidInput, AmbiguousDates) as error:
        survey.rows, survey.found = before.rows + 1, before.found
        survey.unreadable[source.place] = Skipped(source.name, str(error).rstrip("."))


def _count(item: Item, scope_by: str | None, survey: _Survey) -> None:
    survey.rows += not isinstance(item, Caution | Withdrawn)
    if not isinstance(item, Found):
        return
    survey.found += 1
    if scope_by:
        if (owner := value_of(item.fields, scope_by)) is not None:
            survey.scopes.add(owner)
        return
    for name, owner in owners(item.fields).items():
        if len(survey.owners[name]) < 2:
            survey.owners[name].add(owner)


def _refuse_if_unfit(path: Path, is_folder: bool, survey: _Survey, scope_by: str | None) -> None:
    if survey.unreadable and not survey.found and not is_folder:
        first = next(iter(survey.unreadable.values()))
        raise InvalidInput(f"{first.origin} cannot be imported: {first.reason}.")
    if scope_by and survey.found and not survey.scopes:
        raise InvalidInput(f"No row of {path} has the field {scope_by!r}. Check scope_by.")
    for name, found in survey.owners.items():
        if len(found) > 1:
            raise InvalidInput(
                f"{path} holds the data of several users: its {name} field differs. Nothing was "
                f"stored. Give each a scope with scope_by={name!r} (--scope-by {name}), or rename "
                "the field to speaker if they are one conversation."
            )


def _items(source: Source | Skipped, format: str | None) -> Iterator[Item]:
    if isinstance(source, Skipped):
        yield source
        return
    try:
        yield from judged(read_source(source, format))
    except (InvalidInput, AmbiguousDates) as error:  # The file changed between the readings.
        yield Skipped(source.name, str(error))


# Stores what the readers found, a batch to a transaction, and accounts for every row.

_BATCH_CHARS = 2_000_000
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
        self._warnings: list[str] = []
        self.warning: str | None = None

    def take(self, items: Iterable[Item]) -> None:
        """The items of one file."""
        self._earlier_files_wait = True
        for lane in self._lanes.values():
            lane.run.start_afresh()
            lane.seen.clear()
        for item in items:
            if isinstance(item, Caution):
                self._warnings.append(f"{item.origin}: {item.reason.rstrip('.')}.")
                continue
            if isinstance(item, Withdrawn):
                self._withdrawn.add(item.key)
                continue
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
                archive(lane.scope, *lane.parts.popitem())

    def finish(self) -> Receipt:
        self._flush()
        for lane in self._lanes.values():
            chats.withdraw(lane.scope, self._withdrawn)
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
        if entry := next(filter(None, (self._twin(lane, twin) for twin in item.twins)), None):
            self._entries[number] = entry
            return
        if item.formerly and self._was_erased_formerly(lane, item, labels["key"]):
            self._entries[number] = REMOVED
            return
        if isinstance(content, Message):
            self._waiting_chars += len(content.text)
            lane.messages[number] = part = lane.run.draft(replace(content, **labels))
            if item.part_of and isinstance(part, Draft) and not self._labels.key:
                lane.parts.setdefault(item.part_of, set()).add(labels["key"])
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
        """If instead the store still holds a former reading of it, the item takes its place."""
        with lane.scope.read() as tx:
            if key is None or records.keyed(tx, key):
                return False
        entry = next(filter(None, (self._twin(lane, former) for former in item.formerly)), None)
        if entry and entry.id:
            lane.corrected[entry.id] = key
        return entry == REMOVED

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


# The parts of a document that its file no longer has.


def archive(scope: Scope, document: str, present: Collection[str]) -> None:
    """Archives the document's later parts, but for those whose keys are `present`."""
    with scope.read() as tx:
        ids = [id_ for id_, key in records.keys_starting(tx, f"{document}:") if key not in present]
    if not ids:
        return
    with scope.write() as w:
        for part in records.by_id(w.tx, ids).values():
            if part.status == "active":
                # It matches no input now, so the part comes back if the file grows again.
                digest = input_digest(part.key, None)
                archived = w.revise(replace(part, status="archived"), digest)
                follow(w, [Written(archived, part, says_the_same=True)])


# Makes episodes of a transcript's turns: one for each task, with its outcome if that shows.

_KEPT_STEPS = 1000


def judged(items: Iterable[Item]) -> Iterator[Item]:
    """A turn that only says "yes" or "continue" joins the one before. Other items pass through."""
    task: list[tuple[Found, Run, Ending]] = []
    for item in items:
        if not (isinstance(item, Found) and isinstance(item.content, Run) and item.ending):
            yield item
            continue
        task.append((item, item.content, item.ending))
        if not verdicts.carries_on(item.ending.reply):
            yield from _episode(task)
            task = []


def _episode(turns: list[tuple[Found, Run, Ending]]) -> Iterator[Found]:
    steps = [step for _, run, _ in turns for step in run.steps][-_KEPT_STEPS:]
    approved = False
    for _, run, ending in turns:  # An approval stands until something more is edited.
        actions = read_actions(run.steps)
        approved &= not any(action.edits or verdicts.is_refusal(action) for action in actions)
        approved |= bool(
            run.steps and verdicts.verdict_on(actions, ending.reply, asked=ending.asked)
        )
    (first, run, _), (_, _, last) = turns[0], turns[-1]
    outcome = verdicts.outcome_of(steps, last.reply, asked=last.asked)
    if outcome is None and approved:
        outcome = True
    content = replace(run, steps=steps, outcome=outcome)
    if (steps or outcome is not None) and not reports.is_only_a_report(content):
        said = verdicts.verdict_on(read_actions(steps), last.reply, asked=last.asked)
        content = reports.with_reports(content, is_judged=approved or said is not None)
        twins = tuple(
            replace(
                twin, content=replace(content, key=twin.content.key, session=twin.content.session)
            )
            for twin in first.twins
        )
        yield replace(first, content=content, ending=None, twins=twins)
