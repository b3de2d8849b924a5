"""The skills of a context. They come by routing alone: no skill is better than a wrong one."""

from wellworn.index.arrays import Scores
from wellworn.recall.hits import Hit
from wellworn.recall.request import Request
from wellworn.records import Record, Skill
from wellworn.scope import Scope
from wellworn.skills import serving
from wellworn.store import records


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
