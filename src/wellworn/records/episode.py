"""Something that was done, and how it ended."""

from dataclasses import dataclass, field
from typing import Any, Literal, TypeAlias

from wellworn.base.values import Value
from wellworn.errors import InvalidInput
from wellworn.records.base import Record

Result: TypeAlias = Literal["success", "failure", "declined", "expired"]
Event: TypeAlias = Literal["task", "observation", "action"]
Outcome: TypeAlias = bool | float | str | None

_RESULTS: dict[Result, float] = {"success": 1.0, "failure": 0.0, "declined": 0.0, "expired": 0.0}


def read_outcome(outcome: object) -> tuple[float | None, Result | None]:
    """An outcome in any accepted form, as a number from 0 to 1 and a named result."""
    if hasattr(outcome, "tolist"):
        outcome = outcome.tolist()  # A NumPy scalar.
    if outcome is None or outcome == "unknown":
        return None, None
    if isinstance(outcome, int | float) and 0 <= outcome <= 1:
        return float(outcome), "success" if outcome >= 0.5 else "failure"
    for result, value in _RESULTS.items():
        if outcome == result:
            return value, result
    raise InvalidInput(
        f"{outcome!r:.40} is not an outcome. Use a bool, a number from 0 to 1, "
        f"None or 'unknown' for not yet known, or one of: {', '.join(_RESULTS)}."
    )


@dataclass(frozen=True)
class Step(Value):
    """A text command or a tool call, and what came of it. Once stored, `outcome` is a number."""

    action: str
    observation: str | None = None
    arguments: dict[str, Any] | None = field(default=None, hash=False)
    agent: str | None = None
    outcome: Outcome = None


@dataclass(frozen=True, kw_only=True)
class Episode(Record):
    """A task (`text`) with its steps and outcome, or an observation or action of an agent."""

    kind: Literal["episode"] = "episode"
    event: Event = "task"
    steps: tuple[Step, ...] = ()
    outcome: float | None = None
    """From 0 to 1; `None` while it is not known."""
    result: Result | None = None
    capability: str | None = None
    features: dict[str, Any] = field(default_factory=dict, hash=False)
    partners: tuple[str, ...] = ()
    lesson: str | None = None
    diagnosis: str | None = None
    """Why it failed, as far as its steps show."""
    shared_with: str | None = None
    """The scope whose skill learning is offered its trace."""

    @property
    def search_text(self) -> str:
        return f"{self.text}\n{self.lesson}" if self.lesson else self.text
