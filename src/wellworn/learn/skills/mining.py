"""Reads episodes as traces, and decides which skill, old or new, each is evidence for."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from statistics import fmean

from wellworn.api.results import Change
from wellworn.base.values import new_id
from wellworn.engine.maintenance import reported
from wellworn.engine.scope import Scope
from wellworn.index.columns import Scores
from wellworn.learn.skills import clustering, drafting, procedures, sharing
from wellworn.learn.skills.traces import Trace
from wellworn.learn.skills.triggers import SkillTrigger, TaskWording
from wellworn.records import Episode, Skill
from wellworn.store import learning, records
from wellworn.store.learning import Evidence
from wellworn.store.transaction import Transaction
from wellworn.text.spans import slug

SAMPLE = 40
"""A skill is written from its latest successes, this many, and half as many failures."""

_PER_SCOPE = 8

_VARIANT = 0.6
"""How well tasks in free wording must fit a skill that they would be served, to belong to it."""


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
    """The latest intact traces, with only a few from any one sharing scope."""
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


def latest_evidence(tx: Transaction, skill: str | None, size: int) -> list[Evidence]:
    """The latest successes and failures behind a skill, or behind none."""
    found = []
    for succeeded, wanted in ((True, size), (False, size // 2)):
        seen: Counter[str] = Counter()
        kept = []
        for row in learning.newest_evidence(tx, skill, succeeded, limit=10 * wanted):
            seen[row.origin or row.record] += 1
            if seen[row.origin or row.record] <= _PER_SCOPE:
                kept.append(row)
        found += kept[:wanted]
    return found


def read_traces(tx: Transaction, rows: Sequence[Evidence]) -> list[Trace]:
    """In the order of `rows`. Shared traces show the words that enough scopes use."""
    found = records.by_id(tx, [row.record for row in rows]) if rows else {}
    episodes = {id_: record for id_, record in found.items() if isinstance(record, Episode)}
    if offers := [episodes[row.record] for row in rows if row.origin]:
        episodes |= {offer.id: offer for offer in sharing.readable(tx, offers)}
    return [Trace(episodes[row.record], row.origin or row.record, row.seq) for row in rows]


@dataclass(frozen=True)
class _Claimant:
    """A cluster, with the skill or the draft by which it recognises its tasks."""

    cluster: Cluster
    trigger: SkillTrigger

    @property
    def skill(self) -> Skill:
        return self.trigger.skill

    def covers(self, trace: Trace) -> bool:
        episode, skill = trace.episode, self.skill
        return episode.domain == skill.domain and episode.capability in (None, skill.capability)

    @cached_property
    def outline(self) -> tuple[str, ...]:
        return procedures.outline(self.skill.procedure)


def blank_skill(scope: Scope, like: Trace) -> Skill:
    """The identity of a new skill."""
    now, episode = scope.now(), like.episode
    identity = Skill(id=new_id("skl"), text="", name="", scope=scope.name, at=now, recorded=now)
    return replace(identity, domain=episode.domain, capability=episode.capability)


def free_name(skill: Skill, others: Sequence[Skill]) -> str:
    taken = {other.name for other in others}
    numbered = (f"{skill.name}-{number}" for number in range(2, len(taken) + 3))
    options = (slug(skill.capability or "", ""), skill.name, *numbered)
    return next(name for name in options if name and name not in taken)


class Miner:
    """Sorts one batch of episodes into clusters: one for each skill, old or new."""

    def __init__(
        self, scope: Scope, skills: Sequence[Skill], min_successes: int, changes: list[Change]
    ) -> None:
        self._scope, self._min_successes, self._changes = scope, min_successes, changes
        self.failed: set[str] = set()
        """The episodes of groups that could not be drafted. `changes` gets the report."""
        self._claimants = [_Claimant(Cluster(skill), SkillTrigger(skill)) for skill in skills]

    def clusters(
        self, fresh: Sequence[Trace], loose: Sequence[Trace], owners: Mapping[str, str | None]
    ) -> list[Cluster]:
        """Those with new evidence. `loose` episodes were mined before, and taught nothing then."""
        by_id = {claimant.skill.id: claimant.cluster for claimant in self._claimants}
        self._claimants = [self._restored(claimant, fresh, owners) for claimant in self._claimants]
        unclaimed = []
        for trace in fresh:
            if cluster := by_id.get(owners[trace.id] or "") or self._by_wording(trace):
                cluster.joining.append(trace)
            else:
                unclaimed.append(trace)
        new = set(fresh)
        pool = [t for t in (*reversed(loose), *unclaimed) if is_whole(t) and t.could_be_routine]
        successes = (trace for trace in pool if trace.succeeded)
        for part in clustering.grouped(successes, _labels).values():
            if not new.isdisjoint(part) or any(t.episode.result == "failure" for t in unclaimed):
                self._group(part)
        for trace in pool:
            if trace.episode.result == "failure" and (cluster := self._for_failure(trace)):
                cluster.joining.append(trace)
        touched = (c.cluster for c in self._claimants if not new.isdisjoint(c.cluster.joining))
        return sorted(touched, key=lambda cluster: -cluster.rank)

    def _restored(
        self, claimant: _Claimant, fresh: Sequence[Trace], owners: Mapping[str, str | None]
    ) -> _Claimant:
        """A skill that an erasure has blanked knows its work by the episodes that remain."""
        skill = claimant.skill
        own = [] if skill.text else [t for t in fresh if t.succeeded and owners[t.id] == skill.id]
        if not own:
            return claimant
        draft = replace(drafting.draft(skill, own), status=skill.status)
        return _Claimant(claimant.cluster, SkillTrigger(draft))

    def _open_to(self, trace: Trace) -> Iterator[_Claimant]:
        """A retired skill claims no task, so that a better way to do it can still be learned."""
        return (c for c in self._claimants if c.covers(trace) and c.skill.status != "retired")

    def _by_wording(self, trace: Trace) -> Cluster | None:
        """The cluster whose task pattern fits best, else that of a written skill with its key."""
        if not trace.could_be_routine:
            return None
        task, key = TaskWording.of(trace.task), trace.episode.capability
        best, score = None, 0.0
        for claimant in self._open_to(trace):
            if (match := claimant.trigger.exact(task)) and match.score > score:
                best, score = claimant.cluster, match.score
            elif key and not best and claimant.skill.origin == "written":
                best = None if claimant.skill.patterns else claimant.cluster
        return best

    def _for_failure(self, failure: Trace) -> Cluster | None:
        """A failure's steps may say little, so it goes to the skill that its task would get."""
        if cluster := self._by_wording(failure):
            return cluster
        task, claimants = TaskWording.of(failure.task), list(self._open_to(failure))
        matches = {c.cluster: m.score for c in claimants if (m := c.trigger.relaxed(task))}
        if not matches and failure.episode.capability and len(claimants) == 1:
            return claimants[0].cluster
        return max(matches, key=matches.__getitem__, default=None)

    def _group(self, successes: list[Trace]) -> None:
        """Groups unclaimed successes: by template, then into known skills, then by similarity."""
        groups, strays = clustering.by_template(successes, self._min_successes)
        for group in groups:
            self._place(group)
        left = []
        for trace in strays:
            if cluster := self._by_wording(trace) or self._by_steps(trace):
                cluster.joining.append(trace)
            elif trace.operations or (self._scope.llm and not trace.calls):
                left.append(trace)
        for group in clustering.by_similarity(left, self._vectors(left), self._min_successes):
            self._place(group)

    def _vectors(self, traces: list[Trace]) -> dict[int, Scores]:
        if len(traces) < self._min_successes:
            return {}
        return self._scope.vectors([trace.seq for trace in traces])

    def _by_steps(self, trace: Trace) -> Cluster | None:
        """The skill whose steps, and no others, the trace took for a task in other words."""
        for claimant in sorted(self._open_to(trace), key=lambda c: -len(c.outline)):
            is_learned = claimant.skill.origin != "written" and len(claimant.outline) > 1
            if is_learned and procedures.repeats(trace, claimant.skill.procedure):
                return claimant.cluster
        return None

    def _place(self, group: list[Trace]) -> None:
        """Adds a group to the skill that has its procedure, or else makes it a cluster."""
        cluster, ids, draft = Cluster(None, group), [trace.id for trace in group], None
        with reported(self._changes, "Drafting a skill", "skill", ids):
            draft = drafting.draft(blank_skill(self._scope, group[0]), cluster.successes)
        if draft is None:
            self.failed.update(ids)
            return
        new = _Claimant(cluster, SkillTrigger(draft))
        for known in self._claimants:
            if known.covers(group[0]) and _is_same_work(known, new):
                known.cluster.joining += group
                return
        self._claimants.append(new)


def _labels(trace: Trace) -> tuple[str | None, str | None]:
    return trace.episode.domain, trace.episode.capability


def _is_same_work(known: _Claimant, new: _Claimant) -> bool:
    """Whether a new group does the work of a known skill, and so should join it."""
    skill, sample = known.skill, new.cluster.successes
    if known.outline == new.outline and len(new.outline) > 1:
        return True
    served = sum(
        bool(known.trigger.exact(task) or known.trigger.relaxed(task))
        for task in (TaskWording.of(trace.task) for trace in sample)
    )
    if 2 * served <= len(sample):
        return False
    if skill.status == "retired":
        return known.outline == new.outline or skill.origin == "model"
    if skill.origin != "aligned":
        return not skill.patterns or _is_freely_worded(new.skill, sample)
    return (
        _is_freely_worded(new.skill, sample) and procedures.fit(sample, skill.procedure) >= _VARIANT
    )


def _is_freely_worded(draft: Skill, sample: list[Trace]) -> bool:
    """Whether its tasks were each in their own words."""
    return len(draft.patterns) >= 0.75 * min(len(sample), drafting.MAX_PATTERNS)
