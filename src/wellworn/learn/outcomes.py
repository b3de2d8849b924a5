"""How a task ended, by what its steps show and what the user said next. Often nothing shows."""

import re
from collections.abc import Iterator, Sequence

from wellworn.learn import replies
from wellworn.learn.shell import Command
from wellworn.learn.steps import Action, read_actions
from wellworn.records import Step

_EDIT, _DELIVERY = "edit", "delivery"
_DELIVERS = re.compile(
    r"(?:git|hg|jj|svn) (?:commit|push)|(?:gh|glab) (?:pr|mr|release) (?:create|merge)"
    r"|twine upload|(?!gh |glab )(?:\S+ )*(?:publish|deploy|release)"
)
_REHEARSALS = frozenset({"--dry-run", "--collect-only", "--co", "--list", "--listTests", "-list"})
_STILL_RUNNING = re.compile(r"^(?:Command|Process) running (?:in background|with session)", re.M)
_ASKS_USER = re.compile(r"question|ask_?user", re.IGNORECASE)


def outcome_of(steps: Sequence[Step], reply: str = "", *, asked: bool = False) -> bool | None:
    """The user's `reply` decides if it gives a verdict; otherwise the steps do.

    `asked` says that the agent ended its turn with a question.
    """
    actions = read_actions(steps)
    said = verdict_on(actions, reply, asked=asked)
    return _shown_by(actions) if said is None else said


def verdict_on(actions: Sequence[Action], reply: str, *, asked: bool = False) -> bool | None:
    changed = any(event in (_EDIT, _DELIVERY) for event, _ in _events(actions))
    return replies.verdict(reply, changed=changed, asked=asked)


def is_refusal(action: Action) -> bool:
    """Not if it only put a question. Claude Code also "refuses" a plan that it starts afresh."""
    if not action.was_refused or _ASKS_USER.search(action.step.action):
        return False
    return action.step.action != "ExitPlanMode" or "the user said" in action.output


def _shown_by(actions: Sequence[Action]) -> bool | None:
    """A refusal stands unless the work after it succeeded."""
    refusals = [position for position, action in enumerate(actions) if is_refusal(action)]
    if refusals:
        return bool(_shown_by_checks(actions[refusals[-1] + 1 :]))
    return _shown_by_checks(actions)


def _shown_by_checks(actions: Sequence[Action]) -> bool | None:
    runs: dict[str, list[bool]] = {}
    since_edit: set[str] = set()
    for event, passed in _events(actions):
        if event == _EDIT:
            since_edit.clear()
        else:
            since_edit.add(event)
        runs.setdefault(event, []).append(passed)
    if failing := {event for event, results in runs.items() if not results[-1]}:
        # One failing run may be just what was asked for: "show me which tests fail".
        retried = any(runs[event][-2:] == [False, False] for event in failing & since_edit)
        return False if retried and _DELIVERY not in since_edit - failing else None
    # Checks that passed all along, with nothing changed, say nothing of the agent's work.
    achieved = _EDIT in runs or _DELIVERY in runs or not all(map(all, runs.values()))
    return True if (since_edit and achieved) or _ends_in_recovery(actions) else None


def _events(actions: Sequence[Action]) -> Iterator[tuple[str, bool]]:
    """Each edit, check and delivery in order, and whether it went through."""
    for action in filter(_has_ended, actions):
        if action.line is None and action.edits and not action.failed:
            yield _EDIT, True
        for command in action.commands:
            if command.effect == "edit":
                yield _EDIT, True
            elif kind := _kind(command):
                yield kind, not action.failed


def _kind(command: Command) -> str | None:
    if command.effect != "run" or _REHEARSALS.intersection(command.options):
        return None
    return _DELIVERY if _DELIVERS.fullmatch(command.name) else command.check


def _has_ended(action: Action) -> bool:
    return action.has_run and not action.was_refused and not _STILL_RUNNING.search(action.output)


def _ends_in_recovery(actions: Sequence[Action]) -> bool:
    """The last thing done was to run a command that had failed, and it passed."""
    work = [action for action in actions if action.acting or action.edits]
    if not work or work[-1].edits or work[-1].failed or not _has_ended(work[-1]):
        return False
    last = [command.text for command in work[-1].acting]
    return any(a.failed and [command.text for command in a.acting] == last for a in work[:-1])
