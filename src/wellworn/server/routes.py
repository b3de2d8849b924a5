"""Version 1 of the routes.

Most are made from a request type. Those written out below have a shape of their own. The second
part of a return type is what the OpenAPI document says of the JSON.
"""

import inspect
import json
import tempfile
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path, PurePosixPath
from typing import Annotated, Any, Literal, TypeAlias, TypedDict

from fastapi import APIRouter, Depends, Query, Request, UploadFile
from fastapi.security import HTTPBearer

from wellworn.api import agents, reads, wire, writes
from wellworn.api.internal import AuditEvent, Upload
from wellworn.api.request import Request as Verb
from wellworn.api.request import Role, arguments_of, result_of, summary_of
from wellworn.api.results import Entity, Erasure, Receipt
from wellworn.errors import InvalidInput
from wellworn.memory import Memory, send
from wellworn.records import Kind, Record
from wellworn.server import MAX_PAGE, schemas
from wellworn.server.access import Caller, refuse_unknown
from wellworn.server.schemas import Data
from wellworn.text.spans import slug

_WITH_A_BODY: tuple[type[Verb[Any]], ...] = (
    *(writes.Remember, writes.AddFact, writes.RecordEpisode, writes.AddSkill),
    *(reads.Recall, reads.Advise, reads.Ask, agents.RouteTask),
    *(writes.GiveFeedback, writes.Sleep, writes.Update, writes.Erase),
    *(agents.Declare, agents.Observe, agents.Act, agents.SetGoal),
)
_WITH_A_QUERY: tuple[type[Verb[Any]], ...] = (
    *(reads.Get, reads.GetHistory, reads.GetEntity, reads.MeasureLift, reads.GetStats),
    *(agents.ListAgents, agents.Summarise),
)


async def _check_query(request: Request) -> None:
    route = request.app.openapi()["paths"][request.scope["route"].path][request.method.lower()]
    declared = [parameter["name"] for parameter in route.get("parameters", ())]
    refuse_unknown(request.query_params, declared, "query parameter")


# The guard checks the key. `HTTPBearer` only tells OpenAPI clients to send one.
router = APIRouter(
    prefix="/v1", dependencies=[Depends(HTTPBearer(auto_error=False)), Depends(_check_query)]
)


def needing(role: Role) -> Any:
    def memory(
        request: Request,
        scope: Annotated[str | None, Query(description="By default, the key's first.")] = None,
        shared: Annotated[list[str] | None, Query(description="By default, the key's.")] = None,
    ) -> Memory:
        caller = Caller.of(request)
        is_page = request.method == "GET" and request.scope["path"].startswith("/ui")
        if scope is None and is_page and caller.key.scopes == ():
            # The inspector has to open somewhere, and shows which scope it is on.
            scope = next(iter(caller.scopes()), caller.key.prefixes[0])
        return caller.memory(role, scope, shared or None)

    return Depends(memory)


Reader: TypeAlias = Annotated[Memory, needing("read")]
Writer: TypeAlias = Annotated[Memory, needing("write")]
Admin: TypeAlias = Annotated[Memory, needing("admin")]
Limit: TypeAlias = Annotated[int, Query(ge=1, le=MAX_PAGE)]


class RecordPage(TypedDict):
    records: list[Record]
    next: str | None


class ScopePage(TypedDict):
    scopes: list[str]
    next: str | None


class Core(TypedDict):
    text: str


class Queued(TypedDict):
    queued: int


def _add_route(verb: type[Verb[Any]], method: Literal["GET", "POST"]) -> None:
    def endpoint(request: Request, memory: Memory, body: Any = None, **query: Any) -> Any:
        asked = verb.from_json({**query, **dict(body or ())})
        return wire.to_json(Caller.of(request).run(memory, asked))

    result = result_of(verb)
    is_empty = result is type(None)
    endpoint.__dict__["__signature__"] = inspect.Signature(list(_parameters(verb, method)))
    endpoint.__annotations__ = {"return": None if is_empty else Annotated[Any, result]}
    router.add_api_route(
        f"/{verb.verb}",
        endpoint,
        methods=[method],
        name="summary" if verb is agents.Summarise else verb.verb.split("/")[-1].replace("-", "_"),
        description=summary_of(verb),
        status_code=204 if is_empty else 200,
    )


def _parameters(verb: type[Verb[Any]], method: str) -> Iterator[inspect.Parameter]:
    def parameter(
        name: str, kind: Any, default: Any = inspect.Parameter.empty
    ) -> inspect.Parameter:
        only_by_name = inspect.Parameter.KEYWORD_ONLY
        return inspect.Parameter(name, only_by_name, annotation=kind, default=default)

    yield parameter("request", Request)
    yield parameter("memory", Annotated[Memory, needing(verb.needs or "admin")])
    in_body = schemas.body_of(verb).model_fields if method == "POST" else {}
    for name, each in arguments_of(verb).items():
        if name not in in_body:
            kind = Annotated[each.parameter.annotation, Query(description=each.help)]  # type: ignore[name-defined]
            yield parameter(name, kind, each.parameter.default)
    if verb is writes.Sleep:  # The one route that can be called with no body.
        yield parameter("body", schemas.body_of(verb) | None, None)
    elif in_body:
        yield parameter("body", schemas.body_of(verb))


for _verb in _WITH_A_BODY:
    _add_route(_verb, "POST")
for _verb in _WITH_A_QUERY:
    _add_route(_verb, "GET")


async def _check_form(request: Request) -> None:
    refuse_unknown(await request.form(), ["file"], "form field")


@router.post("/ingest", dependencies=[Depends(_check_form)])
def ingest(
    memory: Writer,
    file: UploadFile,
    format: str | None = None,
    me: Annotated[str | None, Query(description="The user's name in a chat.")] = None,
    date_order: Annotated[str | None, Query(description="dmy or mdy.")] = None,
    at: Annotated[str | None, Query(description="An ISO date or time.")] = None,
    session: str | None = None,
    key: str | None = None,
    domain: str | None = None,
    metadata: Annotated[str | None, Query(description="A JSON object.")] = None,
) -> Annotated[Data, Receipt]:
    """Import an uploaded transcript, export or document."""
    parsed = _parsed(metadata, "metadata")
    given = PurePosixPath(file.filename or "upload")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / f"{slug(given.stem)}.{slug(given.suffix, 'txt')}"
        path.write_bytes(file.file.read())
        upload = Upload(
            path, format=format, at=at, session=session, key=key, domain=domain, metadata=parsed
        )
        return send(memory, replace(upload, me=me, date_order=date_order)).to_dict()


@router.get("/core")
def core(
    memory: Reader, budget: Annotated[int | None, Query(description="In tokens.")] = None
) -> Annotated[dict[str, str], Core]:
    """The text that belongs in every prompt."""
    return {"text": memory.core(budget=budget)}


@router.get("/records")
def records(
    memory: Reader,
    kind: Kind | None = None,
    session: str | None = None,
    where: Annotated[str | None, Query(description="A filter on metadata, as JSON.")] = None,
    after: Annotated[str | None, Query(description="The last page's `next`, or a time.")] = None,
    limit: Limit = 100,
) -> Annotated[Data, RecordPage]:
    """A page of `records`, oldest first. `next` is null on the last one."""
    condition = _parsed(where, "where")
    found = list(
        memory.records(kind, session=session, where=condition, after=after, limit=limit + 1)
    )
    page = [each.to_dict() for each in found[:limit]]
    return {"records": page, "next": page[-1]["id"] if len(found) > limit else None}


@router.get("/entities")
def entities(memory: Reader, limit: Limit = 100) -> Annotated[list[Data], list[Entity]]:
    """The most salient of the entities that records name."""
    return [each.to_dict() for each in memory.entities()[:limit]]


@router.post("/erase-scope")
def erase_scope(request: Request, memory: Admin) -> Annotated[Data, Erasure]:
    """Erase the whole scope, which must be named."""
    if "scope" not in request.query_params:
        raise InvalidInput("Name the scope to erase, with ?scope=.")
    return Caller.of(request).run(memory, writes.EraseScope()).to_dict()


@router.post("/configure")
def configure(memory: Admin, body: Data) -> Data:
    """Store settings for the scope, and return all that it has."""
    return memory.configure(**body)


@router.post("/retry-jobs")
def retry_jobs(memory: Writer) -> Annotated[dict[str, int], Queued]:
    """Queue failed background jobs again."""
    return {"queued": memory.retry_jobs()}


@router.get("/scopes")
def scopes(request: Request, after: str = "", limit: Limit = 100) -> Annotated[Data, ScopePage]:
    """A page of the `scopes` that this key can open."""
    names = sorted(name for name in Caller.of(request).scopes() if name > after)
    return {"scopes": names[:limit], "next": names[limit - 1] if len(names) > limit else None}


@router.get("/audit")
def audit(request: Request, limit: Limit = 100) -> Annotated[list[Data], list[AuditEvent]]:
    """Erasures and key changes, newest first."""
    return [event.to_dict() for event in Caller.of(request).trail(limit)]


def _parsed(text: str | None, name: str) -> Any:
    try:
        return json.loads(text) if text else None
    except (ValueError, RecursionError) as error:
        raise InvalidInput(f'{name} must be JSON, such as {{"team": "ops"}}.') from error
