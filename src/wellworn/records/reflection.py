"""What an agent has learned about its own work."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any, Literal, TypeGuard

from wellworn.base.values import Value
from wellworn.records.base import Record


def is_number(value: object) -> TypeGuard[float]:
    return isinstance(value, int | float) and not isinstance(value, bool)


def is_missing(value: object) -> bool:
    return value is None or value in ("", [], {})


@dataclass(frozen=True)
class Condition(Value):
    """A yes-or-no question about a task: `name` is a feature's, or for `partner` an agent's."""

    name: str
    test: Literal["present", "equals", "among", "contains", "above", "partner"]
    value: bool | int | float | str | tuple[str, ...] | None = None

    def holds(self, features: Mapping[str, Any], partners: Collection[str] = ()) -> bool | None:
        """`None` when the task lacks the value that the question is about."""
        if self.test == "partner":
            return self.name in partners
        found = features.get(self.name)
        if self.test == "present":
            return not is_missing(found)
        if self.test == "contains":
            return isinstance(found, list) and self.value in found
        if self.test == "above":
            return found > self.value if is_number(found) and is_number(self.value) else None
        if is_missing(found):
            return None
        return found in self.value if isinstance(self.value, tuple) else bool(found == self.value)

    def describe(self, holds: bool = True) -> str:
        """One side of the question, as in "with lab_results" or "when age is above 64"."""
        if self.test == "partner":
            return f"{'with' if holds else 'without'} partner {self.name}"
        if self.test == "present" or (self.test == "equals" and self.value is True):
            return f"{'with' if holds else 'without'} {self.name}"
        verbs = {
            "equals": ("is not", "is"),
            "among": ("is not", "is"),
            "contains": ("lacks", "includes"),
            "above": ("is at most", "is above"),
        }
        value = " or ".join(self.value) if isinstance(self.value, tuple) else self.value
        return f"when {self.name} {verbs[self.test][holds]} {value}"


@dataclass(frozen=True)
class Tally(Value):
    """Some tasks, and the sum of their outcomes."""

    tasks: int = 0
    successes: float = 0.0

    @property
    def rate(self) -> float | None:
        return self.successes / self.tasks if self.tasks else None

    def __str__(self) -> str:
        return f"{round(self.successes, 1):g} of {self.tasks}"


@dataclass(frozen=True)
class Finding(Value):
    """A condition, and how tasks went on each side of it."""

    condition: Condition
    when_true: Tally
    when_false: Tally

    @property
    def gap(self) -> float:
        """The success rate where the condition holds, less the rate where it does not."""
        return (self.when_true.rate or 0.0) - (self.when_false.rate or 0.0)

    def side(self, holds: bool) -> Tally:
        return self.when_true if holds else self.when_false


@dataclass(frozen=True, kw_only=True)
class Reflection(Record):
    """An insight into the work of `agent`. Its `sources` are the episodes that support it."""

    kind: Literal["reflection"] = "reflection"
    capability: str | None = None
    finding: Finding | None = None
    """The counts behind it; `None` if a model or a custom reflector wrote it."""
