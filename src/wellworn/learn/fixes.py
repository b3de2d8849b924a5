"""Reads one episode for its errors, and for what the agent did that got past each.

The evidence for a fix is a retry: a later step with the same goal that did not meet the error.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from difflib import SequenceMatcher
from typing import Any

from wellworn.learn.marks import Rewording, choice, own_marks, rewording
from wellworn.learn.outputs import Error, generalised, keywords
from wellworn.learn.shell_fixes import ShellSearch
from wellworn.learn.steps import Action
from wellworn.records import Fix
from wellworn.text.spans import clip

_MAX_ERRORS = 30
_LOOK_AHEAD, _LOOK_AHEAD_CALLS = 25, 6

_MAX_REMEDIES = 3
_CALL_CHARS = 150


@dataclass
class Encounter:
    """The first occurrence of one error in an episode, and what fixed it."""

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
    """Each distinct error in an episode's steps, with the fix that got past it, if any did."""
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
            met.fix = _call_fix(action, error, later[:_LOOK_AHEAD_CALLS])
    return list(found.values())


# What fixed a failed tool call: other arguments, a call before it, or another tool.


def _call_fix(failure: Action, error: Error, later: Sequence[Action]) -> Fix | None:
    """The fix shown by the next success of the same tool, or by another that did its work."""
    calls = [action for action in later if not action.was_refused]
    for place, retry in enumerate(calls):
        if retry.step.action == failure.step.action and retry.line is None:
            if retry.meets(error):
                return None
            if not retry.failed:
                return _retried_call(failure, error, calls[:place], retry)
    for other in calls[:2]:  # It was never tried again, and another tool did the work.
        is_alternative = other.line is None and other.effect == failure.effect == "run"
        if is_alternative and not other.failed and _shares_an_id(failure, other):
            return Fix(instead=_call_text(other), marks=(other.name,))
    return None


def _retried_call(
    failure: Action, error: Error, between: Sequence[Action], retry: Action
) -> Fix | None:
    """What differs in the retry that worked: its arguments, or the calls before it."""
    reworded = _rewordings(failure, error, retry)
    changes = {each.mark for each in reworded.values()}
    changes = changes or set(_argument_changes(failure, error, retry))
    old, new = _values(failure), _values(retry)
    done = [action for action in between if not action.failed and action.line is None]
    if old == new or changes:
        related = [] if changes else [a for a in done if _values(a) & old or len(done) == 1]
        remedies = [action for action in related if _can_cure(action, failure, error)]
    else:  # It was called with another value, which an earlier call may have looked up.
        looked_up = (a for a in done if any(value in a.output for value in new - old))
        remedies = [] if failure.effect == "read" else list(looked_up)
    if not changes and not remedies:
        return Fix() if old == new and not between and error.is_transient else None
    before = dict.fromkeys(map(_call_text, remedies[-_MAX_REMEDIES:]))
    return Fix(
        before=tuple(before),
        instead=_call_text(retry, failure, reworded) if changes else None,
        marks=tuple(sorted(changes | {action.name for action in remedies[-_MAX_REMEDIES:]})),
    )


def _rewordings(failure: Action, error: Error, retry: Action) -> dict[str, Rewording]:
    found = {}
    for name, new in retry.fields.items():
        old = failure.fields.get(name)
        is_text = isinstance(old, str) and isinstance(new, str) and old.count(" ") >= 2
        if is_text and (each := rewording(f"{retry.name} {name}", str(old), new, error)):
            found[name] = each
    return found


def _can_cure(call: Action, failure: Action, error: Error) -> bool:
    """Whether a call can be the fix. A look-up is one only if the error names it."""
    if call.name in error.line:
        return True
    if call.effect == "read" or error.is_outage:
        return False
    return failure.effect != "read" or error.is_about_access


def _argument_changes(failure: Action, error: Error, retry: Action) -> Iterator[str]:
    """Added, dropped and respelled arguments. Another id or path is another task, and no fix."""
    old, new, tool = failure.fields, retry.fields, retry.name
    is_same_work = all(new.get(name, value) == value for name, value in old.items())
    for name in sorted(old.keys() | new.keys()):
        is_blamed = name in error.line or bool(keywords(name) & keywords(error.message))
        if name not in old:
            if is_blamed or (is_same_work and failure.effect != "read"):
                yield f"{tool} {name}"
        elif name not in new:
            if is_blamed:
                yield f"{tool} without {name}"
        elif old[name] != new[name] and (form := _new_form(old[name], new[name], is_blamed, error)):
            yield f"{tool} {name}={form}"


def _new_form(old: Any, new: Any, is_blamed: bool, error: Error) -> str | None:
    """What marks the new value as a fix: a choice, a format, or a limit that the error gave."""
    before, after = str(old)[:80], str(new)[:80]
    if choice(new) and (is_blamed or before in error.line or before.lower() == after.lower()):
        return after
    if "/" in after or len(after) == 80:
        return None
    shapes = [re.sub(r"[A-Za-z]+", "a", re.sub(r"\d+", "0", text)) for text in (before, after)]
    is_reformatted = shapes[0] != shapes[1] or type(old) is not type(new)
    digits = [sorted(re.findall(r"\d+", text)) for text in (before, after)]
    is_same_value = (digits[0] and digits[0] == digits[1]) or (
        SequenceMatcher(None, before, after).ratio() >= 0.75
    )
    if is_reformatted and (is_same_value or is_blamed):
        return generalised(after)
    is_stated_bound = is_blamed and isinstance(new, int | float) and after in error.numbers
    return after if is_stated_bound else None


def _values(action: Action) -> set[str]:
    return {str(value) for value in action.fields.values() if len(str(value)) > 2}


def _shares_an_id(first: Action, second: Action) -> bool:
    return any(not choice(value) for value in _values(first) & _values(second))


def _call_text(
    action: Action,
    failed: Action | None = None,
    reworded: Mapping[str, Rewording] | None = None,
) -> str:
    """The call as a lesson shows it.

    Only what changed keeps its value: the others belong to one task, and perhaps one person.
    """
    parts = []
    for name, value in action.fields.items():
        if reworded and name in reworded:
            parts.append(f"{name}={reworded[name].excerpt!r}")
            continue
        is_changed = failed is not None and failed.fields.get(name) != value
        shown = repr(value)[:60] if is_changed else "…"
        may_be_personal = len(shown) >= 24 or "@" in shown
        parts.append(f"{name}={generalised(shown) if may_be_personal else shown}")
    return clip(f"{action.name}({', '.join(parts)})", _CALL_CHARS)
