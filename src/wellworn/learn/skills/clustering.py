"""Groups successful episodes that are the same kind of work, and tests whether a skill suits them.

The test is leave-one-out: each success is held out in turn, and the skill and the nearest episode
both try to predict what it did.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Hashable, Iterable, Mapping, Sequence
from statistics import fmean
from typing import TypeVar

import numpy as np

from wellworn.engine.scope import Scope
from wellworn.index.columns import Mask, Scores
from wellworn.learn.skills.drafting import induce
from wellworn.learn.skills.procedures import (
    call_text,
    f1,
    is_required,
    outline,
    performs,
    slot_names,
)
from wellworn.learn.skills.traces import Trace, cue_terms, find_value
from wellworn.learn.skills.triggers import SkillTrigger
from wellworn.records import Skill, SkillStep

Key = TypeVar("Key", bound=Hashable)

_SAMPLE = 24
_ALIKE = 0.5
_RECOGNISED = 2 / 3
_STEPS_WEIGHT = 0.7
_SAME_KEY = 0.8
"""Tasks that the caller gave one capability are at least this alike in wording."""

_RELATED_TASKS = 0.4
"""How alike a task and its nearest neighbour must be, on average, to be one kind of task."""
_TIE = 0.01
_ROUTINE_TIE = 0.05
"""Wider, since the nearest episode of a routine has the right steps with the wrong values."""


def grouped(traces: Iterable[Trace], key: Callable[[Trace], Key]) -> dict[Key, list[Trace]]:
    groups = defaultdict(list)
    for trace in traces:
        groups[key(trace)].append(trace)
    return groups


def by_template(traces: Sequence[Trace], min_size: int) -> tuple[list[list[Trace]], list[Trace]]:
    """Tasks that differ only in their values, joined where procedures agree; and the rest."""
    groups: dict[Hashable, list[Trace]] = defaultdict(list)
    strays = []
    for frame, family in grouped(traces, lambda trace: trace.frame).items():
        if len({trace.witness for trace in family}) < min_size:
            strays += family
            continue
        procedure = induce(family[-_SAMPLE:])
        steps = outline(procedure.steps)
        stated = sum(slot.source == "task" for slot in procedure.slots)
        # Unrelated tasks can end in the same lone step, such as giving an answer.
        groups[(steps, stated) if len(steps) > 1 else frame] += family
    return list(groups.values()), strays


def by_similarity(
    traces: Sequence[Trace], vectors: Mapping[int, Scores], min_size: int
) -> list[list[Trace]]:
    """Average-linkage clusters of tasks in free wording, by what was done and what was asked."""
    if len(traces) < min_size:
        return []
    labels = average_linkage(1 - _similarity(traces, vectors, min_size).clip(0, 1), 1 - _ALIKE)
    label_of = dict(zip(traces, labels, strict=True))
    groups = (g for g in grouped(traces, label_of.__getitem__).values() if len(g) >= min_size)
    wording, rows = _task_similarity(traces, vectors), np.array(labels)
    np.fill_diagonal(wording, 0)
    return [group for group in groups if _is_recognisable(wording, rows == label_of[group[0]])]


def _is_recognisable(wording: Scores, members: Mask) -> bool:
    """Whether its tasks read more like each other than like tasks that took other steps."""
    inside = wording[np.ix_(members, members)].max(axis=1)
    outside = wording[np.ix_(members, ~members)].max(axis=1, initial=0)
    return bool((inside >= outside).mean() >= _RECOGNISED)


def average_linkage(distances: Scores, limit: float) -> list[int]:
    """A label for each row. Clusters merge while their mean distance is at most `limit`.

    Follows nearest neighbours until two clusters are each other's nearest, so it takes n² time.
    """
    upper = np.triu(distances, 1).astype(np.float64)
    between = upper + upper.T
    np.fill_diagonal(between, np.inf)
    sizes, labels = np.ones(len(between)), np.arange(len(between))
    chain: list[int] = []
    while np.count_nonzero(sizes) > 1:
        chain = chain or [int(np.flatnonzero(sizes)[0])]
        row = between[chain[-1]]
        nearest = int(row.argmin())
        if len(chain) < 2 or row[nearest] < row[chain[-2]]:
            chain.append(nearest)
            continue
        gone, kept = sorted([chain.pop(), chain.pop()])
        if between[gone, kept] <= limit:
            labels[labels == gone] = kept
        size = sizes[gone] + sizes[kept]
        mean = (sizes[gone] * between[gone] + sizes[kept] * between[kept]) / size
        between[kept] = between[:, kept] = mean
        between[gone] = between[:, gone] = np.inf
        sizes[gone], sizes[kept] = 0, size
    return [int(label) for label in labels]


def _similarity(traces: Sequence[Trace], vectors: Mapping[int, Scores], min_size: int) -> Scores:
    """For each pair of traces, a blend of the steps that they share and their tasks' similarity."""
    wording = _task_similarity(traces, vectors)
    steps = _shared_steps([trace.operations for trace in traces])
    similarity = _STEPS_WEIGHT * steps + (1 - _STEPS_WEIGHT) * wording
    has_few_steps = np.array([len(trace.operations) < 2 for trace in traces])
    both_short = np.outer(has_few_steps, has_few_steps)
    similarity[both_short] = np.minimum(steps, wording + 0.1)[both_short]
    # Two routines that each recur, and each have a step of their own, are never one.
    routines = grouped(traces, lambda trace: trace.operations)
    recurring = [own for own, group in routines.items() if len(group) >= min_size]
    rows = {own: np.array([t.operations == own for t in traces]) for own in recurring}
    for one in recurring:
        if rivals := [rows[other] for other in recurring if one - other and other - one]:
            similarity[np.ix_(rows[one], np.any(rivals, axis=0))] = 0
    return similarity


def _task_similarity(traces: Sequence[Trace], vectors: Mapping[int, Scores]) -> Scores:
    """The cosine of two tasks' terms or of their meanings, whichever is higher."""
    common, sizes = _overlaps([cue_terms(trace.frame) for trace in traces])
    cosines: Scores = common / np.sqrt(np.outer(sizes, sizes)).clip(min=1e-6)
    # A shared trace's vector is that of its placeholders.
    known = [i for i, trace in enumerate(traces) if trace.seq in vectors and not trace.is_shared]
    if known:
        matrix, pairs = np.array([vectors[traces[i].seq] for i in known]), np.ix_(known, known)
        cosines[pairs] = np.maximum(cosines[pairs], matrix @ matrix.T)
    return cosines.clip(min=_SAME_KEY) if traces[0].episode.capability else cosines


def _shared_steps(operations: Sequence[Collection[str]]) -> Scores:
    """Weighted Jaccard similarity. Two traces without steps are alike."""
    common, sizes = _overlaps(operations)
    either = sizes[:, None] + sizes[None, :] - common
    shares: Scores = np.divide(common, either, out=np.ones_like(common), where=either > 0)
    return shares


def _overlaps(sets: Sequence[Collection[str]]) -> tuple[Scores, Scores]:
    """The weight of what each two sets share, and of each set. Rare members weigh more."""
    holders = defaultdict(list)
    for row, own in enumerate(sets):
        for member in own:
            holders[member].append(row)
    common = np.zeros((len(sets), len(sets)), np.float32)
    for _, rows in sorted(holders.items()):
        common[np.ix_(rows, rows)] += np.log1p(len(sets) / len(rows))
    return common, common.diagonal().copy()


# Whether a skill would serve better than the nearest episode


def objection(scope: Scope, draft: Skill, successes: Sequence[Trace]) -> str | None:
    """Why the episodes should be served and not the skill, if they should."""
    if len(successes) < 2 or not any(trace.calls for trace in successes):
        return None
    if reason := _not_a_procedure(draft, successes):
        return reason
    similarity = _task_similarity(successes, scope.vectors([trace.seq for trace in successes]))
    np.fill_diagonal(similarity, -1)
    if similarity.max(axis=1).mean() < _RELATED_TASKS:
        return "its tasks have nothing in common"
    # Recall also sees the names in a task, which clustering masks.
    terms = [set(cue_terms(trace.task)) for trace in successes]
    similarity += [[f1(one, other) for other in terms] for one in terms]
    np.fill_diagonal(similarity, -1)
    best = similarity.max(axis=1, keepdims=True)
    done = [trace.operations for trace in successes]
    by_episode = fmean(
        fmean(f1(done[other], own) for other in np.flatnonzero(is_nearest))
        for own, is_nearest in zip(done, similarity >= best - _TIE, strict=True)
    )
    by_skill = fmean(map(f1, _predictions(draft.procedure, successes), done))
    if by_skill < by_episode + _lead_needed(draft, len(successes)):
        return f"it predicts {by_skill:.0%} of the steps, and the nearest episode {by_episode:.0%}"
    return None


def _lead_needed(draft: Skill, successes: int) -> float:
    """A skill wins a tie if it fills slots, or stands for repeats of one task."""
    if SkillTrigger(draft).is_routine:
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
        return any(find_value(word or "", text) for word in conditions[operation] for text in seen)

    return [{own for own in conditions if is_predicted(own, trace)} for trace in successes]
