"""Chooses the procedure that a context shows first, by a vote of the nearest successes."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from wellworn.learn.skills.conformance import as_action, f1, is_required
from wellworn.learn.steps import Action, read_actions
from wellworn.recall.hits import Hit, best_first
from wellworn.records import Episode, Skill

VOTERS = 8

# These three are distances between scores, which are log-odds.
_NEAR = 2.0
"""A success that is further below the best episode is about something else."""
_AS_NEAR = 1.5
"""Only a success that is this close to the nearest one can take its place."""
_DECAY = 2.0

_LEAD = 0.01
_READ_STEPS = 40


@dataclass(frozen=True)
class _Voter:
    hit: Hit
    operations: frozenset[str]
    weight: float


def with_best_episode_first(hits: list[Hit]) -> list[Hit]:
    """Of the nearest successes, the one that agrees most with the others leads the episodes."""
    episodes = [hit for hit in hits if isinstance(hit.record, Episode)]
    if len(episodes) < 2 or episodes[0].record.pinned or not (voters := _voters(episodes)):
        return hits
    near = (voter for voter in voters if voter.hit.score >= voters[0].hit.score - _AS_NEAR)
    best = max(near, key=lambda voter: _agreement(voter.operations, voters)).hit
    if best is episodes[0]:
        return hits
    best.lift("agreement", episodes[0].score + _LEAD)
    others = [hit for hit in hits if hit is not best]
    others.insert(others.index(episodes[0]), best)
    return others


def beats_episodes(skill: Skill, episodes: Sequence[Hit]) -> bool:
    """Whether the nearest successes made its writes, and none fits the others better."""
    if not (voters := _voters(episodes, at_least=2)):
        return not episodes
    if skill.origin != "aligned":  # Prose cannot be compared with steps.
        return all(voter.hit.record.id in skill.sources for voter in voters)
    actions = [as_action(step) for step in skill.procedure if is_required(step)]
    writes = {action.name for action in actions if action.effect in ("run", "edit")}
    if not all(writes <= voter.operations for voter in voters):
        return False
    by_episode = max(_agreement(voter.operations, voters) for voter in voters)
    return _agreement(_operations(actions), voters) >= by_episode


def _voters(episodes: Sequence[Hit], at_least: int = 0) -> list[_Voter]:
    """The near successes, and further ones if there are fewer than `at_least`."""
    ranked, voters = best_first(list(episodes)), list[_Voter]()
    for hit in ranked:
        episode, distance = hit.record, ranked[0].score - hit.score
        if (distance > _NEAR and len(voters) >= at_least) or len(voters) == VOTERS:
            break
        if isinstance(episode, Episode) and episode.result == "success":
            operations = _operations(read_actions(episode.steps[-_READ_STEPS:]))
            weight = math.exp(-distance / _DECAY) * (1 + len(hit.copies))
            voters.append(_Voter(hit, operations, weight))
    return [voter for voter in voters if voter.operations] or voters


def _operations(actions: Iterable[Action]) -> frozenset[str]:
    """The tools that were called, and the commands that did more than look around."""
    return frozenset(a.name for a in actions if a.line is None or a.effect in ("run", "edit"))


def _agreement(operations: frozenset[str], voters: Sequence[_Voter]) -> float:
    return sum(voter.weight * f1(operations, voter.operations) for voter in voters)
