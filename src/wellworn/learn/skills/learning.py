"""Sleep's phase for skills: review new episodes, cluster them, and learn from each cluster."""

from collections.abc import Sequence
from itertools import accumulate

from wellworn.core.maintenance import record_batches, reported
from wellworn.core.scope import Scope
from wellworn.learn.skills import evidence, lift, review, saving
from wellworn.learn.skills.catalogue import all_skills
from wellworn.learn.skills.evidence import Cluster
from wellworn.learn.skills.mining import Miner
from wellworn.learn.skills.revision import Allowance, Judge
from wellworn.records import Skill
from wellworn.results import Change
from wellworn.store import records, state
from wellworn.store import skills as store
from wellworn.store.skills import Evidence
from wellworn.store.sleep import stored_chars
from wellworn.store.transaction import Transaction

BATCH, BATCH_CHARS = 2000, 6_000_000
"""Episodes are studied this many at a time, and fewer if they are long."""
LOOSE = 500
"""How many earlier successes that taught nothing yet are clustered again with the new ones."""


def learn(scope: Scope, *, dry_run: bool) -> list[Change]:
    """A dry run asks no model, and covers the first batch."""
    changes = lift.retire_harmful(scope, dry_run=dry_run)
    if not dry_run:
        _requeue_untested(scope)
    with scope.read() as tx:
        settings, waiting = scope.settings_in(tx), [row.record for row in store.queued(tx)]
    calls = 0 if dry_run or scope.llm is None else settings.skill_model_proposals
    judge, reviewer = Judge(scope, settings, Allowance(calls)), Allowance(calls)
    if not dry_run:
        saving.follow_service(scope)
    for ids in record_batches(scope, waiting, BATCH, BATCH_CHARS):
        if not dry_run:
            with reported(changes, "Reviewing episodes", "episode"):
                _study(judge, reviewer, ids)
        if settings.learn_skills:
            with reported(changes, "Grouping episodes", "skill"):
                _mine(judge, ids, changes, dry_run)
        if dry_run:
            break
    if not dry_run:
        saving.follow_service(scope)
    errors = dict.fromkeys([*reviewer.errors, *judge.allowance.errors])
    return changes + [Change("failed", None, f"Skills: {error}", "skill") for error in errors]


def _study(judge: Judge, reviewer: Allowance, ids: Sequence[str]) -> None:
    """What each episode yields by itself: a diagnosis and, with a model, a lesson."""
    scope = judge.scope
    with scope.read() as tx:
        rows = [row for row in store.evidence(tx, ids) if row.queued and not row.origin]
        rows.sort(key=_arrival)
        traces = list(filter(evidence.is_whole, evidence.read(tx, rows)))
        revision = tx.revision
    review.annotate(scope, traces, reviewer)
    if not judge.settings.learn_skills:
        with scope.write() as w:
            store.dequeue(w.tx, ids, revision)


def _requeue_untested(scope: Scope) -> None:
    """Once for each scope: skills stored in format 1 never met the held-out test."""
    with scope.read() as tx:
        if state.get(tx, saving.TESTED, False) or not (skills := all_skills(tx)):
            return
    with scope.write() as w:
        for skill in skills:
            if skill.origin != "written" and skill.status in ("active", "pending"):
                store.requeue(w.tx, [row.record for row in store.newest(w.tx, skill.id, True, 1)])
        state.put(w.tx, saving.TESTED, True)


def _mine(judge: Judge, ids: Sequence[str], changes: list[Change], dry_run: bool) -> None:
    scope = judge.scope
    with scope.read() as tx:
        revision, skills = tx.revision, all_skills(tx)
        fresh = sorted((row for row in store.evidence(tx, ids) if row.queued), key=_arrival)
        loose = _loose(tx)
        rows = {row.record: row for row in (*fresh, *loose)}
        traces = evidence.read(tx, [*fresh, *loose])
    miner = Miner(scope, skills, judge.settings.skill_min_successes, changes)
    owners = {row.record: row.skill for row in fresh}
    clusters = miner.clusters(traces[: len(fresh)], traces[len(fresh) :], owners)
    done = set(ids) - miner.failed
    for cluster in clusters:
        joining, is_settled = [trace.id for trace in cluster.joining], False
        with reported(changes, "Learning a skill", "skill", joining):
            is_settled = _learn_from(judge, cluster, rows, changes, dry_run)
        cluster.earlier = []  # Or every cluster's would stay in memory to the end.
        if not is_settled:
            done.difference_update(joining)
    if not dry_run:
        with scope.write() as w:
            store.dequeue(w.tx, done, revision)


def _loose(tx: Transaction) -> list[Evidence]:
    """The latest episodes that taught nothing yet, up to half of what a batch may hold."""
    latest = [row for row in evidence.latest(tx, None, LOOSE) if not row.queued]
    latest.sort(key=_arrival, reverse=True)
    sizes = stored_chars(tx, [row.record for row in latest])
    totals = accumulate(sizes[row.record] for row in latest)
    return [row for row, total in zip(latest, totals, strict=True) if 2 * total <= BATCH_CHARS]


def _learn_from(
    judge: Judge, cluster: Cluster, rows: dict[str, Evidence], changes: list[Change], dry_run: bool
) -> bool:
    """Returns whether the cluster's episodes may leave the queue."""
    with judge.scope.read() as tx:
        undone = _complete(tx, cluster, rows)
    decision = judge.decide(cluster, undone)
    if dry_run:
        changes += saving.describe(cluster, decision)
        return False
    saved = saving.save(judge.scope, cluster, decision, rows)
    changes += saved or []
    return saved is not None and decision.action != "deferred"


def _arrival(row: Evidence) -> int:
    return row.seq


def _complete(tx: Transaction, cluster: Cluster, rows: dict[str, Evidence]) -> list[Skill]:
    """Adds its skill's earlier episodes to the cluster. Returns the rolled-back versions."""
    if (skill := cluster.skill) is None:
        return []
    earlier = [
        row for row in evidence.latest(tx, skill.id, evidence.SAMPLE) if row.record not in rows
    ]
    rows.update((row.record, row) for row in earlier)
    cluster.earlier = evidence.read(tx, earlier)
    if skill.first_version == skill.version:
        return []
    versions = (old for old in records.history(tx, skill) if isinstance(old, Skill))
    return [old for old in versions if skill.first_version < old.version < skill.version]
