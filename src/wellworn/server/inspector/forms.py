"""Every form that changes a record. Each says what its page showed, and is refused if stale."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from difflib import SequenceMatcher
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Depends, Form, Request
from starlette.responses import Response

from wellworn.api.internal import UpdateAsShown
from wellworn.api.results import Erasure
from wellworn.api.writes import Erase
from wellworn.errors import Conflict, InvalidInput, NotFound, StoreBusy, WellwornError
from wellworn.learn.skills import approval
from wellworn.memory import Memory, send
from wellworn.records import Record, Skill
from wellworn.server.access import Caller
from wellworn.server.inspector.rendering import check_csrf, redirect, render
from wellworn.server.routes import Writer
from wellworn.write.update import fingerprint

router = APIRouter(prefix="/ui", include_in_schema=False, dependencies=[Depends(check_csrf)])

_LISTED = 50
_STEP_NUMBER = re.compile(r"^\d+\. ")
_REFUSALS = {Conflict: 409, InvalidInput: 400, NotFound: 404, StoreBusy: 503}


def review_values(memory: Memory, versions: Sequence[Record]) -> dict[str, Any]:
    """What `review.html` needs, besides the record page's `record`, `versions` and `editable`."""
    latest = versions[-1]
    skills = [version for version in versions if isinstance(version, Skill)]
    approved, changes, wordings = None, [], []
    if skills and (approved := approval.numbered(skills, approval.last_approved(skills[-1]))):
        changes = list(_difference(approved.text.splitlines(), latest.text.splitlines()))
        wordings = list(_difference(sorted(approved.patterns), sorted(skills[-1].patterns)))
    review = {
        "shown": fingerprint(latest),
        "approved": approved,
        "unapproved": {skill.version for skill in skills if not approval.is_approved(skill)},
        "changes": changes,
        "wordings": [(sign, line) for sign, line in wordings if sign != " "],
    }
    return {"review": review, "typed": None}


def _difference(old: list[str], new: list[str]) -> Iterator[tuple[str, str]]:
    """Each line with its sign. A step that was only renumbered has not changed."""
    before, after = ([_STEP_NUMBER.sub("", line) for line in lines] for lines in (old, new))
    for tag, start, end, new_start, new_end in SequenceMatcher(None, before, after).get_opcodes():
        if tag != "equal":
            yield from (("-", line) for line in old[start:end])
        yield from ((" " if tag == "equal" else "+", line) for line in new[new_start:new_end])


@router.post("/update")
def update(
    request: Request,
    memory: Writer,
    id: str,
    shown: Annotated[str, Form()] = "",
    text: Annotated[str | None, Form()] = None,
    status: Annotated[Literal["active", "rejected", "retired"] | None, Form()] = None,
    pinned: Annotated[bool | None, Form()] = None,
    version: Annotated[int | None, Form()] = None,
) -> Response:
    typed = text and text.replace("\r\n", "\n")
    change = UpdateAsShown(
        id, text=typed, status=status, pinned=pinned, version=version, shown=shown
    )
    try:
        send(memory, change)
    except (Conflict, InvalidInput, NotFound, StoreBusy) as error:
        return _refused(request, memory, id, error, typed)
    return redirect(memory, "record", id=id)


def _refused(
    request: Request, memory: Memory, id_: str, error: WellwornError, typed: str | None
) -> Response:
    """Says why, and shows the record as it is now, with what was typed still in its form."""
    values: dict[str, Any] = {"record": None}
    with suppress(NotFound):
        versions = memory.history(id_)
        values = {"record": versions[-1], "versions": versions, **review_values(memory, versions)}
        values["editable"] = versions[-1].scope == memory.scope
    response = render(request, "refused", memory, **values | {"typed": typed, "error": str(error)})
    response.status_code = _REFUSALS[type(error)]
    return response


@router.get("/erase")
def preview_erasure(request: Request, memory: Writer, id: str, sources: bool = False) -> Response:
    return _preview(request, memory, id, sources)


@router.post("/erase")
def erase(
    request: Request,
    memory: Writer,
    id: str,
    sources: bool = False,
    plan: Annotated[str, Form()] = "none",
) -> Response:
    kind = _own(memory, id).kind
    try:
        erased = Caller.of(request).run(memory, Erase(id=id, sources=sources, plan=plan))
    except Conflict as error:
        response = _preview(request, memory, id, sources, str(error))
        response.status_code = 409
        return response
    return render(request, "erase", memory, kind=kind, erasure=erased, **_found(memory, erased))


def _preview(
    request: Request, memory: Memory, id_: str, sources: bool, error: str = ""
) -> Response:
    record = _own(memory, id_)
    planned = memory.erase(id=id_, sources=sources, dry_run=True)
    going = _existing(memory, [id_, *(other for other in planned.ids if other != id_)])
    values = {"record": record, "with_sources": sources, "error": error, "going": going}
    return render(request, "erase", memory, erasure=planned, **values, **_found(memory, planned))


def _own(memory: Memory, id_: str) -> Record:
    if (record := memory.get(id_)).scope != memory.scope:
        raise NotFound(f"It belongs to the shared scope {record.scope!r}. Erase it there.")
    return record


def _found(memory: Memory, erasure: Erasure) -> dict[str, list[Record]]:
    return {
        "changed": _existing(memory, list(erasure.changed)),
        "staying": _existing(memory, erasure.sources),
    }


def _existing(memory: Memory, ids: Sequence[str]) -> list[Record]:
    """The first of a long list. The page says how many more there are."""
    found = []
    for id_ in ids[:_LISTED]:
        with suppress(NotFound):
            found.append(memory.get(id_))
    return found
