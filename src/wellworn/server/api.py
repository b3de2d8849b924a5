"""Version 1 of the routes: one for each call of `Memory`, answering with its result as JSON.

The second part of a return type is what the OpenAPI document says of that JSON.
"""

import json
import tempfile
from pathlib import Path, PurePosixPath
from typing import Annotated, Any, TypeAlias, TypedDict

from fastapi import APIRouter, Depends, Query, Request, UploadFile
from fastapi.security import HTTPBearer

from wellworn.agents.values import AgentSummary, Goal, Profile, Route
from wellworn.core.labels import Labels
from wellworn.errors import InvalidInput
from wellworn.facts.graph import Entity, Neighbourhood
from wellworn.intake import ingest as importing
from wellworn.memory import Memory, scope_of
from wellworn.recall.ask import Answer
from wellworn.records import Kind, Record
from wellworn.records.skill import Lift
from wellworn.results import Context, Erasure, Feedback, Receipt, Stats
from wellworn.server import bodies
from wellworn.server.access import Caller, refuse_unknown
from wellworn.server.audit import Event
from wellworn.server.bodies import Data
from wellworn.server.keys import Role
from wellworn.server.options import MAX_PAGE
from wellworn.sleep.report import SleepReport
from wellworn.text.shortening import slug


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
        return Caller.of(request).memory(role, scope, shared or None)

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


@router.post("/remember")
def remember(memory: Writer, body: bodies.Remember) -> Annotated[Data, Receipt]:
    """Store a message or a list of them."""
    return memory.remember(**body.arguments).to_dict()


async def _check_form(request: Request) -> None:
    refuse_unknown(await request.form(), ["file"], "form field")


@router.post("/ingest", dependencies=[Depends(_check_form)])
def ingest(
    memory: Writer,
    file: UploadFile,
    format: str | None = None,
    at: bodies.Time = None,
    session: str | None = None,
    key: str | None = None,
    domain: str | None = None,
    metadata: Annotated[str | None, Query(description="A JSON object.")] = None,
) -> Annotated[Data, Receipt]:
    """Import an uploaded transcript, export or document."""
    labels = Labels(at, session, key, domain, _parsed(metadata, "metadata"))
    given = PurePosixPath(file.filename or "upload")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / f"{slug(given.stem)}.{slug(given.suffix, 'txt')}"
        path.write_bytes(file.file.read())
        return importing.ingest(
            scope_of(memory),
            path,
            format=format,
            scope_by=None,
            labels=labels,
            progress=None,
            is_upload=True,
        ).to_dict()


@router.post("/add-fact")
def add_fact(memory: Writer, body: bodies.AddFact) -> Annotated[Data, Receipt]:
    """State a fact."""
    return memory.add_fact(**body.arguments).to_dict()


@router.post("/record")
def record(memory: Writer, body: bodies.RecordEpisode) -> Annotated[Data, Receipt]:
    """Store an episode, and return its outcome to a context."""
    return memory.record(**body.arguments).to_dict()


@router.post("/add-skill")
def add_skill(memory: Writer, body: bodies.AddSkill) -> Annotated[Data, Receipt]:
    """Add a written skill. One that fails the audit is held as pending."""
    return memory.add_skill(**body.arguments).to_dict()


@router.post("/recall")
def recall(memory: Reader, body: bodies.Recall) -> Annotated[Data, Context]:
    """Find what bears on a query."""
    return memory.recall(**body.arguments).to_dict()


@router.post("/advise")
def advise(memory: Reader, body: bodies.Advise) -> Annotated[Data, Context]:
    """Warn of a step that is about to run, or give the fix for one that failed."""
    return memory.advise(**body.arguments).to_dict()


@router.post("/ask")
def ask(memory: Reader, body: bodies.Ask) -> Annotated[Data, Answer]:
    """Have the server's language model answer from memory."""
    return memory.ask(**body.arguments).to_dict()


@router.post("/feedback")
def feedback(memory: Writer, body: bodies.GiveFeedback) -> Annotated[Data, Feedback]:
    """Give the outcome of a context or an episode."""
    return memory.feedback(**body.arguments).to_dict()


@router.post("/sleep")
def sleep(memory: Writer, body: bodies.Sleep | None = None) -> Annotated[Data, SleepReport]:
    """Merge, forget, learn and reflect."""
    return memory.sleep(dry_run=bool(body and body.dry_run)).to_dict()


@router.post("/route")
def route(memory: Reader, body: bodies.RouteTask) -> Annotated[Data, Route]:
    """Choose an agent for a task."""
    return memory.route(**body.arguments).to_dict()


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


@router.get("/get")
def get(memory: Reader, id: str | None = None, key: str | None = None) -> Annotated[Data, Record]:
    """One record, by its id or its key."""
    return memory.get(id, key=key).to_dict()


@router.get("/history")
def history(memory: Reader, id: str) -> Annotated[list[Data], list[Record]]:
    """Every version of a record, oldest first."""
    return [version.to_dict() for version in memory.history(id)]


@router.get("/entities")
def entities(memory: Reader, limit: Limit = 100) -> Annotated[list[Data], list[Entity]]:
    """The most salient of the entities that records name."""
    return [each.to_dict() for each in memory.entities()[:limit]]


@router.get("/entity")
def entity(memory: Reader, name: str) -> Annotated[Data, Neighbourhood]:
    """An entity's current facts and its neighbours."""
    return memory.entity(name).to_dict()


@router.get("/lift")
def lift(memory: Reader, id: str) -> Annotated[Data, Lift]:
    """How much a skill or a fact changes outcomes."""
    return memory.lift(id).to_dict()


@router.post("/update")
def update(memory: Writer, body: bodies.Update) -> Annotated[Data, Record]:
    """Correct, approve, retire, pin or roll back a record, and return it."""
    return memory.update(**body.arguments).to_dict()


@router.post("/erase")
def erase(request: Request, memory: Writer, body: bodies.Erase) -> Annotated[Data, Erasure]:
    """Erase what one selector picks."""
    return Caller.of(request).note_erasure(memory, memory.erase(**body.arguments)).to_dict()


@router.post("/erase-scope")
def erase_scope(request: Request, memory: Admin) -> Annotated[Data, Erasure]:
    """Erase the whole scope, which must be named."""
    if "scope" not in request.query_params:
        raise InvalidInput("Name the scope to erase, with ?scope=.")
    return Caller.of(request).note_erasure(memory, memory.erase_scope(), "erase scope").to_dict()


@router.get("/stats")
def stats(memory: Reader) -> Annotated[Data, Stats]:
    """The size and state of the scope."""
    return memory.stats().to_dict()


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
def audit(request: Request, limit: Limit = 100) -> Annotated[list[Data], list[Event]]:
    """Erasures and key changes, newest first."""
    return [event.to_dict() for event in Caller.of(request).trail(limit)]


@router.get("/agents")
def agents(memory: Reader) -> list[str]:
    """The names of the scope's agents."""
    return memory.agents()


@router.get("/agent")
def summary(memory: Reader, agent: str) -> Annotated[Data, AgentSummary]:
    """An agent's record, relationships, reflections, goals and disposition."""
    return memory.agent(agent).summary().to_dict()


@router.post("/agent/declare")
def declare(memory: Writer, agent: str, body: bodies.Declare) -> Annotated[Data, Profile]:
    """Add to an agent's profile, and return it."""
    goals = [goal if isinstance(goal, str) else Goal.from_dict(goal) for goal in body.goals]
    arguments: Data = {**body.arguments, "goals": goals}
    return memory.agent(agent).declare(**arguments).to_dict()


@router.post("/agent/observe")
def observe(memory: Writer, agent: str, body: bodies.Experience) -> Annotated[Data, Receipt]:
    """Log what an agent noticed."""
    return memory.agent(agent).observe(**body.arguments).to_dict()


@router.post("/agent/act")
def act(memory: Writer, agent: str, body: bodies.Experience) -> Annotated[Data, Receipt]:
    """Log what an agent did."""
    return memory.agent(agent).act(**body.arguments).to_dict()


@router.post("/agent/set-goal", status_code=204)
def set_goal(memory: Writer, agent: str, body: bodies.SetGoal) -> None:
    """Set the state of one of an agent's goals."""
    memory.agent(agent).set_goal(**body.arguments)


def _parsed(text: str | None, name: str) -> Any:
    try:
        return json.loads(text) if text else None
    except (ValueError, RecursionError) as error:
        raise InvalidInput(f'{name} must be JSON, such as {{"team": "ops"}}.') from error
