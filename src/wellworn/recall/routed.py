"""What a context gets by routing and not by ranking: its skill, and its agent's reflections."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from wellworn.api.results import Item
from wellworn.engine.scope import Scope
from wellworn.learn.skills import serving
from wellworn.learn.skills.approval import is_approved
from wellworn.learn.skills.procedures import as_action, f1, is_required
from wellworn.learn.skills.triggers import SkillTrigger, TaskWording
from wellworn.learn.steps import Action, read_actions
from wellworn.recall.ranking import rank
from wellworn.recall.relevance import QueryEmbedding
from wellworn.recall.request import Hit, Search, best_first
from wellworn.records import Episode, Record, Skill
from wellworn.store import agents, records

_ROUTED = 1.0
_BY_LABELS = 0.75  # The relevance of what was chosen by its labels, whatever the query says.

_VOTERS = 8

# These three are distances between scores, which are log-odds.
_NEAR = 2.0
"""A success that is further below the best episode is about something else."""
_AS_NEAR = 1.5
"""Only a success that is this close to the nearest one can take its place."""
_DECAY = 2.0

_LEAD = 0.01
_READ_STEPS = 40


def routed_skills(scope: Scope, request: Search, meaning: QueryEmbedding | None) -> list[Hit]:
    """The skill that fits the task, if one does.

    One at most: two procedures for one task can only repeat or contradict each other.
    """
    if "skill" not in request.kinds or not (request.query or request.capability):
        return []
    items = serving.select(
        scope.readable,
        request.query,
        capability=request.capability,
        domain=request.domain,
        vector=meaning.vector if meaning else None,
    )
    for item in items:
        skill = _as_of(scope, item.record, request)
        if not isinstance(skill, Skill) or not request.allows(skill) or skill.id in request.exclude:
            continue
        if _is_best_here(scope, skill, request, meaning):
            return [Hit(skill, dict(item.why) or {"routing": item.score}, relevance=_fit(item))]
    return []


def beside_skill(ranked: list[Hit], skill: Hit) -> list[Hit]:
    """Drops the episodes that are less than half as relevant as the skill.

    A skill's own episodes are archived, so without this, unrelated ones would lead their kind.
    """
    weakest = skill.relevance / 2
    return [h for h in ranked if h.record.kind != "episode" or h.relevance >= weakest]


def _fit(item: Item) -> float:
    """Only a skill that fits is routed, so it is at least as likely as not to apply."""
    return 0.5 + min(max(item.score, 0.0), 1.0) / 2


def _is_best_here(
    scope: Scope, skill: Skill, request: Search, meaning: QueryEmbedding | None
) -> bool:
    """Whether the skill beats the nearest episodes. Tasks can look alike and need other steps."""
    if skill.origin == "written" or skill.pinned or not request.query:
        return True
    trigger, bound = SkillTrigger(skill), TaskWording.of(" ".join(skill.bindings.values()))
    asked = TaskWording.of(request.query).terms
    unexplained = asked - trigger.known - bound.terms
    if trigger.is_routine and not unexplained:
        return True
    search = replace(request, kinds=frozenset(["episode"]), limit=_VOTERS, budget=None)
    episodes = [
        hit
        for hit in rank(scope, replace(search, exclude=frozenset()), meaning)
        if isinstance(hit.record, Episode) and request.capability in (None, hit.record.capability)
    ]
    if trigger.is_routine:  # Its own episodes are archived. Others count if they know more words.
        episodes = [hit for hit in episodes if _is_rival(hit.record.text, asked, unexplained)]
    return _beats_episodes(skill, episodes)


def _is_rival(task: str, asked: frozenset[str], unexplained: frozenset[str]) -> bool:
    """One word of many is chance: "why is the shipping page slow?" has no say on "ship 2.0"."""
    own = TaskWording.of(task).terms
    return bool(own & unexplained) and (len(own & asked) > 1 or len(own) <= 2)


def _as_of(scope: Scope, skill: Record, request: Search) -> Record | None:
    if request.as_of is None or skill.at <= request.as_of:
        return skill
    home = next(readable for readable in scope.readable if readable.name == skill.scope)
    with home.read() as tx:
        then = [old for old in records.history(tx, skill) if old.at <= request.as_of]
    held = [old for old in then if isinstance(old, Skill) and is_approved(old)]
    return serving.bound(held[-1], request.query) if held else None


def routed_reflections(scope: Scope, request: Search, found: list[Hit]) -> list[Hit]:
    """What the agent has learned about this capability, however the task is worded."""
    if "reflection" not in request.kinds or not (request.agent and request.capability):
        return []
    with scope.read() as tx:
        held = agents.reflections(tx, [request.agent], active=True)
    seen = request.exclude | {hit.record.id for hit in found}
    return [
        Hit(reflection, {"routing": _ROUTED}, relevance=_BY_LABELS)
        for reflection in held
        if reflection.capability == request.capability and reflection.id not in seen
        if request.allows(reflection) and not (request.as_of and reflection.at > request.as_of)
    ]


# The procedure that a context shows first is chosen by a vote of the nearest successes.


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


def _beats_episodes(skill: Skill, episodes: Sequence[Hit]) -> bool:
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
        if (distance > _NEAR and len(voters) >= at_least) or len(voters) == _VOTERS:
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
