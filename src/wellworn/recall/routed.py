"""What a context gets by routing and not by ranking: its skill, and its agent's reflections."""

from dataclasses import replace

from wellworn.core.scope import Scope
from wellworn.learn.skills import serving
from wellworn.learn.skills.matching import Task, Trigger
from wellworn.recall import procedures
from wellworn.recall.hits import Hit
from wellworn.recall.ranking import rank
from wellworn.recall.relevance import Meaning
from wellworn.recall.request import Request
from wellworn.records import Episode, Record, Skill
from wellworn.results import Item
from wellworn.store import agents, records

_ROUTED = 1.0
_BY_LABELS = 0.75  # The relevance of what was chosen by its labels, whatever the query says.


def routed_skills(scope: Scope, request: Request, meaning: Meaning | None) -> list[Hit]:
    """One at most: two procedures for one task can only repeat or contradict each other."""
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


def _fit(item: Item) -> float:
    """Only a skill that fits is routed, so it is at least as likely as not to apply."""
    return 0.5 + min(max(item.score, 0.0), 1.0) / 2


def _is_best_here(scope: Scope, skill: Skill, request: Request, meaning: Meaning | None) -> bool:
    """Tasks can look alike and need other steps, so the nearest episodes have a say."""
    if skill.origin == "written" or skill.pinned or not request.query:
        return True
    trigger, bound = Trigger(skill), Task.of(" ".join(skill.bindings.values()))
    unexplained = Task.of(request.query).terms - trigger.known - bound.terms
    if trigger.is_routine and not unexplained:
        return True
    search = replace(request, kinds=frozenset(["episode"]), limit=procedures.VOTERS, budget=None)
    episodes = [
        hit
        for hit in rank(scope, replace(search, exclude=frozenset()), meaning)
        if isinstance(hit.record, Episode) and request.capability in (None, hit.record.capability)
    ]
    if trigger.is_routine:  # Its own episodes are archived. Others count if they know more words.
        episodes = [hit for hit in episodes if unexplained & Task.of(hit.record.text).terms]
    return procedures.beats_episodes(skill, episodes)


def _as_of(scope: Scope, skill: Record, request: Request) -> Record | None:
    if request.as_of is None or skill.at <= request.as_of:
        return skill
    home = next(readable for readable in scope.readable if readable.name == skill.scope)
    with home.read() as tx:
        held = [old for old in records.history(tx, skill) if old.at <= request.as_of]
    return serving.bound(held[-1], request.query) if held and isinstance(held[-1], Skill) else None


def routed_reflections(scope: Scope, request: Request, found: list[Hit]) -> list[Hit]:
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
