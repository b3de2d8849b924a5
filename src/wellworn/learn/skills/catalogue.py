"""The skills that each scope serves, kept in memory and caught up by revision."""

from dataclasses import dataclass, field, replace

import numpy as np

from wellworn.base.caching import Recent
from wellworn.core.scope import Scope
from wellworn.index.arrays import Scores
from wellworn.learn.skills.markdown import with_text
from wellworn.learn.skills.matching import Trigger
from wellworn.learn.wording import is_old_remark
from wellworn.records import Episode, Skill
from wellworn.store import records
from wellworn.store import skills as store
from wellworn.store.transaction import Transaction

_CACHED_SCOPES = 256


@dataclass(frozen=True)
class Catalogue:
    revision: int = -1
    revisions: dict[int, int] = field(default_factory=dict)
    triggers: dict[int, Trigger] = field(default_factory=dict)
    """By `seq`."""
    vectors: dict[int, Scores] = field(default_factory=dict)
    """Filled when wording first fails to settle a task."""


class _Cache:
    def __init__(self) -> None:
        self._catalogues: Recent[int, Catalogue] = Recent(_CACHED_SCOPES)

    def get(self, tx: Transaction) -> Catalogue:
        known = self._catalogues.get(tx.scope) or Catalogue()
        if known.revision == tx.revision:
            return known
        return self._catalogues.put(tx.scope, _caught_up(known, tx))


def served_by(scope: Scope, tx: Transaction) -> Catalogue:
    return scope.engine.part(_Cache).get(tx)


def vectors(scope: Scope, current: Catalogue) -> dict[int, Scores]:
    if missing := current.triggers.keys() - current.vectors.keys():
        current.vectors.update(scope.vectors(missing))
        for seq in missing:
            if (centre := _centre(scope, current.triggers[seq])) is not None:
                current.vectors[seq] = centre
    return dict(current.vectors)


def _centre(scope: Scope, trigger: Trigger) -> Scores | None:
    """Tasks in free wording share no pattern, so their mean stands for them better than one."""
    if not trigger.is_freely_worded:
        return None
    with scope.read() as tx:
        sources = records.by_seq(tx, records.seqs(tx, trigger.skill.sources).values())
    won = [s for s, e in sources.items() if isinstance(e, Episode) and e.result == "success"]
    if not (found := list(scope.vectors(won).values())):
        return None
    mean = np.mean(found, axis=0)
    return np.asarray(mean / np.linalg.norm(mean), np.float32)


def _caught_up(known: Catalogue, tx: Transaction) -> Catalogue:
    revisions = store.skill_revisions(tx)
    changed = [seq for seq, revision in revisions.items() if known.revisions.get(seq) != revision]
    unchanged = revisions.keys() - changed
    triggers = {seq: trigger for seq, trigger in known.triggers.items() if seq in unchanged}
    for seq, record in (records.by_seq(tx, changed) if changed else {}).items():
        if isinstance(record, Skill) and (skill := _in_service(tx, record)):
            triggers[seq] = Trigger(_without_old_remarks(skill))
    kept = {seq: vector for seq, vector in dict(known.vectors).items() if seq in unchanged}
    return Catalogue(tx.revision, revisions, triggers, kept)


def _in_service(tx: Transaction, skill: Skill) -> Skill | None:
    """The version to serve, if any is."""
    if skill.status == "active":
        return skill
    if skill.status == "pending" and skill.approved_version:
        for version in records.history(tx, skill):
            if isinstance(version, Skill) and version.version == skill.approved_version:
                return replace(version, used=skill.used, helped=skill.helped, utility=skill.utility)
    return None


def _without_old_remarks(skill: Skill) -> Skill:
    """Format 1 stored pitfalls that blame a step's first word for an error."""
    kept = tuple(pitfall for pitfall in skill.pitfalls if not is_old_remark(pitfall))
    if skill.origin == "written" or kept == skill.pitfalls:
        return skill
    return with_text(replace(skill, pitfalls=kept))


def all_skills(tx: Transaction) -> list[Skill]:
    return [record for record in records.of_kind(tx, "skill") if isinstance(record, Skill)]
