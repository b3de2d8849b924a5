"""The pages that show what a store and a scope hold."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any, Literal

from fastapi import APIRouter, Request
from starlette.responses import Response

from wellworn.api.internal import (
    Browse,
    CountScopes,
    FactGroup,
    GetSurroundings,
    ListServed,
    ListSleeps,
    ReadKnowledge,
    Surroundings,
)
from wellworn.errors import NotFound
from wellworn.learn import lesson_text
from wellworn.learn.skills import audit
from wellworn.learn.steps import read_actions
from wellworn.memory import Memory, send
from wellworn.records import Episode, Fact, Kind, Record, Skill, Status
from wellworn.server.access import Caller
from wellworn.server.inspector import forms
from wellworn.server.inspector.rendering import link, own_page, part_of, render
from wellworn.server.routes import Reader

router = APIRouter(prefix="/ui", include_in_schema=False)

_PAGE = 50
_GLIMPSE = 5
_RELATED = 10
_STEPS = 100
_AGENTS = 20


@router.get("/")
def home(request: Request, memory: Reader, scope: str | None = None) -> Response:
    """A scope's overview. If none is named and there is a choice, the scopes."""
    if scope is None:
        caller = Caller.of(request)
        if len(names := caller.scopes()) > 1:
            return scopes(request, memory)
        if names:
            memory = caller.memory("read", names[0], memory.shared)
    return render(
        request,
        "overview",
        memory,
        known=send(memory, ReadKnowledge()),
        pending=send(memory, Browse(status="pending", size=_GLIMPSE)),
        disputed=send(memory, Browse(group="disputed", size=_GLIMPSE)),
        served=send(memory, ListServed(_GLIMPSE)),
        has_others=any(name != memory.scope for name in Caller.of(request).scopes()),
    )


@router.get("/scopes")
def scopes(request: Request, memory: Reader, q: str = "") -> Response:
    names = [name for name in Caller.of(request).scopes() if q.casefold() in name.casefold()]
    part = part_of(request, names, _PAGE)
    return render(
        request,
        "scopes",
        None,
        q=q,
        part=part,
        counts=send(memory, CountScopes(part.items)),
        shared=request.query_params.getlist("shared"),
    )


@router.get("/sharing")
def sharing(request: Request, memory: Reader) -> Response:
    """Chooses the shared scopes that the pages read, as an agent's `shared` does."""
    caller = Caller.of(request)
    names = dict.fromkeys([*memory.shared, *caller.key.shared, *caller.scopes()])
    part = part_of(request, [name for name in names if name != memory.scope], 4 * _PAGE)
    return render(request, "sharing", memory, part=part)


@router.get("/activity")
def activity(request: Request, memory: Reader) -> Response:
    sleeps = send(memory, ListSleeps())
    return render(
        request,
        "activity",
        memory,
        served=send(memory, ListServed(_PAGE)),
        most_served=_PAGE,
        sleeps=sleeps,
        latest_sleeps=part_of(request, sleeps[::-1], _RELATED, "sleeps"),
        stats=memory.stats(),
    )


@router.get("/records")
def records(
    request: Request,
    memory: Reader,
    q: str = "",
    kind: Kind | Literal[""] = "",
    group: FactGroup | Literal[""] = "",
    status: Status | Literal[""] = "",
    session: str = "",
    agent: str = "",
    entity: str = "",
    before: str | None = None,
    after: str | None = None,
) -> Response:
    asked = Browse(
        words=q,
        kind=kind or None,
        group=group or None,
        status=status or None,
        session=session or None,
        agent=agent or None,
        entity=entity or None,
        before=before or None,
        after=after or None,
        size=_PAGE,
    )
    return render(request, "records", memory, asked=asked, listing=send(memory, asked))


@router.get("/record")
def record(request: Request, memory: Reader, id: str, back: str = "") -> Response:
    versions = memory.history(id)
    current, caller = versions[-1], Caller.of(request)
    around = _surroundings(caller, current)
    cited = dict.fromkeys(source for version in versions[::-1] for source in version.sources)
    related = {
        "sources": [source for source in cited if source != id],
        "replaces": around.replaces,
        "derived": around.derived,
    }
    parts = {name: part_of(request, ids, _RELATED, name) for name, ids in related.items()}
    is_own = current.scope == memory.scope
    return render(
        request,
        "record",
        memory,
        record=current,
        versions=versions,
        editable=caller.may("write") and is_own and current.status != "forgotten",
        back=own_page(back) or link(memory, "records", kind=current.kind if is_own else None),
        around=around,
        related={name: (part, _existing(memory, part.items)) for name, part in parts.items()},
        lift=memory.lift(id) if current.kind in ("skill", "fact") else None,
        **_details(request, current),
        **forms.review_values(memory, versions),
    )


def _surroundings(caller: Caller, record: Record) -> Surroundings:
    """A key that may only share a scope gets its records one by one, and cannot leaf through it."""
    if not caller.key.opens(record.scope):
        return Surroundings(None, None, [], [], [])
    return send(caller.memory("read", record.scope, []), GetSurroundings(record.id))


def _details(request: Request, record: Record) -> dict[str, Any]:
    """What only one kind of record shows."""
    match record:
        case Episode():
            actions = read_actions(record.steps)
            return {
                "notes": lesson_text.notes(record),
                "steps": part_of(request, actions, _STEPS, "steps"),
                "failures": [index for index, action in enumerate(actions) if action.failed],
            }
        case Fact(lesson=lesson) if lesson:
            return {
                "fixes": [(lesson_text.fix_text(fix), fix) for fix in lesson.fixes],
                "reason": lesson_text.reason_text(lesson, lesson.fixes),
                "warning": list(filter(lesson_text.warns, lesson.triggers)),
            }
        case Skill():
            return {"audit": audit.tally(record.audit)}
    return {}


def _existing(memory: Memory, ids: Sequence[str]) -> list[Record]:
    found = []
    for id_ in ids:
        with suppress(NotFound):
            found.append(memory.get(id_))
    return found


@router.get("/entities")
def entities(request: Request, memory: Reader, name: str | None = None, q: str = "") -> Response:
    if name is not None:
        around = memory.entity(name)
        return render(
            request,
            "entity",
            memory,
            around=around,
            facts=part_of(request, around.facts, 2 * _RELATED, "facts"),
            gists=part_of(request, around.gists, _RELATED, "gists"),
            linked=part_of(request, list(around.linked.items()), 2 * _RELATED, "linked"),
            mentions=send(memory, Browse(entity=name, size=_RELATED)),
        )
    found = [
        entity
        for entity in memory.entities()
        if any(q.casefold() in each.casefold() for each in (entity.name, *entity.aliases))
    ]
    return render(request, "entities", memory, q=q, part=part_of(request, found, _PAGE))


@router.get("/agents")
def agents(request: Request, memory: Reader) -> Response:
    part = part_of(request, memory.agents(), _AGENTS)
    summaries = [memory.agent(name).summary() for name in part.items]
    return render(request, "agents", memory, part=part, agents=summaries)
