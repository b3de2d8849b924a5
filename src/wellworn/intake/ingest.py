"""`ingest`: reads everything once to see that it can be imported, then again to store it."""

import json
import os
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path

from wellworn.api.internal import Capture, Captured, IngestParcel, Upload
from wellworn.api.request import Labels
from wellworn.api.writes import Ingest
from wellworn.base.limits import checked_list, optional_name
from wellworn.core.labels import label_fields
from wellworn.core.scope import Scope
from wellworn.errors import InvalidInput
from wellworn.formats.imports import claude_code, owners, parcel
from wellworn.formats.imports.detect import checked_format, read_source
from wellworn.formats.imports.items import Found, Item, Row, Skipped
from wellworn.formats.imports.sources import Source, find_sources
from wellworn.formats.imports.timestamps import AmbiguousDates, Timestamps
from wellworn.intake.importer import Importer
from wellworn.intake.tasks import judged
from wellworn.learn.replies import carries_on
from wellworn.records import Message
from wellworn.results import Receipt


@dataclass
class _Survey:
    """What the first reading found."""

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

    def sources() -> Iterator[Source | Skipped]:
        if isinstance(request, IngestParcel):
            yield from parcel.unpack(request.parcel)
            return
        for source in find_sources(Path(path), avoid=scope.engine.store.database.files()):
            if isinstance(request, Upload) and isinstance(source, Source):
                source = replace(source, place=f"upload:{source.name}")
            yield source

    survey = _Survey()
    for source in sources():
        _look_over(source, format, scope_by, survey)
    if isinstance(request, IngestParcel):
        _refuse_if_unfit(Path(path), request.is_folder, survey, scope_by)
        for name in survey.scopes:
            request.check_scope(name)
    else:
        _refuse_if_unfit(Path(path), Path(path).expanduser().is_dir(), survey, scope_by)
    report = request.progress or (lambda done, total: None)
    importer = Importer(scope, labels, scope_by, lambda done: report(done, survey.rows))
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
    items = list(judged(claude_code.read(_rows(lines), Timestamps(lambda: ()))))
    importer = Importer(scope)
    importer.take(items)
    starts = (int(item.origin) for item in items if _starts_a_task(item))
    return Captured(importer.finish(), max(starts, default=0))


def _rows(lines: Iterable[str]) -> Iterator[Row | Skipped]:
    """Each row's origin is its index. A line that is still being written is skipped."""
    for index, line in enumerate(lines):
        try:
            fields = json.loads(line)
        except (ValueError, TypeError, RecursionError):
            fields = None
        yield Row(str(index), fields) if isinstance(fields, dict) else Skipped(str(index), "")


def _starts_a_task(item: Item) -> bool:
    content = item.content if isinstance(item, Found) else None
    return isinstance(content, Message) and content.role == "user" and not carries_on(content.text)


def _look_over(
    source: Source | Skipped, format: str | None, scope_by: str | None, survey: _Survey
) -> None:
    if isinstance(source, Skipped):
        survey.rows += 1
        survey.unreadable[source.origin] = source
        return
    before = replace(survey)
    try:
        for item in judged(read_source(source, format)):
            _count(item, scope_by, survey)
    except (InvalidInput, AmbiguousDates) as error:
        survey.rows, survey.found = before.rows + 1, before.found
        survey.unreadable[source.place] = Skipped(source.name, str(error).rstrip("."))


def _count(item: Item, scope_by: str | None, survey: _Survey) -> None:
    survey.rows += 1
    if not isinstance(item, Found):
        return
    survey.found += 1
    if scope_by:
        if (owner := owners.value_of(item.fields, scope_by)) is not None:
            survey.scopes.add(owner)
        return
    for name, owner in owners.owners(item.fields).items():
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
