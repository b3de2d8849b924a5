"""Every form that changes a record."""

from collections.abc import Sequence
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Depends, Form, Request
from starlette.responses import Response

from wellworn.api.writes import Erase
from wellworn.memory import Memory
from wellworn.records import Record
from wellworn.server.access import Caller
from wellworn.server.inspector.rendering import check_csrf, redirect
from wellworn.server.routes import Writer

router = APIRouter(prefix="/ui", include_in_schema=False, dependencies=[Depends(check_csrf)])


def review_values(memory: Memory, versions: Sequence[Record]) -> dict[str, Any]:
    """What `review.html` needs, besides the record page's `record`, `versions` and `editable`."""
    return {}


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
    return redirect(memory, "record", id=id)


@router.post("/erase")
def erase(request: Request, memory: Writer, id: str) -> Response:
    kind = memory.get(id).kind
    Caller.of(request).run(memory, Erase(id=id))
    return redirect(memory, "records", kind=kind)
