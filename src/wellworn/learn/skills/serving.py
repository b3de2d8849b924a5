"""Chooses the skills for a task. There is no fallback: no skill is better than a wrong one."""

import math
import random
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np

from wellworn.api.reads import MeasureLift
from wellworn.api.results import Change, Item
from wellworn.base.checks import checked_name
from wellworn.base.containers import LruCache
from wellworn.engine.scope import Scope
from wellworn.errors import InvalidInput, NotFound
from wellworn.facts.rules.book import is_rule
from wellworn.index.columns import Scores
from wellworn.learn.lesson_text import is_old_remark
from wellworn.learn.skills import matching
from wellworn.learn.skills.conformance import with_text
from wellworn.learn.skills.matching import Match, Task, Trigger
from wellworn.records import Episode, Lift, Record, Skill
from wellworn.settings import Settings
from wellworn.store import learning, records
from wellworn.store import scopes as stored_scopes
from wellworn.store.learning import Arm
from wellworn.store.transaction import Transaction
from wellworn.text.terms import terms

# The skills that each scope serves, kept in memory and caught up by revision.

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
        self._catalogues: LruCache[int, Catalogue] = LruCache(_CACHED_SCOPES)

    def get(self, tx: Transaction) -> Catalogue:
        known = self._catalogues.get(tx.scope) or Catalogue()
        if known.revision == tx.revision:
            return known
        return self._catalogues.put(tx.scope, _caught_up(known, tx))


def _served_by(scope: Scope, tx: Transaction) -> Catalogue:
    return scope.engine.part(_Cache).get(tx)


def _vectors(scope: Scope, current: Catalogue) -> dict[int, Scores]:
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
    revisions = learning.skill_revisions(tx)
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


# Chooses the skills for a task. There is no fallback: no skill is better than a wrong one.

_RIVAL = 0.97
"""A skill can stand in for the best one only if it fits nearly as well."""
_KEY_ALONE = 0.5
"""The score of a skill that has the capability asked for, but not the wording."""

# It has no state, which a caller could seed alike before every task, or forked workers share.
_draws = random.SystemRandom()


@dataclass(frozen=True)
class _Candidate:
    scope: Scope
    listing: Catalogue
    seq: int
    trigger: Trigger
    utility_weight: float


def select(
    scopes: Sequence[Scope],
    query: str,
    *,
    capability: str | None = None,
    domain: str | None = None,
    vector: Scores | None = None,
) -> list[Item]:
    """Those that fit, best first, with slots bound. `vector` is the query's, if it has one."""
    candidates = [c for scope in scopes for c in _candidates(scope, domain)]
    if not candidates:
        return []
    task = Task.of(query)
    if capability is None:
        return _best(_by_wording(candidates, task, vector))
    keyed = _keyed(candidates, capability)
    if fitting := _by_wording(keyed, task, vector):
        return _best(fitting)
    if _is_one_kind_of_task(keyed):
        guesses = ((c, matching.guess(c.trigger.skill, task.text)) for c in keyed)
        return _best([(c, Match(_KEY_ALONE, values)) for c, values in guesses])
    unkeyed = [c for c in candidates if c.trigger.skill.capability is None]
    return _best(_by_wording(unkeyed, task, vector))


def bound(skill: Skill, query: str) -> Skill:
    """Any version of a skill, with its slots filled from `query`."""
    task = Task.of(query)
    match = Trigger(skill).exact(task)
    return matching.bound(skill, match.values if match else matching.guess(skill, task.text))


def withheld(settings: Settings, record: Record) -> bool:
    """Draws whether to leave out a record that would be shown, so as to measure its lift."""
    if not settings.holdout_rate or record.pinned or record.kind not in ("skill", "fact"):
        return False
    return not is_rule(record) and _draws.random() < settings.holdout_rate  # It may be an allergy.


def _candidates(scope: Scope, domain: str | None) -> list[_Candidate]:
    with scope.read() as tx:
        listing = _served_by(scope, tx)
        weight = scope.settings_in(tx).skill_utility_weight
    return [
        _Candidate(scope, listing, seq, trigger, weight)
        for seq, trigger in listing.triggers.items()
        if domain is None or trigger.skill.domain in (None, domain)
    ]


def _keyed(candidates: list[_Candidate], capability: str) -> list[_Candidate]:
    """Those with this key, or else with a wider or narrower one, such as `billing/refunds`."""
    wanted = _key_terms(capability)
    keys = [(c, _key_terms(c.trigger.skill.capability or c.trigger.skill.name)) for c in candidates]
    same = [c for c, key in keys if key == wanted]
    related = [
        c for c, key in keys if c.trigger.skill.capability and (key < wanted or wanted < key)
    ]
    return same or related


def _key_terms(key: str) -> frozenset[str]:
    return frozenset(term for term in terms(key) if term.isalnum()) or frozenset([key])


def _is_one_kind_of_task(keyed: list[_Candidate]) -> bool:
    """A key alone cannot choose among skills that were learned for tasks worded apart."""
    return bool(keyed) and sum(bool(c.trigger.skill.patterns) for c in keyed) <= 1


def _by_wording(
    candidates: list[_Candidate], task: Task, vector: Scores | None
) -> list[tuple[_Candidate, Match]]:
    if exact := [(c, match) for c in candidates if (match := c.trigger.exact(task))]:
        return exact
    meanings = {} if vector is None else _meanings(candidates, vector)

    def likeness(one: str, other: str) -> float:
        vectors = candidates[0].scope.embed([one, other])
        return 0.0 if vectors is None else float(vectors[0] @ vectors[1])

    matches = (
        (c, c.trigger.relaxed(task, meanings.get((c.scope.name, c.seq)), likeness))
        for c in candidates
    )
    if relaxed := [(c, match) for c, match in matches if match]:
        return relaxed
    compare = None if vector is None else likeness
    reworded = (
        (c, c.trigger.by_result(task, compare) or c.trigger.by_synonym(task)) for c in candidates
    )
    return [(c, match) for c, match in reworded if match]


def _meanings(candidates: list[_Candidate], vector: Scores) -> dict[tuple[str, int], float]:
    meanings = {}
    for name, one in {c.scope.name: c for c in candidates}.items():
        for seq, own in _vectors(one.scope, one.listing).items():
            meanings[name, seq] = float(own @ vector)
    return meanings


def _best(matches: list[tuple[_Candidate, Match]]) -> list[Item]:
    ranked = sorted(matches, key=lambda pair: -pair[1].score * _standing(pair[0]))
    return [_item(c, match) for c, match in ranked if match.score >= _RIVAL * ranked[0][1].score]


def _standing(candidate: _Candidate) -> float:
    return 1 - candidate.utility_weight * (1 - candidate.trigger.skill.utility)


def _item(candidate: _Candidate, match: Match) -> Item:
    score = match.score * _standing(candidate)
    fit = match.score * (1 - candidate.utility_weight)
    why = {"pattern" if match.exact else "wording": fit, "utility": score - fit}
    return Item(matching.bound(candidate.trigger.skill, match.values), score, why)


# Whether a record causes success: outcomes when it was served, against when it was withheld.

_ERROR_RATE = 0.05
_LIKELY_LIFT = 0.3
"""The interval is tightest, for the evidence spent, around lifts of this size."""
_RETIRED = "skills.retired_for_harm"


def measure(scope: Scope, request: MeasureLift) -> Lift:
    record_id = checked_name(request.id, "id")
    is_ongoing = scope.settings.holdout_rate > 0
    for holder in scope.readable:
        with holder.read() as tx:
            if record := records.get(tx, record_id):
                if record.kind not in ("skill", "fact"):
                    raise InvalidInput(f"{record_id} is never withheld. Ask of a skill or a fact.")
                return _estimate(record_id, *learning.arms(tx, record_id, is_ongoing))
    raise NotFound(f"This scope has no skill or fact {record_id!r}.")


def _estimate(record_id: str, served: Arm, withheld: Arm) -> Lift:
    """Robbins's normal-mixture confidence sequence, on Agresti and Caffo's variance.

    Every sleep looks at the lift again. An ordinary interval would sooner or later exclude 0 by
    chance, and retire a harmless skill.
    """
    lift = Lift(id=record_id, served=served.trials, withheld=withheld.trials)
    if not served.trials or not withheld.trials:
        return lift
    means = [(arm.total + 1) / (arm.trials + 2) for arm in (served, withheld)]
    sizes = [arm.trials + 2 for arm in (served, withheld)]
    variance = sum(mean * (1 - mean) / size for mean, size in zip(means, sizes, strict=True))
    spread = 1 + _LIKELY_LIFT**2 / variance
    margin = math.sqrt(variance * spread / (spread - 1) * math.log(spread / _ERROR_RATE**2))
    low, high = means[0] - means[1] - margin, means[0] - means[1] + margin
    verdict: Literal["helps", "harms", "unknown"]
    verdict = "helps" if low > 0 else "harms" if high < 0 else "unknown"
    difference = served.total / served.trials - withheld.total / withheld.trials
    return replace(lift, estimate=difference, low=max(low, -1), high=min(high, 1), verdict=verdict)


def retire_harmful(scope: Scope, *, dry_run: bool) -> list[Change]:
    """A skill is retired once: if someone then restores it, it stays."""
    with scope.read() as tx:
        harmful = _harmful(scope, tx)
    if harmful and not dry_run:
        with scope.write() as w:
            harmful = _harmful(scope, w.tx)
            for record in records.by_id(w.tx, [lift.id for lift in harmful]).values():
                w.amend(replace(record, status="retired"))
            stored_scopes.put(
                w.tx, _RETIRED, [*stored_scopes.get(w.tx, _RETIRED, []), *(h.id for h in harmful)]
            )
    return [Change("retired", lift.id, _harm(lift), "skill") for lift in harmful]


def _harmful(scope: Scope, tx: Transaction) -> list[Lift]:
    spared = stored_scopes.get(tx, _RETIRED, [])
    is_ongoing = scope.settings_in(tx).holdout_rate > 0
    lifts = (
        _estimate(skill.id, *learning.arms(tx, skill.id, is_ongoing))
        for skill in all_skills(tx)
        if skill.status == "active" and skill.used and not skill.pinned and skill.id not in spared
    )
    return [lift for lift in lifts if lift.verdict == "harms"]


def _harm(lift: Lift) -> str:
    return (
        f"it lowers outcomes: lift {lift.estimate:+.2f} ({lift.low:+.2f} to {lift.high:+.2f}) over "
        f"{lift.served} tasks served and {lift.withheld} withheld"
    )
