"""Errors as HTTP responses."""

import re
from typing import TypedDict

from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import JSONResponse, Response

from wellworn.errors import (
    Conflict,
    EmbedderMismatch,
    InvalidInput,
    ModelError,
    NotFound,
    StoreError,
    WellwornError,
)
from wellworn.server.access import Refused
from wellworn.server.inspector.rendering import error_page

_STATUSES: dict[type[Exception], int] = {
    InvalidInput: 400,
    NotFound: 404,
    Conflict: 409,
    EmbedderMismatch: 409,
    RequestValidationError: 422,
    ModelError: 424,
    StoreError: 503,
}
# The library's errors go by their own names. These are for the server's refusals.
_UNION_MEMBER = re.compile(r"bool|int|float|str|[\w-]+\[.*\]")
_NAMES = {
    401: "Unauthorized",
    403: "Forbidden",
    404: "NotFound",
    405: "MethodNotAllowed",
    413: "TooLarge",
    421: "UnknownHost",
    429: "RateLimited",
}


class Problem(TypedDict):
    """The body of every error."""

    error: str
    message: str


def problem(request: Request, error: Exception) -> Response:
    status = _status(error)
    message = _message(error).encode(errors="replace").decode()
    if request.scope["path"].startswith("/ui"):
        is_unrouted = isinstance(error, HTTPException) and status in (404, 405)
        return error_page(request, status, "There is no such page." if is_unrouted else message)
    headers = {"Retry-After": "1"} if status in (429, 503) else {}
    headers |= {"WWW-Authenticate": "Bearer"} if status == 401 else {}
    if isinstance(error, HTTPException):
        headers.update(error.headers or {})
    is_ours = isinstance(error, WellwornError) and not isinstance(error, Refused)
    name = type(error).__name__ if is_ours else _NAMES.get(status, "InvalidInput")
    return JSONResponse(Problem(error=name, message=message), status, headers)


def _status(error: Exception) -> int:
    if isinstance(error, Refused):
        return error.status
    if isinstance(error, HTTPException):
        return error.status_code
    return next((status for kind, status in _STATUSES.items() if isinstance(error, kind)), 400)


def _message(error: Exception) -> str:
    if isinstance(error, HTTPException):
        return f"{error.detail.rstrip('.')}. /openapi.json lists the routes."
    if not isinstance(error, RequestValidationError):
        return str(error)
    if isinstance(error.body, bytes):
        return "The body must be JSON. Send it with Content-Type: application/json."
    faults: dict[str, list[str]] = {}
    for fault in error.errors()[:5]:  # A union gives a fault for each of its members.
        place = (str(part) for part in fault["loc"] if not _UNION_MEMBER.fullmatch(str(part)))
        faults.setdefault(".".join(place), []).append(fault["msg"])
    return "; ".join(f"{place:.100}: {', or '.join(why)}" for place, why in faults.items())
