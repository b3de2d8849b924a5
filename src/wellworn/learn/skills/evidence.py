"""Reads episodes for learning, and sorts them by the skill that they bear on."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from statistics import fmean

from wellworn.learn.skills import sharing
from wellworn.learn.skills.traces import Trace
from wellworn.records import Episode, Skill
from wellworn.store import records
from wellworn.store import skills as store
from wellworn.store.skills import Evidence
from wellworn.store.transaction import Transaction

SAMPLE = 40
"""A skill is written from its latest successes, this many, and half as many failures."""

_PER_SCOPE = 8


@dataclass(eq=False)
class Cluster:
    """Episodes of one kind of task, and the skill for it if there is one yet."""

    skill: Skill | None
    joining: list[Trace] = field(default_factory=list)
    """Those that are new, have changed, or were behind no skill."""
    earlier: list[Trace] = field(default_factory=list)
    """The latest of those that the skill already had."""

    @property
    def successes(self) -> list[Trace]:
        """The sample, oldest first."""
        return _sample((t for t in (*self.earlier, *self.joining) if t.succeeded), SAMPLE)

    @property
    def failures(self) -> list[Trace]:
        traces = (t for t in (*self.earlier, *self.joining) if t.episode.result == "failure")
        return _sample(traces, SAMPLE // 2)

    @property
    def rank(self) -> float:
        """Mean outcome * joining episodes * the share of successes that do what most do."""
        successes = self.successes
        if not successes:
            return 0.0
        ((_, agreeing),) = Counter(trace.operations for trace in successes).most_common(1)
        reward = fmean(trace.episode.outcome or 0 for trace in (*successes, *self.failures))
        return reward * len(self.joining) * max(0.05, agreeing / len(successes))


def _sample(traces: Iterable[Trace], size: int) -> list[Trace]:
    """The latest whole ones. No sharing scope has more than a few, so none drowns the others."""
    seen: Counter[str] = Counter()
    kept = []
    for trace in sorted(traces, key=lambda trace: (trace.episode.at, trace.seq), reverse=True):
        seen[trace.witness] += 1
        if is_whole(trace) and seen[trace.witness] <= _PER_SCOPE:
            kept.append(trace)
    return kept[:size][::-1]


def is_whole(trace: Trace) -> bool:
    """Whether it is still in service, and retention has left its steps as they were."""
    return trace.episode.status in ("active", "archived") and not trace.episode.fidelity


def latest(tx: Transaction, skill: str | None, size: int) -> list[Evidence]:
    """The latest successes and failures behind a skill, or behind none."""
    found = []
    for succeeded, wanted in ((True, size), (False, size // 2)):
        seen: Counter[str] = Counter()
        kept = []
        for row in store.newest(tx, skill, succeeded, limit=10 * wanted):
            seen[row.origin or row.record] += 1
            if seen[row.origin or row.record] <= _PER_SCOPE:
                kept.append(row)
        found += kept[:wanted]
    return found


def read(tx: Transaction, rows: Sequence[Evidence]) -> list[Trace]:
    """In the order of `rows`. Shared traces show the words that enough scopes use."""
    found = records.by_id(tx, [row.record for row in rows]) if rows else {}
    episodes = {id_: record for id_, record in found.items() if isinstance(record, Episode)}
    if offers := [episodes[row.record] for row in rows if row.origin]:
        episodes |= {offer.id: offer for offer in sharing.readable(tx, offers)}
    return [Trace(episodes[row.record], row.origin or row.record, row.seq) for row in rows]
