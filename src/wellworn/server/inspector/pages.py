"""The pages that only read."""

from contextlib import suppress

from fastapi import APIRouter, Request
from starlette.responses import Response

from wellworn.api.internal import ListSleeps
from wellworn.errors import NotFound
from wellworn.learn import lesson_text
from wellworn.learn.skills import audit
from wellworn.memory import Memory, send
from wellworn.records import Episode, Fact, Kind, Record, Skill
from wellworn.server.inspector import forms
from wellworn.server.inspector.rendering import render
from wellworn.server.routes import Reader

router = APIRouter(prefix="/ui", include_in_schema=False)

_PAGE = 50
_SLEEPS = 30


@router.get("/")
def overview(request: Request, memory: Reader) -> Response:
    sleeps = send(memory, ListSleeps())[-_SLEEPS:]
    return render(request, "overview", memory, stats=memory.stats(), sleeps=sleeps)


@router.get("/recall")
def recall(
    request: Request, memory: Reader, query: str = "", as_of: str = "", budget: int = 1500
) -> Response:
    context = memory.recall(query, budget=budget, as_of=as_of or None, track=False)
    return render(
        request, "recall", memory, context=context, query=query, as_of=as_of, budget=budget
    )


@router.get("/records")
def records(
    request: Request, memory: Reader, kind: Kind = "fact", after: str | None = None
) -> Response:
    found = list(memory.records(kind, after=after, limit=_PAGE + 1))
    following = found[_PAGE - 1].id if len(found) > _PAGE else None
    return render(request, "records", memory, kind=kind, records=found[:_PAGE], following=following)


@router.get("/record")
def record(request: Request, memory: Reader, id: str) -> Response:
    versions = memory.history(id)
    current = versions[-1]
    cited = dict.fromkeys(source for version in versions[::-1] for source in version.sources)
    lesson = current.lesson if isinstance(current, Fact) else None
    return render(
        request,
        "record",
        memory,
        record=current,
        text=lesson_text.served_text(current) if isinstance(current, Fact) else current.text,
        fixes=[(lesson_text.fix_text(fix), fix) for fix in lesson.fixes] if lesson else [],
        reason=lesson_text.reason_text(lesson, lesson.fixes) if lesson else "",
        notes=lesson_text.notes(current) if isinstance(current, Episode) else {},
        triggers=lesson.triggers if lesson else (),
        audit=audit.tally(current.audit) if isinstance(current, Skill) else None,
        versions=versions,
        **forms.review_values(memory, versions),
        sources=_existing(memory, list(cited)[:_PAGE]),
        lift=memory.lift(id) if current.kind in ("skill", "fact") else None,
    )


@router.get("/entities")
def entities(request: Request, memory: Reader, name: str | None = None) -> Response:
    if name is None:
        return render(request, "entities", memory, entities=memory.entities()[: 4 * _PAGE])
    return render(request, "entity", memory, around=memory.entity(name))


@router.get("/agents")
def agents(request: Request, memory: Reader) -> Response:
    summaries = [memory.agent(name).summary() for name in memory.agents()[: 4 * _PAGE]]
    return render(request, "agents", memory, agents=summaries)


def _existing(memory: Memory, ids: list[str]) -> list[Record]:
    found = []
    for id_ in ids:
        with suppress(NotFound):
            found.append(memory.get(id_))
    return found
