"""A procedure for a kind of task."""

from dataclasses import dataclass, field
from typing import Literal, TypeAlias

from wellworn.base.values import Value
from wellworn.records.base import Record

Shape: TypeAlias = Literal["email", "id", "word", "text"]


@dataclass(frozen=True)
class SkillStep(Value):
    """A text command, or a tool's name with its `arguments`. Slots are written `<name>`."""

    action: str
    arguments: dict[str, str] | None = field(default=None, hash=False)
    condition: str | None = None
    """The step is needed only when the task, or the observation before it, shows this."""
    optional: bool = False
    """Some successes did without it."""
    repeat: bool = False
    """It may take several tries, or be needed for several values."""


@dataclass(frozen=True)
class Slot(Value):
    """A value that differs from one task to the next."""

    name: str
    source: Literal["task", "step", "choice"] = "task"
    """The task states it, an earlier step's result shows it, or the agent has to find it."""
    step: int | None = None
    """The number, from 1, of the step whose result shows it."""
    shape: Shape = "text"
    """What its values looked like."""


@dataclass(frozen=True)
class Check(Value):
    """One verdict of the audit. `passed` is `None` for a check that was not run."""

    name: str
    passed: bool | None
    note: str = ""


@dataclass(frozen=True, kw_only=True)
class Skill(Record):
    """`text` is the whole skill as Markdown; the other fields hold its parts as data."""

    kind: Literal["skill"] = "skill"
    name: str
    description: str = ""
    """When to use it."""
    capability: str | None = None
    """The key that a caller gave it. Without one, `name` is its key."""
    preconditions: tuple[str, ...] = ()
    procedure: tuple[SkillStep, ...] = ()
    slots: tuple[Slot, ...] = ()
    pitfalls: tuple[str, ...] = ()
    patterns: tuple[str, ...] = ()
    """How its tasks are worded, with slots in place of their values."""
    cues: dict[str, float] = field(default_factory=dict, hash=False)
    """The share of its tasks that use each term."""
    origin: Literal["aligned", "model", "written"] = "written"
    """What produced this version. Learning never overwrites a written one."""
    audit: tuple[Check, ...] = ()
    support: int = 0
    """How many successful episodes it stands for."""
    initial_utility: float = 0.5
    utility: float = 0.5
    """The moving average of its outcomes, starting from `initial_utility`."""
    first_version: int = 1
    """Where learning first wrote this content. After a rollback, it is lower than `version`."""
    approved_version: int | None = None
    """While a revision awaits approval, the earlier version that is still served."""
    bindings: dict[str, str] = field(default_factory=dict, hash=False)
    """In a context, the slots that the task filled. `text` and `procedure` then show the values."""

    @property
    def search_text(self) -> str:
        wordings = "\n".join(self.patterns or (self.description or self.text,))
        return f"{self.name.replace('-', ' ')}\n{wordings}"


@dataclass(frozen=True, kw_only=True)
class Lift(Value):
    """How much a record changes outcomes, from tasks where a random draw served or withheld it."""

    id: str
    served: int
    withheld: int
    estimate: float | None = None
    """The mean outcome when served, less that when withheld. `None` until both have occurred."""
    low: float = -1.0
    high: float = 1.0
    """With `low`, a 95% interval that stays valid however often it is looked at."""
    verdict: Literal["helps", "harms", "unknown"] = "unknown"
