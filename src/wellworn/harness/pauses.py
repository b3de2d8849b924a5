"""Where and when the user has told the hooks to keep nothing. It lies beside the settings file."""

import time
from dataclasses import dataclass
from pathlib import Path

import msgspec

from wellworn.errors import InvalidInput
from wellworn.settings import settings_file


class Pause(msgspec.Struct, omit_defaults=True):
    """It holds for all that is under `folder`, and for the project there if that is moved.

    One that has ended is kept, since a transcript still has what was said during it.
    """

    since: float
    until: float | None = None
    folder: str | None = None
    """`None` is everywhere."""
    scope: str | None = None
    excludes: bool = False
    """The hooks say nothing either."""

    def covers(self, start: Path, scope: str | None) -> bool:
        if self.folder is None or (scope is not None and scope == self.scope):
            return True
        return start.resolve().is_relative_to(self.folder)


@dataclass(frozen=True)
class Pauses:
    """Those of one project."""

    all: tuple[Pause, ...] = ()

    @property
    def is_paused(self) -> bool:
        return any(pause.until is None for pause in self.all)

    @property
    def is_excluded(self) -> bool:
        return any(pause.until is None and pause.excludes for pause in self.all)

    @property
    def periods(self) -> list[tuple[float, float]]:
        return [(pause.since, pause.until or time.time()) for pause in self.all]


def read_pauses(start: Path, scope: str | None) -> Pauses:
    return Pauses(tuple(pause for pause in _read() if pause.covers(start, scope)))


def end_pause(folder: str | None, scope: str | None, then: Pause | None = None) -> None:
    """Ends the pause of exactly this place, if it has one, and begins another if that is given."""
    pauses = _read()
    for pause in pauses:
        is_here = pause.folder == folder or (scope and pause.scope == scope)
        if is_here and pause.until is None:
            pause.until = time.time()
    pauses += [then] if then else []
    if pauses:
        _path().parent.mkdir(parents=True, exist_ok=True)
        draft = _path().with_suffix(".draft")
        draft.write_bytes(msgspec.json.format(msgspec.json.encode(pauses)) + b"\n")
        draft.replace(_path())


def _read() -> list[Pause]:
    """A file that cannot be read stops the hooks: it may forbid what they are about to do."""
    try:
        return msgspec.json.decode(_path().read_bytes(), type=list[Pause])
    except (FileNotFoundError, NotADirectoryError):
        return []
    except msgspec.MsgspecError as error:
        raise InvalidInput(f"{_path()} is damaged ({error}). Fix it, or delete it.") from error


def _path() -> Path:
    return settings_file().with_name("pauses.json")
