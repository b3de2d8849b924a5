"""Sleep's phase for skills: review new episodes, cluster them, and learn from each cluster."""

from collections.abc import Sequence

from wellworn.base.batching import batches
from wellworn.core.scope import Scope
from wellworn.records import Skill
from wellworn.results import Change
from wellworn.skills import episode_facts, evidence, lift, review, saving
from wellworn.skills.catalogue import all_skills
from wellworn.skills.evidence import Cluster
from wellworn.skills.mining import Miner
from wellworn.skills.revision import Allowance, Judge
from wellworn.store import records
from wellworn.store import skills as store
from wellworn.store.skills import Evidence
from wellworn.store.transaction import Transaction

BATCH = 2000
LOOSE = 500
"""How many earlier successes that taught nothing yet are clustered again with the new ones."""


def learn(scope: Scope, *, dry_run: bool) -> list[Change]:
    """A dry run asks no model, and covers the first batch."""
    changes = lift.retire_harmful(scope, dry_run=dry_run)
    with scope.read() as tx:
        settings, waiting = scope.settings_in(tx), [row.record for row in store.queued(tx)]
    calls = 0 if dry_run or scope.llm is None else settings.skill_model_proposals
    judge, reviewer = Judge(scope, settings, Allowance(calls)), Allowance(calls)
    for ids in batches(waiting[:BATCH] if dry_run else waiting, BATCH):
        if not dry_run:
            changes += _study(judge, reviewer, ids)
        if settings.learn_skills:
            changes += _mine(judge, ids, dry_run)
    if not dry_run:
        saving.follow_service(scope)
    errors = dict.fromkeys([*reviewer.errors, *judge.allowance.errors])
    return changes + [Change("failed", None, f"Skills: {error}", "skill") for error in errors]


def _study(judge: Judge, reviewer: Allowance, ids: Sequence[str]) -> list[Change]:
    """What each episode yields by itself: a diagnosis, a lesson, facts."""
    scope = judge.scope
    with scope.read() as tx:
        rows = [row for row in store.evidence(tx, ids) if row.queued and not row.origin]
        rows.sort(key=_arrival)
        traces = list(filter(evidence.is_whole, evidence.read(tx, rows)))
        revision = tx.revision
    review.annotate(scope, traces, reviewer)
    changes = episode_facts.file_facts(scope, traces, rows) if judge.settings.episode_facts else []
    if not judge.settings.learn_skills:
        with scope.write() as w:
            store.dequeue(w.tx, ids, revision)
    return changes


def _mine(judge: Judge, ids: Sequence[str], dry_run: bool) -> list[Change]:
    scope, changes = judge.scope, []
    with scope.read() as tx:
        revision, skills = tx.revision, all_skills(tx)
        fresh = sorted((row for row in store.evidence(tx, ids) if row.queued), key=_arrival)
        loose = [row for row in evidence.latest(tx, None, LOOSE) if not row.queued]
        rows = {row.record: row for row in (*fresh, *loose)}
        traces = evidence.read(tx, [*fresh, *loose])
    miner = Miner(scope, skills, judge.settings.skill_min_successes)
    owners = {row.record: row.skill for row in fresh}
    done = set(ids)
    for cluster in miner.clusters(traces[: len(fresh)], traces[len(fresh) :], owners):
        with scope.read() as tx:
            undone = _complete(tx, cluster, rows)
        decision = judge.decide(cluster, undone)
        if dry_run:
            changes += saving.describe(cluster, decision)
            continue
        saved = saving.save(scope, cluster, decision, rows)
        changes += saved or []
        if saved is None or decision.action == "deferred":
            done.difference_update(trace.id for trace in cluster.joining)
    if not dry_run:
        with scope.write() as w:
            store.dequeue(w.tx, done, revision)
    return changes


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
