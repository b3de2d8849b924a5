"""What `sleep` returns, and what a scope keeps of it."""

from collections import Counter
from dataclasses import dataclass, field
from datetime import datetime

from wellworn.base.values import Value
from wellworn.results import Change


@dataclass(frozen=True)
class Size(Value):
    """What a budget counts: every record that is not forgotten, and their tokens."""

    records: int = 0
    tokens: int = 0


@dataclass(frozen=True, kw_only=True)
class SleepSummary(Value):
    """A report without its changes, so without ids or anybody's words."""

    at: datetime
    seconds: float
    consolidated: int
    """How many new messages and episodes were scored."""
    size: Size
    counts: dict[str, int] = field(default_factory=dict, hash=False)
    """The number of changes with each action."""


@dataclass(frozen=True, kw_only=True)
class SleepReport(SleepSummary):
    """What one sleep did or, in a dry run, would do. `size` is what it leaves."""

    dry_run: bool = False
    changes: tuple[Change, ...] = ()

    def of(self, action: str) -> tuple[Change, ...]:
        """The changes with one action, such as `merged`, `forgotten` or `learned`."""
        return tuple(change for change in self.changes if change.action == action)

    def summary(self) -> SleepSummary:
        return SleepSummary.from_dict(vars(self))


def count_actions(changes: list[Change]) -> dict[str, int]:
    return dict(Counter(change.action for change in changes))
