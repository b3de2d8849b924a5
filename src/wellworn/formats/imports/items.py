"""What readers take in and give out."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from datetime import date
from typing import Any, TypeAlias

from wellworn.errors import InvalidInput
from wellworn.records import Message, Outcome


@dataclass(frozen=True)
class Row:
    """A JSON object, or a table's row by column name."""

    origin: str
    fields: Mapping[str, Any]
    from_table: bool = False
    """Its values are all text, whatever they stand for."""


@dataclass(frozen=True)
class Skipped:
    origin: str
    reason: str


@dataclass(frozen=True)
class Run:
    """A task that an agent worked on, in the terms of `record`."""

    task: str
    outcome: Outcome = None
    steps: list[Any] = field(default_factory=list)
    agent: str | None = None
    capability: str | None = None
    features: Mapping[str, Any] | None = None
    partners: list[str] = field(default_factory=list)
    lesson: str | None = None
    importance: float | None = None
    at: str | None = None
    session: str | None = None
    key: str | None = None
    domain: str | None = None
    metadata: Mapping[str, Any] | None = None


@dataclass(frozen=True)
class Ending:
    """How a turn of a transcript ended."""

    reply: str
    """What the user said next, if anything."""
    asked: bool
    """The agent's last words were a question."""


@dataclass(frozen=True)
class Found:
    origin: str
    content: Message | Run
    fields: Mapping[str, Any] = field(default_factory=dict)
    """What the file says about it, which is where its owner is looked up."""
    made_up: Mapping[str, str] = field(default_factory=dict)
    """Labels of the reader's own making. They yield to the caller's."""
    expires: date | None = None
    part_of: str | None = None
    """The key of the document, whose later parts are keyed `key:2`, `key:3` and so on."""
    ending: Ending | None = None
    """Given with a transcript's run, whose outcome is yet to be judged."""


Item: TypeAlias = Found | Skipped


def each_row(
    rows: Iterable[Row | Skipped], read: Callable[[Row], Iterable[Item]]
) -> Iterator[Item]:
    """Reads rows one by one, so that a malformed row costs only itself."""
    for row in rows:
        if isinstance(row, Skipped):
            yield row
            continue
        try:
            yield from read(row)
        except InvalidInput as error:
            yield Skipped(row.origin, str(error))
