"""Errors as HTTP responses."""

import html

from fastapi.exceptions import RequestValidationError
from starlette.requests import Request
from starlette.responses import HTMLResponse, JSONResponse, RedirectResponse, Response

from wellworn.errors import EmbedderMismatch, InvalidInput, ModelError, NotFound, StoreError
from wellworn.server.access import Refused

_STATUSES: dict[type[Exception], int] = {
    InvalidInput: 400,
    NotFound: 404,
    EmbedderMismatch: 409,
    RequestValidationError: 422,
    ModelError: 424,
    StoreError: 503,
}


def problem(request: Request, error: Exception) -> Response:
    status = error.status if isinstance(error, Refused) else _status(error)
    message = _message(error).encode(errors="replace").decode()
    if request.scope["path"].startswith("/ui"):
        if status == 401:
            return RedirectResponse("/ui/login", 303)
        page = '<!doctype html><link rel="stylesheet" href="/ui/style.css"><main><h1>Not done</h1>'
        return HTMLResponse(f'{page}<p>{html.escape(message)}<p><a href="/ui/">Back</a>', status)
    headers = {"Retry-After": "1"} if status in (429, 503) else {}
    headers |= {"WWW-Authenticate": "Bearer"} if status == 401 else {}
    name = "InvalidInput" if status == 422 else type(error).__name__
    return JSONResponse({"error": name, "message": message}, status, headers)


def _status(error: Exception) -> int:
    return next((status for kind, status in _STATUSES.items() if isinstance(error, kind)), 400)


def _message(error: Exception) -> str:
    if not isinstance(error, RequestValidationError):
        return str(error)
    faults = (f"{'.'.join(map(str, e['loc'])):.100}: {e['msg']}" for e in error.errors()[:5])
    return "; ".join(faults)
