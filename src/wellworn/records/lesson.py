"""The parts of a lesson: an error, the steps that cause it, and what fixed it."""

from dataclasses import dataclass
from datetime import datetime

from wellworn.base.values import Value


@dataclass(frozen=True)
class Fix(Value):
    """What the agent ran to get past an error. With no step in it, trying again was enough."""

    before: tuple[str, ...] = ()
    """What it ran first."""
    instead: str | None = None
    """The step that worked, if it differs from the one that failed."""
    script_lines: tuple[str, ...] = ()
    """What it added to an inline script."""
    marks: tuple[str, ...] = ()
    """The commands, options and variables that make it this fix, whatever it is run on."""
    worked: int = 1
    tried: int = 1


@dataclass(frozen=True)
class Occurrence(Value):
    """One episode's meeting with the error."""

    episode: str
    at: datetime
    error: str
    step: str
    """The name of what failed, such as `pip install`."""
    particulars: tuple[str, ...] = ()
    """The names in the error that the fix uses too. With other names, it needs another fix."""
    fix: Fix | None = None
    tried_in_vain: tuple[tuple[str, ...], ...] = ()
    """The marks of each try that met the same error."""
    prevented: bool = False
    """The episode used the fix from the start, and never met the error."""


@dataclass(frozen=True)
class Trigger(Value):
    """A kind of step that gave the error, and how it went in the latest episodes that ran it."""

    key: str
    step: str
    failed: int
    runs: int
    passed_since: int = 0
    """How many episodes have run it, without the fix, since it last gave the error."""


@dataclass(frozen=True)
class Lesson(Value):
    error: str
    signature: str = ""
    """A hash that is equal when the same error recurs."""
    family: str = ""
    """A hash that is equal for errors that differ only in names."""
    triggers: tuple[Trigger, ...] = ()
    fixes: tuple[Fix, ...] = ()
    """The best first. One that has stopped working is left out."""
    occurrences: tuple[Occurrence, ...] = ()
    """The latest, oldest first."""
    edited: bool = False
    """A person wrote the fact's text, so learning changes only the counts."""
