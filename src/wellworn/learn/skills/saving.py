"""Stores what was decided for a cluster, unless its episodes or its skill changed meanwhile."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import replace

from wellworn.core.maintenance import record_batches
from wellworn.core.scope import Scope
from wellworn.core.writer import Writer
from wellworn.learn.skills import audit, intake
from wellworn.learn.skills.catalogue import all_skills
from wellworn.learn.skills.evidence import Cluster
from wellworn.learn.skills.matching import Trigger
from wellworn.learn.skills.revision import Decision
from wellworn.learn.skills.traces import Trace
from wellworn.learn.skills.written import version_in_service
from wellworn.records import Skill
from wellworn.results import Change
from wellworn.store import records, state
from wellworn.store import skills as store
from wellworn.store.skills import Evidence
from wellworn.text.shortening import slug

MAX_SOURCES = 200
"""A skill lists this many of its latest sources. The store remembers all, for erasure."""

TESTED = "skills.tested"
"""In the scope's state: whether all of its learned skills have met the held-out test."""

_IN_SERVICE = "skills.in_service"


def describe(cluster: Cluster, decision: Decision) -> list[Change]:
    """What to report. Evidence that only adds support is not news."""
    skill, traces = decision.skill or cluster.skill, (*cluster.successes, *cluster.failures)
    if decision.action == "supported":
        return []
    basis = f"successes: {len(cluster.successes)}, failures: {len(cluster.failures)}"
    reason = f"{decision.skill.name}: " if decision.skill else ""
    reason += f"{decision.reason} [{basis}]"
    action = "revised" if decision.action == "rebuilt" else decision.action
    return [Change(action, skill.id if skill else None, reason, "skill", _ids(traces))]


def save(
    scope: Scope, cluster: Cluster, decision: Decision, rows: Mapping[str, Evidence]
) -> list[Change] | None:
    """`rows` are as they were read. Returns `None` if the decision has to be made again."""
    skill = decision.skill or cluster.skill
    if skill is None:
        return describe(cluster, decision)
    if cluster.skill is None:
        with scope.read() as tx:
            skill = replace(skill, name=_free_name(skill, all_skills(tx)))
    won = [trace for trace in cluster.joining if trace.succeeded]
    absorbed = _ids(audit.Case(skill, won).followers(won))
    with scope.write(prepare=[skill] if decision.skill else []) as w:
        stored = records.get(w.tx, skill.id)
        current = stored if isinstance(stored, Skill) else None
        if _is_stale(w, cluster, current, rows):
            return None
        if current and not current.text and not decision.skill:
            intake.release(w, current.id)
            w.remove([current.id])
            return [Change("withdrawn", current.id, decision.reason, "skill")]
        if not all_skills(w.tx):
            state.put(w.tx, TESTED, True)
        store.assign(w.tx, _ids(cluster.joining), skill.id)
        store.assign(w.tx, absorbed, skill.id, absorbed=True)
        if decision.skill:
            saved = _store_version(w, skill, current, cluster)
            decision = replace(decision, skill=saved)
        else:
            saved = _support(w, current or skill, absorbed)
        if decision.action == "withdrawn":
            saved = w.amend(replace(saved, status="withdrawn"))
    formerly = [trace.id for trace in cluster.joining if rows[trace.id].absorbed]
    _shelve(scope, saved.id, list(dict.fromkeys([*absorbed, *formerly])))
    if saved.status == "withdrawn" and current and current.status != "withdrawn":
        reason = decision.reason or "too few successes support it now"
        return [Change("withdrawn", saved.id, reason, "skill")]
    return describe(cluster, decision)


def _ids(traces: Sequence[Trace]) -> tuple[str, ...]:
    return tuple(trace.id for trace in traces)


def _is_stale(
    w: Writer, cluster: Cluster, current: Skill | None, rows: Mapping[str, Evidence]
) -> bool:
    """A slow model call leaves time for an erasure, an edit, or another sleep."""
    ids = _ids([*cluster.joining, *cluster.earlier])
    if set(store.evidence(w.tx, ids)) != {rows[id_] for id_ in ids}:
        return True
    if cluster.skill is None or current is None:
        return cluster.skill is not current
    then, now = ((s.version, s.text, s.status, s.pinned) for s in (cluster.skill, current))
    return then != now


def _free_name(skill: Skill, others: Sequence[Skill]) -> str:
    taken = {other.name for other in others}
    numbered = (f"{skill.name}-{number}" for number in range(2, len(taken) + 3))
    options = (slug(skill.capability or "", ""), skill.name, *numbered)
    return next(name for name in options if name and name not in taken)


def _store_version(w: Writer, skill: Skill, current: Skill | None, cluster: Cluster) -> Skill:
    taught = _ids([*cluster.failures, *cluster.successes])
    is_held = w.settings.skill_approval or (current is not None and current.status == "pending")
    skill = replace(
        skill,
        sources=_latest([*skill.sources, *_ids(cluster.joining), *taught]),
        support=store.support(w.tx, skill.id),
        status="pending" if is_held else "active",
    )
    if current is None:
        return w.add(skill)
    standing = {name: getattr(current, name) for name in ("used", "helped", "utility", "metadata")}
    skill = replace(
        skill,
        **standing,
        status="retired" if current.status == "retired" else skill.status,
        approved_version=version_in_service(current) if is_held else None,
        first_version=current.version + 1,
        at=max(w.now, current.at),
    )
    if current.text:
        return w.revise(skill)
    others = [other for other in all_skills(w.tx) if other.id != skill.id]
    # The blank that an erasure left is not worth a place in the history.
    rebuilt = replace(skill, name=_free_name(skill, others), version=current.version + 1)
    return w.rewrite([replace(rebuilt, recorded=w.now)])


def _support(w: Writer, skill: Skill, absorbed: Sequence[str]) -> Skill:
    """Only counts and ancestry change. Replaced outcomes can leave a skill too few successes."""
    support = store.support(w.tx, skill.id)
    if skill.origin == "written":
        return w.amend(replace(skill, support=support))
    is_unsupported = support < min(skill.support, w.settings.skill_min_successes)
    if is_unsupported and skill.status in ("active", "pending") and not skill.pinned:
        skill = replace(skill, status="withdrawn")
    return w.amend(replace(skill, support=support, sources=_latest([*skill.sources, *absorbed])))


def _latest(ids: Sequence[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(reversed(ids)))[:MAX_SOURCES][::-1]


def _shelve(scope: Scope, skill_id: str, ids: Sequence[str]) -> None:
    """Archives those of these episodes that a served skill stands for, and brings back the rest."""
    for batch in record_batches(scope, ids):
        started = time.monotonic()
        with scope.write() as w:
            skill = records.get(w.tx, skill_id)
            is_served = isinstance(skill, Skill) and _stands_for_episodes(skill)
            own = [r for r in store.evidence(w.tx, batch) if r.skill == skill_id and not r.origin]
            covered = {row.record for row in own if row.absorbed and is_served}
            intake.shelve(w, covered, archived=True)
            intake.shelve(w, {row.record for row in own} - covered, archived=False)
        if len(batch) < len(ids):  # Another process polls for the lock, and needs a gap to get it.
            time.sleep(time.monotonic() - started)


def follow_service(scope: Scope) -> None:
    """Episodes are archived only while their skill is served: not before approval, nor after."""
    with scope.read() as tx:
        served, known = _served(all_skills(tx)), set(state.get(tx, _IN_SERVICE, []))
        changed = {skill_id: store.behind(tx, skill_id) for skill_id in served ^ known}
    for skill_id, rows in changed.items():
        _shelve(scope, skill_id, [row.record for row in rows if row.absorbed])
    if changed:
        with scope.write() as w:
            state.put(w.tx, _IN_SERVICE, sorted(served))


def _served(skills: Sequence[Skill]) -> set[str]:
    return {skill.id for skill in skills if _stands_for_episodes(skill)}


def _stands_for_episodes(skill: Skill) -> bool:
    """Only a routine does. Other skills are weighed against their episodes at each recall."""
    is_routine = skill.origin == "written" or Trigger(skill).is_routine
    return is_routine and version_in_service(skill) is not None
