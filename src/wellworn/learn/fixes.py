"""Reads one episode for its errors, and for what the agent did that got past each.

The evidence for a fix is a retry: a later step with the same goal that did not meet the error.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field

from wellworn.learn.call_fixes import call_fix
from wellworn.learn.errors import Error, keywords
from wellworn.learn.marks import own_marks
from wellworn.learn.shell_fixes import ShellSearch
from wellworn.learn.steps import Action
from wellworn.records.lesson import Fix

_MAX_ERRORS = 30
_LOOK_AHEAD, _LOOK_AHEAD_CALLS = 25, 6


@dataclass
class Encounter:
    """An episode's first meeting with one error."""

    error: Error
    action: Action
    fix: Fix | None = None
    tried_in_vain: list[tuple[str, ...]] = field(default_factory=list)

    @property
    def name(self) -> str:
        return self.action.culprit.name if self.action.culprit else self.action.name

    @property
    def particulars(self) -> tuple[str, ...]:
        """The names in the error that the fix uses too."""
        used = keywords(" ".join(self.fix.marks)) if self.fix else set()
        return tuple(sorted((self.error.names & used) - keywords(self.name)))


def encounters(actions: Sequence[Action]) -> list[Encounter]:
    found: dict[str, Encounter] = {}
    for place, action in enumerate(actions):
        # A slip with a file tool, such as a wrong path, is about that one file.
        is_slip = action.is_file_tool and action.effect != "run"
        if (error := action.error) is None or is_slip or len(found) == _MAX_ERRORS:
            continue
        met = found.setdefault(error.signature, Encounter(error, action))
        if met.fix is not None or len(met.tried_in_vain) > _LOOK_AHEAD:
            continue
        met.tried_in_vain.append(tuple(sorted(own_marks(action))))
        later = [step for step in actions[place + 1 : place + 1 + _LOOK_AHEAD] if step.has_run]
        if action.culprit:
            met.fix = ShellSearch(action, action.culprit, error, met.tried_in_vain).run(later)
        elif action.line is None:
            met.fix = call_fix(action, error, later[:_LOOK_AHEAD_CALLS])
    return list(found.values())
