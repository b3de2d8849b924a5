"""Chooses the skills for a task. There is no fallback: no skill is better than a wrong one."""

import random
from collections.abc import Sequence
from dataclasses import dataclass

from wellworn.core.scope import Scope
from wellworn.facts.rules.book import is_rule
from wellworn.index.arrays import Scores
from wellworn.learn.skills import binding, catalogue
from wellworn.learn.skills.matching import Match, Task, Trigger
from wellworn.records import Record, Skill
from wellworn.results import Item
from wellworn.settings import Settings
from wellworn.text.terms import terms

_RIVAL = 0.97
"""A skill can stand in for the best one only if it fits nearly as well."""
_KEY_ALONE = 0.5
"""The score of a skill that has the capability asked for, but not the wording."""

# It has no state, which a caller could seed alike before every task, or forked workers share.
_draws = random.SystemRandom()


@dataclass(frozen=True)
class _Candidate:
    scope: Scope
    listing: catalogue.Catalogue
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
        guesses = ((c, binding.guess(c.trigger.skill, task.text)) for c in keyed)
        return _best([(c, Match(_KEY_ALONE, values)) for c, values in guesses])
    unkeyed = [c for c in candidates if c.trigger.skill.capability is None]
    return _best(_by_wording(unkeyed, task, vector))


def bound(skill: Skill, query: str) -> Skill:
    """Any version of a skill, with its slots filled from `query`."""
    task = Task.of(query)
    match = Trigger(skill).exact(task)
    return binding.bound(skill, match.values if match else binding.guess(skill, task.text))


def withheld(settings: Settings, record: Record) -> bool:
    """Draws whether to leave out a record that would be shown, so as to measure its lift."""
    if not settings.holdout_rate or record.pinned or record.kind not in ("skill", "fact"):
        return False
    return not is_rule(record) and _draws.random() < settings.holdout_rate  # It may be an allergy.


def _candidates(scope: Scope, domain: str | None) -> list[_Candidate]:
    with scope.read() as tx:
        listing = catalogue.served_by(scope, tx)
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
        for seq, own in catalogue.vectors(one.scope, one.listing).items():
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
    return Item(binding.bound(candidate.trigger.skill, match.values), score, why)
