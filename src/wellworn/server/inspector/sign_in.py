"""What opens without a key: the sign-in page and the style sheet."""

from importlib.resources import files
from typing import Annotated

from fastapi import APIRouter, Depends, Form, Request
from starlette.responses import RedirectResponse, Response

from wellworn.server.guard import KEY_COOKIE
from wellworn.server.inspector.rendering import check_csrf, render, with_cookie

router = APIRouter(prefix="/ui", include_in_schema=False)


@router.get("/style.css")
def style() -> Response:
    return Response((files(__package__) / "style.css").read_bytes(), media_type="text/css")


@router.get("/login")
def login(request: Request) -> Response:
    return render(request, "login", None)


@router.post("/login", dependencies=[Depends(check_csrf)])
def sign_in(request: Request, key: Annotated[str, Form(max_length=200)] = "") -> Response:
    """The guard checks the key on the next page. An empty one signs out."""
    token = key.strip() if key.isascii() and key.strip().isprintable() else ""
    return with_cookie(request, RedirectResponse("/ui/", 303), KEY_COOKIE, token)
