"""What every page has: escaping, links that keep the scope, and a CSRF token."""

import hmac
import secrets
from datetime import datetime
from functools import partial
from typing import Any
from urllib.parse import urlencode

from jinja2 import Environment, PackageLoader, StrictUndefined
from starlette.requests import Request
from starlette.responses import HTMLResponse, RedirectResponse, Response

from wellworn.memory import Memory
from wellworn.records import KINDS
from wellworn.server.access import Caller, Refused

_CSRF_COOKIE = "wellworn_csrf"


def _percent(share: float | None) -> str:
    return "–" if share is None else f"{share:.0%}"


def _day(moment: datetime) -> str:
    return moment.date().isoformat()


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


_TEMPLATES = Environment(
    loader=PackageLoader(__package__),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_TEMPLATES.filters |= {"percent": _percent, "day": _day, "counted": _counted}


def link(memory: Memory, page: str, **query: object) -> str:
    """The address of a page in the same scope, with the same shared scopes."""
    given = {name: value for name, value in query.items() if value is not None}
    place = {"scope": memory.scope, "shared": memory.shared}
    return f"/ui/{page}?{urlencode(place | given, doseq=True)}"


def redirect(memory: Memory, page: str, **query: object) -> Response:
    return RedirectResponse(link(memory, page, **query), 303)


def render(request: Request, template: str, memory: Memory | None, /, **values: Any) -> Response:
    csrf = request.cookies.get(_CSRF_COOKIE) or secrets.token_urlsafe(24)
    if memory is not None:
        values |= {"caller": Caller.of(request), "link": partial(link, memory)}
    page = _TEMPLATES.get_template(f"{template}.html")
    html = page.render(memory=memory, page=template, csrf=csrf, kinds=KINDS, **values)
    return with_cookie(request, HTMLResponse(html), _CSRF_COOKIE, csrf)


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
