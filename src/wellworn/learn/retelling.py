"""An episode's steps in a few lines: what worked, and apart from that, what failed."""

from collections.abc import Iterator, Sequence
from itertools import groupby

from wellworn.learn import wording
from wellworn.learn.fixes import encounters
from wellworn.learn.steps import Action, read_actions
from wellworn.records import Step
from wellworn.text.shortening import clip

_READ_STEPS = 60
_SHOWN_STEPS = 12
_SHOWN_FAILURES = 3
_STEP_CHARS = 80


def retell(steps: Sequence[Step]) -> Iterator[str]:
    """Of a long episode it reads the start and the end."""
    if len(steps) > _READ_STEPS:
        steps = (*steps[: _READ_STEPS // 3], *steps[-2 * _READ_STEPS // 3 :])
    actions = read_actions(steps)
    worked = [action for action in actions if not action.failed and not action.was_refused]
    if len(worked) > _SHOWN_STEPS:  # Looking around is the first thing to leave out.
        worked = [action for action in worked if action.effect != "read"] or worked
    shown = [text for text, _ in groupby(map(_step_text, worked))]
    if len(shown) > _SHOWN_STEPS:
        shown[_SHOWN_STEPS // 2 : -_SHOWN_STEPS // 2] = ["…"]
    failures = list(dict.fromkeys(_failures(actions)))[:_SHOWN_FAILURES]
    if shown:
        yield f"{'Steps that worked' if failures else 'Steps'}: {'; '.join(shown)}"
    yield from failures


def _failures(actions: Sequence[Action]) -> Iterator[str]:
    """Errors that were got past come first. Failing tests count only if they stayed so."""
    met = encounters(actions)
    for each in sorted(met, key=lambda each: each.fix is None):
        fixed = f" Fixed by: {wording.fix_text(each.fix)}." if each.fix else ""
        yield f'Failed: {_step_text(each.action)} with "{each.error.message}".{fixed}'
    last_runs = {action.name: action for action in actions if action.effect == "run"}
    for action in last_runs.values():
        if action.failed and action.error is None:
            yield f"Failed: {_step_text(action)}"
    yield from (f"Refused by the user: {_step_text(a)}" for a in actions if a.was_refused)


def _step_text(action: Action) -> str:
    if action.step.arguments is None:
        text = action.step.action
    elif action.line is not None:
        work = (c for c in action.commands if c.program != "cd" and not c.is_piped)
        text = " && ".join(command.text for command in work) or action.line
    else:
        pairs = (f"{name}={value!s:.{_STEP_CHARS}}" for name, value in action.arguments.items())
        text = f"{action.step.action}({', '.join(pairs)})"
    return clip(" ".join(text[: 4 * _STEP_CHARS].split()), _STEP_CHARS)
