"""What a context gets by routing and not by ranking: its skills, and its agent's reflections."""

from wellworn.core.scope import Scope
from wellworn.index.arrays import Scores
from wellworn.learn.skills import serving
from wellworn.recall.hits import Hit
from wellworn.recall.request import Request
from wellworn.records import Record, Skill
from wellworn.store import agents, records

_ROUTED = 1.0


def routed_skills(scope: Scope, request: Request, vector: Scores | None) -> list[Hit]:
    if "skill" not in request.kinds or not (request.query or request.capability):
        return []
    items = serving.select(
        scope.readable,
        request.query,
        capability=request.capability,
        domain=request.domain,
        vector=vector,
    )
    hits = []
    for item in items:
        skill = _as_of(scope, item.record, request)
        if skill and request.allows(skill) and skill.id not in request.exclude:
            hits.append(Hit(skill, dict(item.why) or {"routing": item.score}))
    return hits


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
        Hit(reflection, {"routing": _ROUTED})
        for reflection in held
        if reflection.capability == request.capability and reflection.id not in seen
        if request.allows(reflection) and not (request.as_of and reflection.at > request.as_of)
    ]
