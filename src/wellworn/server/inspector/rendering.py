"""What every page has: escaping, links that keep the scope, and a CSRF token."""

import hmac
import secrets
from datetime import datetime
from typing import Any
from urllib.parse import urlencode

from jinja2 import Environment, PackageLoader, StrictUndefined
from starlette.requests import Request
from starlette.responses import HTMLResponse, Response

from wellworn.memory import Memory
from wellworn.records import KINDS
from wellworn.server.access import Caller, Refused

_CSRF_COOKIE = "wellworn_csrf"


def _percent(share: float | None) -> str:
    return "–" if share is None else f"{share:.0%}"


def _day(moment: datetime) -> str:
    return moment.date().isoformat()


_TEMPLATES = Environment(
    loader=PackageLoader(__package__),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_TEMPLATES.filters |= {"percent": _percent, "day": _day}


def link(memory: Memory, page: str, **query: object) -> str:
    given = {name: value for name, value in query.items() if value is not None}
    return (
        f"/ui/{page}?{urlencode({'scope': memory.scope, 'shared': memory.shared, **given}, True)}"
    )


def render(request: Request, template: str, memory: Memory | None, **values: Any) -> Response:
    csrf = request.cookies.get(_CSRF_COOKIE) or secrets.token_urlsafe(24)
    if memory is not None:
        values["caller"] = Caller.of(request)
        values["link"] = lambda page, **query: link(memory, page, **query)
    page = _TEMPLATES.get_template(f"{template}.html")
    html = page.render(memory=memory, page=template, csrf=csrf, kinds=KINDS, **values)
    return with_cookie(request, HTMLResponse(html), _CSRF_COOKIE, csrf)


def with_cookie(request: Request, response: Response, name: str, value: str) -> Response:
    is_secure = request.url.scheme == "https"
    response.set_cookie(name, value, path="/ui", secure=is_secure, httponly=True, samesite="strict")
    return response


async def check_csrf(request: Request) -> None:
    sent, kept = (await request.form()).get("csrf"), request.cookies.get(_CSRF_COOKIE)
    if not (kept and isinstance(sent, str) and hmac.compare_digest(sent.encode(), kept.encode())):
        raise Refused(403, "This form has expired. Reload the page and try again.")
