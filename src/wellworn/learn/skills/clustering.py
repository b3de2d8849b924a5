"""Groups successful episodes that are the same kind of work."""

from collections import defaultdict
from collections.abc import Callable, Collection, Hashable, Iterable, Mapping, Sequence
from typing import TypeVar

import numpy as np

from wellworn.index.arrays import Mask, Scores
from wellworn.learn.skills.conformance import outline
from wellworn.learn.skills.induction import induce
from wellworn.learn.skills.traces import Trace
from wellworn.learn.skills.wording import cue_terms

Key = TypeVar("Key", bound=Hashable)

_SAMPLE = 24
_ALIKE = 0.5
_RECOGNISED = 2 / 3
_STEPS_WEIGHT = 0.7
_SAME_KEY = 0.8
"""Tasks that the caller gave one capability are at least this alike in wording."""


def grouped(traces: Iterable[Trace], key: Callable[[Trace], Key]) -> dict[Key, list[Trace]]:
    groups = defaultdict(list)
    for trace in traces:
        groups[key(trace)].append(trace)
    return groups


def by_template(traces: Sequence[Trace], least: int) -> tuple[list[list[Trace]], list[Trace]]:
    """Tasks that differ only in their values, joined where procedures agree; and the rest."""
    groups: dict[Hashable, list[Trace]] = defaultdict(list)
    strays = []
    for frame, family in grouped(traces, lambda trace: trace.frame).items():
        if len({trace.witness for trace in family}) < least:
            strays += family
            continue
        procedure = induce(family[-_SAMPLE:])
        steps = outline(procedure.steps)
        stated = sum(slot.source == "task" for slot in procedure.slots)
        # Unrelated tasks can end in the same lone step, such as giving an answer.
        groups[(steps, stated) if len(steps) > 1 else frame] += family
    return list(groups.values()), strays


def by_likeness(
    traces: Sequence[Trace], vectors: Mapping[int, Scores], least: int
) -> list[list[Trace]]:
    """Average-linkage clusters of tasks in free wording, by what was done and what was asked."""
    if len(traces) < least:
        return []
    labels = average_linkage(1 - _likeness(traces, vectors, least).clip(0, 1), 1 - _ALIKE)
    label_of = dict(zip(traces, labels, strict=True))
    groups = (g for g in grouped(traces, label_of.__getitem__).values() if len(g) >= least)
    wording, rows = task_likeness(traces, vectors), np.array(labels)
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
    apart = upper + upper.T
    np.fill_diagonal(apart, np.inf)
    sizes, labels = np.ones(len(apart)), np.arange(len(apart))
    chain: list[int] = []
    while np.count_nonzero(sizes) > 1:
        chain = chain or [int(np.flatnonzero(sizes)[0])]
        row = apart[chain[-1]]
        nearest = int(row.argmin())
        if len(chain) < 2 or row[nearest] < row[chain[-2]]:
            chain.append(nearest)
            continue
        gone, kept = sorted([chain.pop(), chain.pop()])
        if apart[gone, kept] <= limit:
            labels[labels == gone] = kept
        size = sizes[gone] + sizes[kept]
        mean = (sizes[gone] * apart[gone] + sizes[kept] * apart[kept]) / size
        apart[kept] = apart[:, kept] = mean
        apart[gone] = apart[:, gone] = np.inf
        sizes[gone], sizes[kept] = 0, size
    return [int(label) for label in labels]


def _likeness(traces: Sequence[Trace], vectors: Mapping[int, Scores], least: int) -> Scores:
    wording = task_likeness(traces, vectors)
    steps = _shared_steps([trace.operations for trace in traces])
    likeness = _STEPS_WEIGHT * steps + (1 - _STEPS_WEIGHT) * wording
    is_thin = np.array([len(trace.operations) < 2 for trace in traces])
    both_thin = np.outer(is_thin, is_thin)
    likeness[both_thin] = np.minimum(steps, wording + 0.1)[both_thin]
    # Two routines that each recur, and each have a step of their own, are never one.
    routines = grouped(traces, lambda trace: trace.operations)
    recurring = [own for own, group in routines.items() if len(group) >= least]
    rows = {own: np.array([t.operations == own for t in traces]) for own in recurring}
    for one in recurring:
        if rivals := [rows[other] for other in recurring if one - other and other - one]:
            likeness[np.ix_(rows[one], np.any(rivals, axis=0))] = 0
    return likeness


def task_likeness(traces: Sequence[Trace], vectors: Mapping[int, Scores]) -> Scores:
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
