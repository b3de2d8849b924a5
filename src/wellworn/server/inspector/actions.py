"""The forms that change something."""

from typing import Annotated, Literal

from fastapi import APIRouter, Depends, Form, Request
from starlette.responses import RedirectResponse, Response

from wellworn.api.writes import Erase
from wellworn.server.access import Caller
from wellworn.server.api import Writer
from wellworn.server.guard import KEY_COOKIE
from wellworn.server.inspector.rendering import check_csrf, link, with_cookie

router = APIRouter(prefix="/ui", include_in_schema=False, dependencies=[Depends(check_csrf)])


@router.post("/login")
def login(request: Request, key: Annotated[str, Form(max_length=200)] = "") -> Response:
    """The guard checks the key on the next page. An empty one signs out."""
    token = key.strip() if key.isascii() and key.strip().isprintable() else ""
    return with_cookie(request, RedirectResponse("/ui/", 303), KEY_COOKIE, token)


@router.post("/update")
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
    return RedirectResponse(link(memory, "record", id=id), 303)


@router.post("/erase")
def erase(request: Request, memory: Writer, id: str) -> Response:
    kind = memory.get(id).kind
    Caller.of(request).run(memory, Erase(id=id))
    return RedirectResponse(link(memory, "records", kind=kind), 303)
