"""The inspector: pages on which a person sees and corrects what memory believes."""

import hmac
import secrets
from contextlib import suppress
from datetime import datetime
from importlib.resources import files
from typing import Annotated, Any, Literal
from urllib.parse import urlencode

from fastapi import APIRouter, Depends, Form, Request
from jinja2 import Environment, PackageLoader, StrictUndefined
from starlette.responses import HTMLResponse, RedirectResponse, Response

from wellworn.api.internal import ListSleeps
from wellworn.api.writes import Erase
from wellworn.errors import NotFound
from wellworn.learn import lesson_text
from wellworn.learn.skills import audit
from wellworn.memory import Memory, send
from wellworn.records import KINDS, Episode, Fact, Kind, Record, Skill
from wellworn.server.access import Caller, Refused
from wellworn.server.guard import KEY_COOKIE
from wellworn.server.routes import Reader, Writer

router = APIRouter(prefix="/ui", include_in_schema=False)

_PAGE = 50
_SLEEPS = 30

_CSRF_COOKIE = "wellworn_csrf"

_TEMPLATES = Environment(
    loader=PackageLoader(__package__),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)


@router.get("/style.css")
def style() -> Response:
    return Response((files(__package__) / "style.css").read_bytes(), media_type="text/css")


@router.get("/login")
def login(request: Request) -> Response:
    return _render(request, "login", None)


@router.get("/")
def overview(request: Request, memory: Reader) -> Response:
    sleeps = send(memory, ListSleeps())[-_SLEEPS:]
    return _render(request, "overview", memory, stats=memory.stats(), sleeps=sleeps)


@router.get("/recall")
def recall(
    request: Request, memory: Reader, query: str = "", as_of: str = "", budget: int = 1500
) -> Response:
    context = memory.recall(query, budget=budget, as_of=as_of or None, track=False)
    return _render(
        request, "recall", memory, context=context, query=query, as_of=as_of, budget=budget
    )


@router.get("/records")
def records(
    request: Request, memory: Reader, kind: Kind = "fact", after: str | None = None
) -> Response:
    found = list(memory.records(kind, after=after, limit=_PAGE + 1))
    following = found[_PAGE - 1].id if len(found) > _PAGE else None
    return _render(
        request, "records", memory, kind=kind, records=found[:_PAGE], following=following
    )


@router.get("/record")
def record(request: Request, memory: Reader, id: str) -> Response:
    versions = memory.history(id)
    current = versions[-1]
    cited = dict.fromkeys(source for version in versions[::-1] for source in version.sources)
    lesson = current.lesson if isinstance(current, Fact) else None
    return _render(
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
        sources=_existing(memory, list(cited)[:_PAGE]),
        lift=memory.lift(id) if current.kind in ("skill", "fact") else None,
    )


@router.get("/entities")
def entities(request: Request, memory: Reader, name: str | None = None) -> Response:
    if name is None:
        return _render(request, "entities", memory, entities=memory.entities()[: 4 * _PAGE])
    return _render(request, "entity", memory, around=memory.entity(name))


@router.get("/agents")
def agents(request: Request, memory: Reader) -> Response:
    summaries = [memory.agent(name).summary() for name in memory.agents()[: 4 * _PAGE]]
    return _render(request, "agents", memory, agents=summaries)


def _existing(memory: Memory, ids: list[str]) -> list[Record]:
    found = []
    for id_ in ids:
        with suppress(NotFound):
            found.append(memory.get(id_))
    return found


# What every page has: escaping, links that keep the scope, and a CSRF token


def _percent(share: float | None) -> str:
    return "–" if share is None else f"{share:.0%}"


def _day(moment: datetime) -> str:
    return moment.date().isoformat()


_TEMPLATES.filters |= {"percent": _percent, "day": _day}


def _link(memory: Memory, page: str, **query: object) -> str:
    given = {name: value for name, value in query.items() if value is not None}
    return (
        f"/ui/{page}?{urlencode({'scope': memory.scope, 'shared': memory.shared, **given}, True)}"
    )


def _render(request: Request, template: str, memory: Memory | None, **values: Any) -> Response:
    csrf = request.cookies.get(_CSRF_COOKIE) or secrets.token_urlsafe(24)
    if memory is not None:
        values["caller"] = Caller.of(request)
        values["link"] = lambda page, **query: _link(memory, page, **query)
    page = _TEMPLATES.get_template(f"{template}.html")
    html = page.render(memory=memory, page=template, csrf=csrf, kinds=KINDS, **values)
    return _with_cookie(request, HTMLResponse(html), _CSRF_COOKIE, csrf)


def _with_cookie(request: Request, response: Response, name: str, value: str) -> Response:
    is_secure = request.url.scheme == "https"
    response.set_cookie(name, value, path="/ui", secure=is_secure, httponly=True, samesite="strict")
    return response


async def _check_csrf(request: Request) -> None:
    sent, kept = (await request.form()).get("csrf"), request.cookies.get(_CSRF_COOKIE)
    if not (kept and isinstance(sent, str) and hmac.compare_digest(sent.encode(), kept.encode())):
        raise Refused(403, "This form has expired. Reload the page and try again.")


forms = APIRouter(prefix="/ui", include_in_schema=False, dependencies=[Depends(_check_csrf)])

# The forms that change something


@forms.post("/login")
def sign_in(request: Request, key: Annotated[str, Form(max_length=200)] = "") -> Response:
    """The guard checks the key on the next page. An empty one signs out."""
    token = key.strip() if key.isascii() and key.strip().isprintable() else ""
    return _with_cookie(request, RedirectResponse("/ui/", 303), KEY_COOKIE, token)


@forms.post("/update")
def update(
    memory: Writer,
    id: str,
    text: Annotated[str | None, Form()] = None,
    status: Annotated[Literal["active", "retired"] | None, Form()] = None,
    pinned: Annotated[bool | None, Form()] = None,
    version: Annotated[int | None, Form()] = None,
) -> Response:
    typed = text and text.replace("\r\n", "\n")
    memory.update(id, text=typed, status=status, pinned=pinned, version=version)
    return RedirectResponse(_link(memory, "record", id=id), 303)


@forms.post("/erase")
def erase(request: Request, memory: Writer, id: str) -> Response:
    kind = memory.get(id).kind
    Caller.of(request).run(memory, Erase(id=id))
    return RedirectResponse(_link(memory, "records", kind=kind), 303)
