"""`ingest`: reads everything once to see that it can be imported, then again to store it."""

import os
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path

import msgspec

from wellworn.api.internal import Capture, Captured, IngestParcel, Upload
from wellworn.api.request import Labels
from wellworn.api.results import Receipt
from wellworn.api.writes import Ingest
from wellworn.base.checks import checked_list, optional_name
from wellworn.engine.scope import Scope
from wellworn.errors import InvalidInput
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
    Withdrawn,
    owners,
    value_of,
)
from wellworn.formats.imports.rows import rows_of_lines
from wellworn.formats.imports.sources import Folder, Source, find_sources
from wellworn.formats.imports.transcript import State
from wellworn.learn import verdicts
from wellworn.learn.steps import read_actions
from wellworn.learn.verdicts import carries_on
from wellworn.records import Message
from wellworn.text.cleaning import label_fields
from wellworn.write import chats, reports
from wellworn.write.importer import Importer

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
    kept: dict[str, list[Item]] = field(default_factory=dict)
    """Documents by place, so that a PDF is not converted twice."""
    room: int = 32_000_000
    """The characters that may still be kept."""


def ingest(scope: Scope, request: Ingest) -> Receipt:
    path = request.path
    labels = Labels(**{name: getattr(request, name) for name in Labels.__annotations__})
    if not isinstance(path, str | os.PathLike) or not os.fspath(path):
        raise InvalidInput("path must name a file or a folder.")
    format, scope_by = checked_format(request.format), optional_name(request.scope_by, "scope_by")
    # Checked now, so that a bad label fails the call instead of skipping every row.
    label_fields(labels, scope.name, scope.now(), scope.settings.zone)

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
        folder = detect.folder_in(request.parcel)
        _refuse_if_unfit(Path(path), request.is_folder, survey, scope_by)
        for name in survey.scopes:
            request.check_scope(name)
    else:
        folder = Folder.at(Path(path))
        _refuse_if_unfit(Path(path), folder is not None, survey, scope_by)
    voices.check()
    report = request.progress or (lambda done, total: None)
    importer = Importer(scope, labels, scope_by, lambda done: report(done, survey.rows), voices)
    for source in sources():
        if isinstance(source, Skipped):
            place = f"{folder.place}/{source.origin}" if folder else ""
            importer.take_file(source.origin, place, [source])
            continue
        items = survey.kept.pop(source.place, None)
        unread = survey.unreadable.get(source.place)
        importer.take_file(source.name, source.place, items or _items(unread or source, format))
    return importer.finish_files(folder)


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
    kept: list[Item] | None = []
    try:
        for item in survey.voices.overheard(judged(read_source(source, format))):
            _count(item, scope_by, survey)
            if kept is not None and _can_keep(item, survey):
                kept.append(item)
            else:
                kept = None
        if kept:
            survey.kept[source.place] = kept
    except (InvalidInput, AmbiguousDates) as error:
        survey.rows, survey.found = before.rows + 1, before.found
        survey.unreadable[source.place] = Skipped(source.name, str(error).rstrip("."))


def _can_keep(item: Item, survey: _Survey) -> bool:
    if isinstance(item, Found) and item.part_of and isinstance(item.content, Message):
        survey.room -= len(item.content.text) * (1 + len(item.formerly))
        return survey.room > 0
    return isinstance(item, Caution)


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
