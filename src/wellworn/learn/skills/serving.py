"""Chooses the skills for a task. There is no fallback: no skill is better than a wrong one."""

import random
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from wellworn.api.results import Item
from wellworn.base.containers import LruCache
from wellworn.engine.scope import Scope
from wellworn.facts.rules.book import is_rule
from wellworn.index.columns import Scores
from wellworn.learn.lesson_text import is_old_remark
from wellworn.learn.skills import approval, known_facts, triggers
from wellworn.learn.skills.procedures import with_text
from wellworn.learn.skills.triggers import SkillTrigger, TaskMatch, TaskWording
from wellworn.records import Episode, Record, Skill
from wellworn.settings import Settings
from wellworn.store import learning, records
from wellworn.store.transaction import Transaction
from wellworn.text.terms import terms

_CACHED_SCOPES = 256

_RIVAL = 0.97
"""A skill can stand in for the best one only if it fits nearly as well."""
_KEY_ALONE = 0.5
"""The score of a skill that has the capability asked for, but not the wording."""

# Stateless, so that neither a caller's seed nor a fork makes the draws repeat.
_draws = random.SystemRandom()


def select(
    scopes: Sequence[Scope],
    query: str,
    *,
    capability: str | None = None,
    domain: str | None = None,
    vector: Scores | None = None,
) -> list[Item]:
    """The skills that fit a task, best first, with their slots filled.

    `vector` is the query's, if it has one.
    """
    candidates = [c for scope in scopes for c in _candidates(scope, domain)]
    if not candidates:
        return []
    task = TaskWording.of(query)
    if capability is None:
        return _best(_by_wording(candidates, task, vector))
    keyed = _keyed(candidates, capability)
    if fitting := _by_wording(keyed, task, vector):
        return _best(fitting)
    if _is_one_kind_of_task(keyed):
        guesses = ((c, triggers.guess_values(c.trigger.skill, task.text)) for c in keyed)
        return _best([(c, TaskMatch(_KEY_ALONE, values)) for c, values in guesses])
    unkeyed = [c for c in candidates if c.trigger.skill.capability is None]
    return _best(_by_wording(unkeyed, task, vector))


def bound(skill: Skill, query: str) -> Skill:
    """Any version of a skill, with its slots filled from `query`."""
    task = TaskWording.of(query)
    match = SkillTrigger(skill).exact(task)
    return triggers.with_slot_values(
        skill, match.values if match else triggers.guess_values(skill, task.text)
    )


def withheld(settings: Settings, record: Record) -> bool:
    """Draws whether to leave out a record that would be shown, so as to measure its lift."""
    if not settings.holdout_rate or record.pinned or record.kind not in ("skill", "fact"):
        return False
    # A rule is never withheld: it may be about an allergy.
    return not is_rule(record) and _draws.random() < settings.holdout_rate


@dataclass(frozen=True)
class _Catalogue:
    """The skills that one scope serves, at one revision."""

    revision: int = -1
    revisions: dict[int, int] = field(default_factory=dict)
    triggers: dict[int, SkillTrigger] = field(default_factory=dict)
    """By `seq`."""
    vectors: dict[int, Scores] = field(default_factory=dict)
    """Filled when wording first fails to settle a task."""


@dataclass(frozen=True)
class _Candidate:
    scope: Scope
    catalogue: _Catalogue
    seq: int
    trigger: SkillTrigger
    utility_weight: float


def _candidates(scope: Scope, domain: str | None) -> list[_Candidate]:
    with scope.read() as tx:
        catalogue = _served_by(scope, tx)
        weight = scope.settings_in(tx).skill_utility_weight
    return [
        _Candidate(scope, catalogue, seq, trigger, weight)
        for seq, trigger in catalogue.triggers.items()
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
    candidates: list[_Candidate], task: TaskWording, vector: Scores | None
) -> list[tuple[_Candidate, TaskMatch]]:
    """Matches by exact pattern, else by terms and meaning, else by result or synonym."""
    if exact := [(c, match) for c in candidates if (match := c.trigger.exact(task))]:
        return exact
    cosines = {} if vector is None else _cosines(candidates, vector)

    def similarity(one: str, other: str) -> float:
        vectors = None if vector is None else candidates[0].scope.embed([one, other])
        return 0.0 if vectors is None else float(vectors[0] @ vectors[1])

    matches = (
        (c, c.trigger.relaxed(task, cosines.get((c.scope.name, c.seq)), similarity))
        for c in candidates
    )
    if relaxed := [(c, match) for c, match in matches if match]:
        return relaxed
    compare = None if vector is None else similarity
    reworded = (
        (c, c.trigger.by_result(task, compare) or c.trigger.by_synonym(task)) for c in candidates
    )
    return [(c, match) for c, match in reworded if match]


def _cosines(candidates: list[_Candidate], vector: Scores) -> dict[tuple[str, int], float]:
    cosines = {}
    for name, one in {c.scope.name: c for c in candidates}.items():
        for seq, own in _vectors(one.scope, one.catalogue).items():
            cosines[name, seq] = float(own @ vector)
    return cosines


def _best(matches: list[tuple[_Candidate, TaskMatch]]) -> list[Item]:
    """The best match and its close rivals, ranked by fit times utility."""
    ranked = sorted(matches, key=lambda pair: -pair[1].score * _utility_factor(pair[0]))
    rivals = ((c, match) for c, match in ranked if match.score >= _RIVAL * ranked[0][1].score)
    return [_item(c, skill, match) for c, match in rivals if (skill := _as_true_now(c))]


def _as_true_now(candidate: _Candidate) -> Skill | None:
    """A fact can change at any time, and the skill that quotes it only at the next sleep."""
    if not (skill := candidate.trigger.skill).facts:
        return skill
    with candidate.scope.read() as tx:
        return known_facts.as_true_now(tx, skill)


def _utility_factor(candidate: _Candidate) -> float:
    return 1 - candidate.utility_weight * (1 - candidate.trigger.skill.utility)


def _item(candidate: _Candidate, skill: Skill, match: TaskMatch) -> Item:
    score = match.score * _utility_factor(candidate)
    fit = match.score * (1 - candidate.utility_weight)
    why = {"pattern" if match.exact else "wording": fit, "utility": score - fit}
    return Item(triggers.with_slot_values(skill, match.values), score, why)


# The skills that each scope serves, cached in memory and caught up by revision


class _Cache:
    def __init__(self) -> None:
        self._catalogues: LruCache[int, _Catalogue] = LruCache(_CACHED_SCOPES)

    def get(self, tx: Transaction) -> _Catalogue:
        known = self._catalogues.get(tx.scope) or _Catalogue()
        if known.revision == tx.revision:
            return known
        return self._catalogues.put(tx.scope, _caught_up(known, tx))


def _served_by(scope: Scope, tx: Transaction) -> _Catalogue:
    return scope.engine.part(_Cache).get(tx)


def _vectors(scope: Scope, current: _Catalogue) -> dict[int, Scores]:
    if missing := current.triggers.keys() - current.vectors.keys():
        current.vectors.update(scope.vectors(missing))
        for seq in missing:
            if (centroid := _centroid(scope, current.triggers[seq])) is not None:
                current.vectors[seq] = centroid
    return dict(current.vectors)


def _centroid(scope: Scope, trigger: SkillTrigger) -> Scores | None:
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


def _caught_up(known: _Catalogue, tx: Transaction) -> _Catalogue:
    revisions = learning.skill_revisions(tx)
    changed = [seq for seq, revision in revisions.items() if known.revisions.get(seq) != revision]
    unchanged = revisions.keys() - changed
    triggers = {seq: trigger for seq, trigger in known.triggers.items() if seq in unchanged}
    for seq, record in (records.by_seq(tx, changed) if changed else {}).items():
        if isinstance(skill := approval.in_service(tx, record), Skill):
            triggers[seq] = SkillTrigger(_without_old_remarks(skill))
    kept = {seq: vector for seq, vector in dict(known.vectors).items() if seq in unchanged}
    return _Catalogue(tx.revision, revisions, triggers, kept)


def _without_old_remarks(skill: Skill) -> Skill:
    """Format 1 stored pitfalls that blame a step's first word for an error."""
    kept = tuple(pitfall for pitfall in skill.pitfalls if not is_old_remark(pitfall))
    if skill.origin == "written" or kept == skill.pitfalls:
        return skill
    return with_text(replace(skill, pitfalls=kept))


def all_skills(tx: Transaction) -> list[Skill]:
    return [record for record in records.of_kind(tx, "skill") if isinstance(record, Skill)]
