"""Whether a skill would serve better than the nearest episode, tried on its own successes.

Each success is left out in turn, and both try to predict what it did.
"""

from collections import Counter
from collections.abc import Sequence
from statistics import fmean

import numpy as np

from wellworn.core.scope import Scope
from wellworn.learn.skills.clustering import task_likeness
from wellworn.learn.skills.conformance import f1, is_required, performs
from wellworn.learn.skills.markdown import call_text, slot_names
from wellworn.learn.skills.matching import Trigger
from wellworn.learn.skills.traces import Trace
from wellworn.learn.skills.wording import cue_terms, find
from wellworn.records.skill import Skill, SkillStep

_RELATED_TASKS = 0.4
"""How alike a task and its nearest neighbour must be, on average, to be one kind of task."""
_TIE = 0.01
_ROUTINE_TIE = 0.05
"""Wider, since the nearest episode of a routine has the right steps with the wrong values."""


def objection(scope: Scope, draft: Skill, successes: Sequence[Trace]) -> str | None:
    """Why the episodes should be served and not the skill, if they should."""
    if len(successes) < 2 or not any(trace.calls for trace in successes):
        return None
    if reason := _not_a_procedure(draft, successes):
        return reason
    likeness = task_likeness(successes, scope.vectors([trace.seq for trace in successes]))
    np.fill_diagonal(likeness, -1)
    if likeness.max(axis=1).mean() < _RELATED_TASKS:
        return "its tasks have nothing in common"
    # Recall also sees the names in a task, which clustering masks.
    terms = [set(cue_terms(trace.task)) for trace in successes]
    likeness += [[f1(one, other) for other in terms] for one in terms]
    np.fill_diagonal(likeness, -1)
    best = likeness.max(axis=1, keepdims=True)
    done = [trace.operations for trace in successes]
    by_episode = fmean(
        fmean(f1(done[other], own) for other in np.flatnonzero(is_nearest))
        for own, is_nearest in zip(done, likeness >= best - _TIE, strict=True)
    )
    by_skill = fmean(map(f1, _predictions(draft.procedure, successes), done))
    if by_skill < by_episode + _lead_needed(draft, len(successes)):
        return f"it predicts {by_skill:.0%} of the steps, and the nearest episode {by_episode:.0%}"
    return None


def _lead_needed(draft: Skill, successes: int) -> float:
    """A skill wins a tie if it fills slots, or stands for repeats of one task."""
    if Trigger(draft).is_routine:
        return -_ROUTINE_TIE
    fills_slots = any(slot.source == "task" for slot in draft.slots)
    return -_TIE if fills_slots or 2 * len(draft.patterns) <= successes else _TIE


def _not_a_procedure(draft: Skill, successes: Sequence[Trace]) -> str | None:
    """On a shell, most tasks are "edit something and run the tests". That teaches nothing."""
    calls = [call for trace in successes for call in trace.calls if call.counts]
    if not calls:
        return "its episodes only looked around"
    if 2 * sum(call.is_on_machine for call in calls) < len(calls):
        return None
    unstated = {slot.name for slot in draft.slots if slot.source != "task"}
    required = [step for step in draft.procedure if is_required(step)]
    spelled_out = [step for step in required if unstated.isdisjoint(slot_names(call_text(step)))]
    if len(required) < 2 and any(call.failed for trace in successes for call in trace.calls):
        return "its one step is the way past an error, which is a lesson"
    if 2 * len(spelled_out) <= len(required):
        return "its steps leave the work to the agent"
    return None


def _predictions(procedure: Sequence[SkillStep], successes: Sequence[Trace]) -> list[set[str]]:
    """For each success, the procedure's operations that the other successes would have taught."""
    conditions: dict[str, set[str | None]] = {}
    for trace in successes:
        for call in (call for call in trace.calls if call.counts):
            if own := {step.condition for step in procedure if performs(call, step)}:
                conditions.setdefault(trace.operation(call), set()).update(own)
    takers = Counter(operation for trace in successes for operation in trace.operations)

    def is_predicted(operation: str, trace: Trace) -> bool:
        others = takers[operation] - (operation in trace.operations)
        if None in conditions[operation]:
            return 2 * others >= len(successes) - 1
        seen = [trace.task, *(call.observation for call in trace.calls)]
        return any(find(word or "", text) for word in conditions[operation] for text in seen)

    return [{own for own in conditions if is_predicted(own, trace)} for trace in successes]
