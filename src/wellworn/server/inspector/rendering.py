"""What every page has: escaping, navigation, links that keep the scope, and a CSRF token."""

import hmac
import json
import re
import secrets
import shlex
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from functools import partial
from typing import Any, Generic, TypeVar
from urllib.parse import urlencode, urlsplit

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup
from starlette.requests import Request
from starlette.responses import HTMLResponse, RedirectResponse, Response

from wellworn.api.internal import CountScopes
from wellworn.errors import WellwornError
from wellworn.facts.rules.book import is_rule
from wellworn.formats.markdown import counted
from wellworn.learn.lesson_text import served_text
from wellworn.memory import Memory, send
from wellworn.records import KINDS, Fact, Record
from wellworn.server.access import Caller, Refused

KEY_COOKIE = "wellworn_key"
_CSRF_COOKIE = "wellworn_csrf"
_CODE = re.compile(r"`` (.{1,1000}?) ``|`([^`\n]+)`")
_OWN_PAGE = re.compile(r"/ui/[a-z]*(\?[!-~]*)?")

T = TypeVar("T")


# The filters of the templates


def _percent(share: float | None) -> str:
    return "–" if share is None else f"{share:.0%}"


def _day(moment: datetime) -> str:
    return moment.date().isoformat()


def _minute(moment: datetime) -> str:
    """In the zone that it was stored with, which is the speaker's own."""
    return f"{_day(moment)} {moment:%H:%M %Z}"


def _label(record: Record) -> str:
    """Its kind, as a person thinks of it."""
    if is_rule(record):
        return "rule"
    return "lesson" if isinstance(record, Fact) and record.type == "lesson" else record.kind


def _wording(record: Record) -> str:
    """A lesson is shown with its evidence."""
    return served_text(record) if isinstance(record, Fact) else record.text


def _excerpt(text: str, words: str = "", length: int = 260) -> str:
    """The start of a text or, if that lacks the first word sought, the part that has it."""
    found = words.split() and re.search(re.escape(words.split()[0]), text, re.IGNORECASE)
    start = found.start() - length // 4 if found and found.end() > length else 0
    start = max(start, 0)
    return "…" * (start > 0) + text[start : start + length] + "…" * (len(text) > start + length)


def _with_code(text: str) -> Markup:
    """Escapes the text, and sets what is between backticks as code."""
    parts, end = [], 0
    for found in _CODE.finditer(text):
        parts += [text[end : found.start()], Markup("<code>%s</code>") % (found[1] or found[2])]
        end = found.end()
    return Markup().join([*parts, text[end:]])


_TEMPLATES = Environment(
    loader=PackageLoader(__package__),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_TEMPLATES.filters |= {
    "percent": _percent,
    "day": _day,
    "minute": _minute,
    "counted": counted,
    "thousands": "{:,}".format,
    "label": _label,
    "wording": _wording,
    "excerpt": _excerpt,
    "with_code": _with_code,
    "json": partial(json.dumps, ensure_ascii=False),
    "shell": shlex.quote,
}


# Addresses


def link(memory: Memory, page: str, **query: object) -> str:
    """The address of a page in the same scope, with the same shared scopes."""
    given = {name: value for name, value in query.items() if value is not None}
    place = {"scope": memory.scope, "shared": memory.shared}
    return f"/ui/{page}?{urlencode(place | given, doseq=True)}"


def redirect(memory: Memory, page: str, **query: object) -> Response:
    return RedirectResponse(link(memory, page, **query), 303)


def _here(request: Request, **changes: object) -> str:
    """This page's address, with some parameters changed. `None` removes one."""
    kept = [(name, v) for name, v in request.query_params.multi_items() if name not in changes]
    changed = [(name, value) for name, value in changes.items() if value is not None]
    return f"{request.url.path}?{urlencode([*kept, *changed], doseq=True)}"


def own_page(address: str) -> str | None:
    """The address, if it is a page of the inspector. No link or redirect may lead elsewhere."""
    return address if _OWN_PAGE.fullmatch(address) else None


def came_from(request: Request) -> str | None:
    with suppress(ValueError):
        address = urlsplit(request.headers.get("referer", ""))
        return own_page(address._replace(scheme="", netloc="").geturl())
    return None


@dataclass(frozen=True)
class Part(Generic[T]):
    """As much of a long list as one page shows. The query's `parameter` says where it starts."""

    items: Sequence[T]
    start: int
    size: int
    total: int
    parameter: str


def part_of(request: Request, items: Sequence[T], size: int, parameter: str = "start") -> Part[T]:
    asked = request.query_params.get(parameter, "")[:9]
    start = int(asked) if asked.isdecimal() and int(asked) < len(items) else 0
    return Part(items[start : start + size], start, size, len(items), parameter)


# Pages


def render(request: Request, template: str, memory: Memory | None, /, **values: Any) -> Response:
    """Without a `memory`, the page has none of a scope's navigation."""
    csrf = request.cookies.get(_CSRF_COOKIE) or secrets.token_urlsafe(24)
    if memory is not None:
        # Left out of a link, an empty `shared` would bring the key's or the server's back.
        emptied = {"shared": ""} if "shared" in request.query_params and not memory.shared else {}
        values["link"] = partial(link, memory, **emptied)
        (values["size"],) = send(memory, CountScopes([memory.scope]))
    html = _TEMPLATES.get_template(f"{template}.html").render(
        memory=memory,
        caller=request.scope.get("wellworn.caller"),
        here=partial(_here, request),
        page=template,
        csrf=csrf,
        kinds=KINDS,
        **values,
    )
    return with_cookie(request, HTMLResponse(html), _CSRF_COOKIE, csrf)


def error_page(request: Request, status: int, message: str) -> Response:
    """Keeps the navigation if the caller may open the scope, and leads back to where they were."""
    if status == 401:
        return _to_sign_in(request)
    values = {"status": status, "message": message, "back": came_from(request)}
    response = None
    if "wellworn.caller" in request.scope and status != 503:
        query = request.query_params
        with suppress(WellwornError):
            shared = query.getlist("shared") or None
            memory = Caller.of(request).memory("read", query.get("scope"), shared)
            response = render(request, "error", memory, **values)
    response = response or render(request, "error", None, **values)
    response.status_code = status
    return response


def _to_sign_in(request: Request) -> Response:
    wanted = own_page(_here(request).rstrip("?")) if request.method == "GET" else came_from(request)
    query = {"next": wanted} if wanted not in (None, "/ui/") else {}
    if was_refused := bool(request.cookies.get(KEY_COOKIE)):
        query["refused"] = "yes"
    response = RedirectResponse(f"/ui/login?{urlencode(query)}".rstrip("?"), 303)
    return with_cookie(request, response, KEY_COOKIE, "") if was_refused else response


def with_cookie(request: Request, response: Response, name: str, value: str) -> Response:
    is_secure = request.url.scheme == "https"
    response.set_cookie(name, value, path="/ui", secure=is_secure, httponly=True, samesite="strict")
    return response


async def check_csrf(request: Request) -> None:
    """Refuses a posted form that does not carry its page's token. A GET changes nothing."""
    if request.method == "GET":
        return
    sent, kept = (await request.form()).get("csrf"), request.cookies.get(_CSRF_COOKIE)
    if not (kept and isinstance(sent, str) and hmac.compare_digest(sent.encode(), kept.encode())):
        raise Refused(403, "This form has expired. Reload the page and try again.")
