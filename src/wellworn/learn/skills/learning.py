"""Sleep's phase for skills: review new episodes, cluster them, and learn from each cluster."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import accumulate

from wellworn.api.results import Change
from wellworn.engine.maintenance import record_batches, reported
from wellworn.engine.scope import Scope
from wellworn.engine.writer import Writer
from wellworn.learn.reviews import review_episodes
from wellworn.learn.skills import approval, audit, known_facts, mining, on_write
from wellworn.learn.skills.approval import version_in_service
from wellworn.learn.skills.lift import retire_harmful
from wellworn.learn.skills.mining import Cluster, Miner
from wellworn.learn.skills.revision import STAND_INS, Decision, Judge, ModelBudget
from wellworn.learn.skills.serving import all_skills
from wellworn.learn.skills.traces import Trace
from wellworn.learn.skills.triggers import SkillTrigger
from wellworn.records import Skill
from wellworn.store import learning, records, scopes
from wellworn.store.learning import Evidence
from wellworn.store.sleep import stored_chars
from wellworn.store.transaction import Transaction

_BATCH, _BATCH_CHARS = 2000, 6_000_000
"""Episodes are studied this many at a time, and fewer if they are long."""
_LOOSE = 500
"""How many earlier successes that taught nothing yet are clustered again with the new ones."""

_MAX_SOURCES = 200
"""A skill lists this many of its latest sources. The store remembers all, for erasure."""

_TESTED = "skills.tested"
"""In the scope's state: whether all of its learned skills have met the held-out test."""

_IN_SERVICE = "skills.in_service"

_FACTS_SEEN = "skills.facts_seen"
"""In the scope's state: for each skill, a fingerprint of the facts that last bore on it."""


def learn(scope: Scope, *, dry_run: bool) -> list[Change]:
    """Retires harmful skills, then learns from the queued episodes a batch at a time.

    A dry run asks no model, and covers only the first batch.
    """
    changes = retire_harmful(scope, dry_run=dry_run)
    if not dry_run:
        _requeue_untested(scope)
    settings = scope.settings
    calls = 0 if dry_run or scope.llm is None else settings.skill_model_proposals
    judge, reviewer = Judge(scope, settings, ModelBudget(calls)), ModelBudget(calls)
    if not dry_run:
        _requeue_for_facts(judge)
        _archive_behind_served_skills(scope)
    with scope.read() as tx:
        waiting = [row.record for row in learning.queued(tx)]
    for ids in record_batches(scope, waiting, _BATCH, _BATCH_CHARS):
        if not dry_run:
            with reported(changes, "Reviewing episodes", "episode"):
                _review_batch(judge, reviewer, ids)
        if settings.learn_skills:
            with reported(changes, "Grouping episodes", "skill"):
                _mine(judge, ids, changes, dry_run)
        if dry_run:
            break
    if not dry_run:
        _archive_behind_served_skills(scope)
    errors = dict.fromkeys([*reviewer.errors, *judge.budget.errors])
    return changes + [Change("failed", None, f"Skills: {error}", "skill") for error in errors]


def _review_batch(judge: Judge, reviewer: ModelBudget, ids: Sequence[str]) -> None:
    """What each episode yields by itself: a diagnosis and, with a model, a lesson."""
    scope = judge.scope
    with scope.read() as tx:
        rows = [row for row in learning.evidence(tx, ids) if row.queued and not row.origin]
        rows.sort(key=_arrival)
        traces = list(filter(mining.is_whole, mining.read_traces(tx, rows)))
        revision = tx.revision
    review_episodes(scope, traces, reviewer)
    if not judge.settings.learn_skills:
        with scope.write() as w:
            learning.dequeue(w.tx, ids, revision)


def _requeue_untested(scope: Scope) -> None:
    """Once for each scope: skills stored in format 1 never met the held-out test."""
    with scope.read() as tx:
        if scopes.get_state(tx, _TESTED, False) or not (skills := all_skills(tx)):
            return
    with scope.write() as w:
        for skill in skills:
            if skill.origin != "written" and skill.status in ("active", "pending"):
                _reconsider(w.tx, skill.id)
        scopes.put_state(w.tx, _TESTED, True)


def _requeue_for_facts(judge: Judge) -> None:
    """A skill is reconsidered when the facts that bear on it change, even with no new episode."""
    with judge.scope.read() as tx:
        skills = [s for s in all_skills(tx) if s.origin != "written" and version_in_service(s)]
        seen = scopes.get_state(tx, _FACTS_SEEN, {})
        due = {skill.id for skill in skills if known_facts.no_longer_true(tx, skill)}
    if not (skills and judge.settings.learn_skills):
        return
    now = {skill.id: mark for skill in skills if (mark := judge.facts.fingerprint(skill))}
    due |= {skill_id for skill_id, mark in now.items() if seen.get(skill_id) != mark}
    if due or now != seen:
        with judge.scope.write() as w:
            for skill_id in due:
                _reconsider(w.tx, skill_id)
            scopes.put_state(w.tx, _FACTS_SEEN, now)


def _reconsider(tx: Transaction, skill_id: str) -> None:
    """Queues the skill's latest success, which brings its cluster before the next sleep."""
    learning.requeue(tx, [row.record for row in learning.newest_evidence(tx, skill_id, True, 1)])


def _mine(judge: Judge, ids: Sequence[str], changes: list[Change], dry_run: bool) -> None:
    """Clusters one batch, learns from each cluster, and takes what is settled off the queue."""
    scope = judge.scope
    with scope.read() as tx:
        revision, skills = tx.revision, all_skills(tx)
        fresh = sorted((row for row in learning.evidence(tx, ids) if row.queued), key=_arrival)
        loose = _loose(tx)
        rows = {row.record: row for row in (*fresh, *loose)}
        traces = mining.read_traces(tx, [*fresh, *loose])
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
            learning.dequeue(w.tx, done, revision)


def _loose(tx: Transaction) -> list[Evidence]:
    """The latest episodes that belong to no skill yet, up to half of what a batch may hold."""
    latest = [row for row in mining.latest_evidence(tx, None, _LOOSE) if not row.queued]
    latest.sort(key=_arrival, reverse=True)
    sizes = stored_chars(tx, [row.record for row in latest])
    totals = accumulate(sizes[row.record] for row in latest)
    return [row for row, total in zip(latest, totals, strict=True) if 2 * total <= _BATCH_CHARS]


def _learn_from(
    judge: Judge, cluster: Cluster, rows: dict[str, Evidence], changes: list[Change], dry_run: bool
) -> bool:
    """Decides on one cluster and stores the result. Whether its episodes may leave the queue."""
    with judge.scope.read() as tx:
        undone = _add_earlier_episodes(tx, cluster, rows)
    decision = judge.decide(cluster, undone)
    if dry_run:
        changes += _describe_decision(cluster, decision)
        return False
    saved = _save_decision(judge.scope, cluster, decision, rows)
    changes += saved or []
    return saved is not None and decision.action != "deferred"


def _arrival(row: Evidence) -> int:
    return row.seq


def _add_earlier_episodes(
    tx: Transaction, cluster: Cluster, rows: dict[str, Evidence]
) -> list[Skill]:
    """Adds its skill's earlier episodes to the cluster. Returns the versions that were undone."""
    if (skill := cluster.skill) is None:
        return []
    earlier = [
        row for row in mining.latest_evidence(tx, skill.id, mining.SAMPLE) if row.record not in rows
    ]
    rows.update((row.record, row) for row in earlier)
    cluster.earlier = mining.read_traces(tx, earlier)
    versions = [old for old in records.history(tx, skill) if isinstance(old, Skill)]
    return [
        old
        for old in versions
        if skill.first_version < old.version < skill.version
        or (old.status == "rejected" and not _was_approved_later(old, versions))
    ]


def _was_approved_later(rejected: Skill, versions: Sequence[Skill]) -> bool:
    return any(v.first_version == rejected.version and approval.is_approved(v) for v in versions)


# What was decided for a cluster is stored, unless its episodes or its skill changed meanwhile.


def _describe_decision(cluster: Cluster, decision: Decision) -> list[Change]:
    """What to report. Evidence that only adds support is not news."""
    skill, traces = decision.skill or cluster.skill, (*cluster.successes, *cluster.failures)
    if decision.action == "supported":
        return []
    basis = f"successes: {len(cluster.successes)}, failures: {len(cluster.failures)}"
    reason = f"{decision.skill.name}: " if decision.skill else ""
    reason += f"{decision.reason} [{basis}]"
    action = "revised" if decision.action == "rebuilt" else decision.action
    return [Change(action, skill.id if skill else None, reason, "skill", _ids(traces))]


def _save_decision(
    scope: Scope, cluster: Cluster, decision: Decision, rows: Mapping[str, Evidence]
) -> list[Change] | None:
    """Stores a decision, and assigns the cluster's episodes to the skill.

    `rows` are as they were read. Returns `None` if the decision has to be made again.
    """
    skill = decision.skill or cluster.skill
    if skill is None:
        return _describe_decision(cluster, decision)
    if cluster.skill is None:
        with scope.read() as tx:
            skill = replace(skill, name=mining.free_name(skill, all_skills(tx)))
    won = [trace for trace in cluster.joining if trace.succeeded]
    absorbed = _ids(audit.AuditCase(skill, won).followers(won))
    with scope.write(prepare=[skill] if decision.skill else []) as w:
        stored = records.get(w.tx, skill.id)
        current = stored if isinstance(stored, Skill) else None
        if _is_stale(w, cluster, current, rows):
            return None
        if decision.skill and known_facts.no_longer_true(w.tx, decision.skill):
            return None
        if current and not current.text and not decision.skill:
            on_write.release(w, current.id)
            w.remove([current.id])
            return [Change("withdrawn", current.id, decision.reason, "skill")]
        if not all_skills(w.tx):
            scopes.put_state(w.tx, _TESTED, True)
        learning.assign(w.tx, _ids(cluster.joining), skill.id)
        learning.assign(w.tx, absorbed, skill.id, absorbed=True)
        if decision.skill:
            saved = _store_version(w, skill, current, cluster)
            decision = replace(decision, skill=saved)
        else:
            saved = _update_support(w, current or skill, absorbed)
        if decision.action == "withdrawn":
            saved = w.amend(approval.with_status(saved, "withdrawn"))
        if skill.id in (stand_ins := scopes.get_state(w.tx, STAND_INS, [])):
            scopes.put_state(w.tx, STAND_INS, [id_ for id_ in stand_ins if id_ != skill.id])
    formerly = [trace.id for trace in cluster.joining if rows[trace.id].absorbed]
    _shelve(scope, saved.id, list(dict.fromkeys([*absorbed, *formerly])))
    if saved.status == "withdrawn" and current and current.status != "withdrawn":
        reason = decision.reason or "too few successes support it now"
        return [Change("withdrawn", saved.id, reason, "skill")]
    return _describe_decision(cluster, decision)


def _ids(traces: Sequence[Trace]) -> tuple[str, ...]:
    return tuple(trace.id for trace in traces)


def _is_stale(
    w: Writer, cluster: Cluster, current: Skill | None, rows: Mapping[str, Evidence]
) -> bool:
    """Whether an erasure, an edit or another sleep changed the cluster during a model call."""
    ids = _ids([*cluster.joining, *cluster.earlier])
    if set(learning.evidence(w.tx, ids)) != {rows[id_] for id_ in ids}:
        return True
    if cluster.skill is None or current is None:
        return cluster.skill is not current
    then, now = ((s.version, s.text, s.status, s.pinned) for s in (cluster.skill, current))
    return then != now


def _store_version(w: Writer, skill: Skill, current: Skill | None, cluster: Cluster) -> Skill:
    """Stores a new skill or a new version, pending if it needs approval."""
    taught = _ids([*cluster.failures, *cluster.successes])
    is_held = w.settings.skill_approval or not (current is None or approval.is_approved(current))
    skill = replace(
        skill,
        sources=_latest([*skill.sources, *_ids(cluster.joining), *taught]),
        support=learning.support(w.tx, skill.id),
        status="pending" if is_held else "active",
    )
    if current is None:
        return w.add(skill)
    standing = {name: getattr(current, name) for name in ("used", "helped", "utility", "metadata")}
    skill = replace(skill, **standing, first_version=current.version + 1, at=max(w.now, current.at))
    skill = approval.successor(current, skill, is_held=is_held)
    if current.text:
        return w.revise(skill)
    others = [other for other in all_skills(w.tx) if other.id != skill.id]
    # The blank that an erasure left is not worth a place in the history.
    rebuilt = replace(skill, name=mining.free_name(skill, others), version=current.version + 1)
    rejected = [old for old in records.history(w.tx, current)[:-1] if isinstance(old, Skill)]
    return w.rewrite([*rejected, replace(rebuilt, recorded=w.now)])


def _update_support(w: Writer, skill: Skill, absorbed: Sequence[str]) -> Skill:
    """Only counts and ancestry change. Replaced outcomes can leave a skill too few successes."""
    support = learning.support(w.tx, skill.id)
    if skill.origin == "written":
        return w.amend(replace(skill, support=support))
    is_unsupported = support < min(skill.support, w.settings.skill_min_successes)
    if is_unsupported and skill.status in ("active", "pending") and not skill.pinned:
        skill = approval.with_status(skill, "withdrawn")
    return w.amend(replace(skill, support=support, sources=_latest([*skill.sources, *absorbed])))


def _latest(ids: Sequence[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(reversed(ids)))[:_MAX_SOURCES][::-1]


def _shelve(scope: Scope, skill_id: str, ids: Sequence[str]) -> None:
    """Archives those of these episodes that a served skill stands for, and brings back the rest."""
    for batch in record_batches(scope, ids):
        started = time.monotonic()
        with scope.write() as w:
            skill = records.get(w.tx, skill_id)
            is_served = isinstance(skill, Skill) and _stands_for_episodes(skill)
            own = [
                r for r in learning.evidence(w.tx, batch) if r.skill == skill_id and not r.origin
            ]
            covered = {row.record for row in own if row.absorbed and is_served}
            on_write.shelve(w, covered, archived=True)
            on_write.shelve(w, {row.record for row in own} - covered, archived=False)
        if len(batch) < len(ids):  # Leaves a gap for other processes that wait for the lock.
            time.sleep(time.monotonic() - started)


def _archive_behind_served_skills(scope: Scope) -> None:
    """Episodes are archived only while their skill is served: not before approval, nor after."""
    with scope.read() as tx:
        served, known = _served(all_skills(tx)), set(scopes.get_state(tx, _IN_SERVICE, []))
        changed = {skill_id: learning.episodes_behind(tx, skill_id) for skill_id in served ^ known}
    for skill_id, rows in changed.items():
        _shelve(scope, skill_id, [row.record for row in rows if row.absorbed])
    if changed:
        with scope.write() as w:
            scopes.put_state(w.tx, _IN_SERVICE, sorted(served))


def _served(skills: Sequence[Skill]) -> set[str]:
    return {skill.id for skill in skills if _stands_for_episodes(skill)}


def _stands_for_episodes(skill: Skill) -> bool:
    """Whether a skill is served in place of its episodes.

    Only a routine does. Other skills are weighed against their episodes at each recall.
    """
    is_routine = skill.origin == "written" or SkillTrigger(skill).is_routine
    return is_routine and version_in_service(skill) is not None
