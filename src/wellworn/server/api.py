"""Version 1 of the routes: one for each call of `Memory`, answering with its result as JSON."""

import json
import tempfile
from pathlib import Path, PurePosixPath
from typing import Annotated, Any, TypeAlias

from fastapi import APIRouter, Depends, Query, Request, UploadFile
from fastapi.security import HTTPBearer

from wellworn.agents.values import Goal
from wellworn.errors import InvalidInput
from wellworn.intake import ingest as importing
from wellworn.labels import Labels
from wellworn.memory import Memory
from wellworn.records import Kind
from wellworn.server import bodies
from wellworn.server.access import Caller
from wellworn.server.bodies import Data
from wellworn.server.keys import Role
from wellworn.server.options import MAX_PAGE
from wellworn.text.shortening import slug

# The guard checks the key. This only tells OpenAPI clients to send one.
router = APIRouter(prefix="/v1", dependencies=[Depends(HTTPBearer(auto_error=False))])


def needing(role: Role) -> Any:
    def memory(
        request: Request,
        scope: Annotated[str | None, Query(description="By default, the key's first.")] = None,
        shared: Annotated[list[str] | None, Query(description="Other scopes to read.")] = None,
    ) -> Memory:
        return Caller.of(request).memory(role, scope, shared or ())

    return Depends(memory)


Reader: TypeAlias = Annotated[Memory, needing("read")]
Writer: TypeAlias = Annotated[Memory, needing("write")]
Admin: TypeAlias = Annotated[Memory, needing("admin")]
Limit: TypeAlias = Annotated[int, Query(ge=1, le=MAX_PAGE)]


@router.post("/remember")
def remember(memory: Writer, body: bodies.Remember) -> Data:
    """Store a message or a list of them. Returns a `Receipt`."""
    return memory.remember(**body.arguments).to_dict()


@router.post("/ingest")
def ingest(memory: Writer, file: UploadFile, format: str | None = None) -> Data:
    """Import an uploaded transcript, export or document. Returns a `Receipt`."""
    given = PurePosixPath(file.filename or "upload")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / f"{slug(given.stem)}.{slug(given.suffix, 'txt')}"
        path.write_bytes(file.file.read())
        return importing.ingest(
            memory._scope,
            path,
            format=format,
            scope_by=None,
            labels=Labels(),
            progress=None,
            is_upload=True,
        ).to_dict()


@router.post("/add-fact")
def add_fact(memory: Writer, body: bodies.AddFact) -> Data:
    """State a fact. Returns a `Receipt`."""
    return memory.add_fact(**body.arguments).to_dict()


@router.post("/record")
def record(memory: Writer, body: bodies.Record) -> Data:
    """Store an episode, and return its outcome to a context. Returns a `Receipt`."""
    return memory.record(**body.arguments).to_dict()


@router.post("/add-skill")
def add_skill(memory: Writer, body: bodies.AddSkill) -> Data:
    """Add a written skill, if it passes the audit. Returns a `Receipt`."""
    return memory.add_skill(**body.arguments).to_dict()


@router.post("/recall")
def recall(memory: Reader, body: bodies.Recall) -> Data:
    """Find what bears on a query. Returns a `Context`."""
    return memory.recall(**body.arguments).to_dict()


@router.post("/ask")
def ask(memory: Reader, body: bodies.Ask) -> Data:
    """Have the server's language model answer from memory. Returns an `Answer`."""
    return memory.ask(**body.arguments).to_dict()


@router.post("/feedback")
def feedback(memory: Writer, body: bodies.Feedback) -> Data:
    """Give the outcome of a context or an episode. Returns a `Feedback`."""
    return memory.feedback(**body.arguments).to_dict()


@router.post("/sleep")
def sleep(memory: Writer, body: bodies.Sleep | None = None) -> Data:
    """Merge, forget, learn and reflect. Returns a `SleepReport`."""
    return memory.sleep(dry_run=bool(body and body.dry_run)).to_dict()


@router.post("/route")
def route(memory: Reader, body: bodies.Route) -> Data:
    """Choose an agent for a task. Returns a `Route`."""
    return memory.route(**body.arguments).to_dict()


@router.get("/core")
def core(memory: Reader) -> dict[str, str]:
    """The text that belongs in every prompt."""
    return {"text": memory.core()}


@router.get("/records")
def records(
    memory: Reader,
    kind: Kind | None = None,
    session: str | None = None,
    where: Annotated[str | None, Query(description="A filter on metadata, as JSON.")] = None,
    after: Annotated[str | None, Query(description="The last page's `next`, or a time.")] = None,
    limit: Limit = 100,
) -> Data:
    """A page of `records`, oldest first. `next` is null on the last one."""
    try:
        condition = json.loads(where) if where else None
    except (ValueError, RecursionError) as error:
        raise InvalidInput('where must be JSON, such as {"team": "ops"}.') from error
    found = list(
        memory.records(kind, session=session, where=condition, after=after, limit=limit + 1)
    )
    page = [each.to_dict() for each in found[:limit]]
    return {"records": page, "next": page[-1]["id"] if len(found) > limit else None}


@router.get("/get")
def get(memory: Reader, id: str | None = None, key: str | None = None) -> Data:
    """One record, by its id or its key."""
    return memory.get(id, key=key).to_dict()


@router.get("/history")
def history(memory: Reader, id: str) -> list[Data]:
    """Every version of a record, oldest first."""
    return [version.to_dict() for version in memory.history(id)]


@router.get("/lift")
def lift(memory: Reader, id: str) -> Data:
    """How much a skill or a fact changes outcomes. Returns a `Lift`."""
    return memory.lift(id).to_dict()


@router.post("/update")
def update(memory: Writer, id: str, body: bodies.Update) -> Data:
    """Correct, approve, retire, pin or roll back a record, and return it."""
    return memory.update(id, **body.arguments).to_dict()


@router.post("/erase")
def erase(request: Request, memory: Writer, body: bodies.Erase) -> Data:
    """Erase what one selector picks. Returns an `Erasure`."""
    return Caller.of(request).note_erasure(memory, memory.erase(**body.arguments)).to_dict()


@router.post("/erase-scope")
def erase_scope(request: Request, memory: Admin) -> Data:
    """Erase the whole scope, which must be named. Returns an `Erasure`."""
    if "scope" not in request.query_params:
        raise InvalidInput("Name the scope to erase, with ?scope=.")
    return Caller.of(request).note_erasure(memory, memory.erase_scope(), "erase scope").to_dict()


@router.get("/stats")
def stats(memory: Reader) -> Data:
    """The size and state of the scope. Returns `Stats`."""
    return memory.stats().to_dict()


@router.post("/configure")
def configure(memory: Admin, body: Data) -> Data:
    """Store settings for the scope, and return all that it has."""
    return memory.configure(**body)


@router.post("/retry-jobs")
def retry_jobs(memory: Writer) -> dict[str, int]:
    """Queue failed background jobs again."""
    return {"queued": memory.retry_jobs()}


@router.get("/scopes")
def scopes(request: Request, after: str = "", limit: Limit = 100) -> Data:
    """A page of the `scopes` that this key can open."""
    names = sorted(name for name in Caller.of(request).scopes() if name > after)
    return {"scopes": names[:limit], "next": names[limit - 1] if len(names) > limit else None}


@router.get("/audit")
def audit(request: Request, limit: Limit = 100) -> list[Data]:
    """Erasures and key changes, newest first."""
    return [event.to_dict() for event in Caller.of(request).trail(limit)]


@router.get("/agents")
def agents(memory: Reader) -> list[str]:
    """The names of the scope's agents."""
    return memory.agents()


@router.get("/agent")
def agent(memory: Reader, name: str) -> Data:
    """An agent's record, relationships, reflections, goals and disposition."""
    return memory.agent(name).summary().to_dict()


@router.post("/agent/declare")
def declare(memory: Writer, name: str, body: bodies.Declare) -> Data:
    """Add to an agent's profile, and return it."""
    goals = [goal if isinstance(goal, str) else Goal.from_dict(goal) for goal in body.goals]
    arguments: Data = {**body.arguments, "goals": goals}
    return memory.agent(name).declare(**arguments).to_dict()


@router.post("/agent/observe")
def observe(memory: Writer, name: str, body: bodies.Experience) -> Data:
    """Log what an agent noticed. Returns a `Receipt`."""
    return memory.agent(name).observe(**body.arguments).to_dict()


@router.post("/agent/act")
def act(memory: Writer, name: str, body: bodies.Experience) -> Data:
    """Log what an agent did. Returns a `Receipt`."""
    return memory.agent(name).act(**body.arguments).to_dict()


@router.post("/agent/set-goal", status_code=204)
def set_goal(memory: Writer, name: str, body: bodies.SetGoal) -> None:
    """Set the state of one of an agent's goals."""
    memory.agent(name).set_goal(**body.arguments)
