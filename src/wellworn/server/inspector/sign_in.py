"""What opens without a key: the sign-in page and the style sheet."""

from importlib.resources import files
from typing import Annotated
from urllib.parse import quote

from fastapi import APIRouter, Depends, Form, Request
from starlette.responses import RedirectResponse, Response

from wellworn.server.inspector.rendering import (
    KEY_COOKIE,
    check_csrf,
    own_page,
    render,
    with_cookie,
)

router = APIRouter(prefix="/ui", include_in_schema=False, dependencies=[Depends(check_csrf)])


@router.get("/style.css")
def style() -> Response:
    return Response((files(__package__) / "style.css").read_bytes(), media_type="text/css")


@router.get("/login")
def login(request: Request, next: str = "", refused: str = "") -> Response:
    return render(request, "login", None, next=own_page(next) or "/ui/", refused=bool(refused))


@router.post("/login")
def sign_in(
    request: Request,
    key: Annotated[str, Form(max_length=200)] = "",
    next: Annotated[str, Form()] = "",
) -> Response:
    """An empty key signs out. Any other is checked on the next page, by the guard."""
    response = RedirectResponse(own_page(next) or "/ui/", 303)
    return with_cookie(request, response, KEY_COOKIE, quote(key.strip(), errors="replace"))
