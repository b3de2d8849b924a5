"""Request bodies. Each field is the `Memory` argument of the same name, which checks it further."""

from typing import Annotated, Any, Literal, TypeAlias

from pydantic import BaseModel, ConfigDict, Field, StrictBool

from wellworn.base.limits import checked_name
from wellworn.errors import InvalidInput
from wellworn.records import Kind
from wellworn.results import Context
from wellworn.server.options import MAX_BATCH
from wellworn.settings.agents import Function

Data: TypeAlias = dict[str, Any]
Outcome: TypeAlias = (
    StrictBool | float | Literal["success", "failure", "declined", "expired", "unknown"] | None
)
Batch: TypeAlias = Annotated[list[str | Data], Field(max_length=MAX_BATCH)]
Time: TypeAlias = Annotated[str | None, Field(description="An ISO date or time.")]
Replaces: TypeAlias = Annotated[
    str | None, Field(description="The id of a message or a fact that this one supersedes.")
]


class Body(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)

    @property
    def arguments(self) -> Data:
        return dict(self)


class Labelled(Body):
    at: Time = None
    session: str | None = None
    key: str | None = None
    domain: str | None = None
    metadata: Data | None = None


class Remember(Labelled):
    content: str | Data | Batch
    speaker: str | None = None
    role: str = "user"
    replaces: Replaces = None


class AddFact(Labelled):
    text: str
    entity: str
    attribute: str | None = None
    value: str | None = None
    type: str | None = None
    replaces: Replaces = None


class Experience(Labelled):
    text: str
    capability: str | None = None
    features: Data | None = None
    importance: float | None = None


class RecordEpisode(Labelled):
    task: str
    outcome: Outcome = None
    steps: Batch = []
    context: str | Data | Batch | None = None
    agent: str | None = None
    capability: str | None = None
    features: Data | None = None
    partners: list[str] = []
    lesson: str | None = None
    importance: float | None = None
    share: bool = False

    @property
    def arguments(self) -> Data:
        given = self.context if isinstance(self.context, list) else [self.context]
        return {**dict(self), "context": [_context(each) for each in given if each is not None]}


class AddSkill(Labelled):
    name: str
    description: str
    procedure: str | Batch
    preconditions: list[str] = []
    pitfalls: list[str] = []
    capability: str | None = None
    sources: list[str] = []


class Search(Body):
    budget: int | None = 1500
    kinds: list[Kind] | None = None
    session: str | None = None
    domain: str | None = None
    where: Data | None = None
    now: Time = None
    as_of: Time = None


class Recall(Search):
    query: str
    limit: int | None = None
    capability: str | None = None
    agent: str | None = None
    track: bool = True
    exclude: list[str] = []


class Advise(Body):
    step: str | Data | Batch
    earlier: Batch = []
    domain: str | None = None
    session: str | None = None
    budget: int | None = 150
    track: bool = True


class Ask(Search):
    question: str


class GiveFeedback(Body):
    target: str | Data
    outcome: Outcome

    @property
    def arguments(self) -> Data:
        if isinstance(self.target, dict) and "kind" in self.target:  # An episode.
            return {**dict(self), "target": self.target.get("id")}
        return {**dict(self), "target": _context(self.target)}


class Sleep(Body):
    dry_run: bool = False


class RouteTask(Body):
    task: str
    candidates: list[str]
    capability: str | None = None
    features: Data | None = None
    domain: str | None = None
    signals: dict[str, dict[str, float]] | None = None
    seed: int | None = None


class Declare(Body):
    description: str | None = None
    goals: Batch = []
    disposition: tuple[Function, Function] | None = None


class SetGoal(Body):
    name: str
    state: str
    reason: str | None = None


class Update(Body):
    id: str
    text: str | None = None
    metadata: Data | None = None
    status: Literal["active", "pending", "retired"] | None = None
    pinned: bool | None = None
    version: int | None = None


class Erase(Body):
    id: str | None = None
    key: str | None = None
    session: str | None = None
    entity: str | None = None
    agent: str | None = None
    where: Data | None = None


def _context(given: str | Data) -> Context | str:
    """An id, or what `/v1/recall` answered. The ids and versions in that go to the database."""
    if isinstance(given, str):
        return given
    context = Context.from_dict(given)
    for served in context.served:
        checked_name(served.id, "An item's id")
        if not 0 < served.version < 2**31:
            raise InvalidInput("An item's version is out of range. Send the context unchanged.")
    return context
