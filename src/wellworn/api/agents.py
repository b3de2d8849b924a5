"""The requests about agents, and what they return."""

from collections.abc import Iterable, Mapping
from dataclasses import KW_ONLY, dataclass, field
from datetime import datetime
from typing import Annotated, Any, Literal, Self, TypeAlias

from wellworn.api.request import Labels, Request
from wellworn.api.results import Receipt
from wellworn.api.writes import Capability, Features, Importance
from wellworn.base.values import Value
from wellworn.records import Condition, Episode, Reflection, Tally
from wellworn.settings import Function

GoalState: TypeAlias = Literal["active", "blocked", "dormant", "completed", "abandoned"]
TransitionKind: TypeAlias = Literal[
    "swap", "dominant replacement", "auxiliary replacement", "reorganisation"
]


@dataclass(frozen=True)
class Insight(Value):
    """What a reflector found, and the ids of the episodes that show it."""

    text: str
    sources: tuple[str, ...]
    goal: str | None = None
    """What the agent should work towards because of it, if anything."""


@dataclass(frozen=True)
class Goal(Value):
    """Something that an agent works towards. The fields from `agent` on are filled in for you."""

    name: str
    description: str = ""
    _: KW_ONLY
    priority: Literal["primary", "secondary"] = "secondary"
    capabilities: tuple[str, ...] = ()
    """The capabilities whose tasks count towards it; all of them if none is named."""
    condition: Condition | None = None
    holds: bool = True
    """With a `condition`, only the tasks on this side of it count."""
    agent: str | None = None
    origin: Literal["declared", "discovered"] = "declared"
    reflection: str | None = None
    domain: str | None = None
    since: datetime | None = None
    state: GoalState = "active"
    reason: str | None = None
    """Why its state or priority is not what it began with."""
    recent: Tally = field(default_factory=Tally)


@dataclass(frozen=True)
class Profile(Value):
    """What an agent declared about itself."""

    description: str = ""
    goals: tuple[Goal, ...] = ()
    disposition: tuple[Function, Function] | None = None
    """Its dominant and auxiliary functions."""


@dataclass(frozen=True)
class Transition(Value):
    """A change of disposition, kept as a case. Each pair is (dominant, auxiliary)."""

    kind: TransitionKind
    before: tuple[Function, Function]
    after: tuple[Function, Function]
    at: datetime
    episode: str | None = None
    outcome: Literal["improved", "degraded", "neutral", "unknown"] = "unknown"
    """How the tasks after it went, against those before."""


@dataclass(frozen=True)
class Disposition(Value):
    """An agent's leading functions, and how far its results have moved their weights."""

    dominant: Function
    auxiliary: Function
    base: dict[Function, float] = field(hash=False)
    activations: dict[Function, int] = field(hash=False)
    """The signals since the last transition."""
    effective: dict[Function, float] = field(hash=False)
    drift: float
    """The Euclidean distance of the effective weights from the base."""
    status: Literal["aligned", "drifted", "over-reinforced"]
    transitions: tuple[Transition, ...] = ()


@dataclass(frozen=True)
class TrackRecord(Value):
    """How an agent's tasks have ended."""

    overall: Tally
    recent: Tally
    capabilities: dict[str, Tally] = field(hash=False)
    results: dict[str, int] = field(hash=False)
    """Tasks by how they ended: success, failure, declined, expired or unknown."""
    observations: int
    actions: int


@dataclass(frozen=True)
class Relationship(Value):
    """How an agent has done with one partner."""

    partner: str
    tasks: int
    """How often the two worked together, whether or not the outcome is known yet."""
    together: Tally
    usual: Tally
    """The tasks that the agent took part in without this partner."""
    lift: float | None
    """The rate together, less the usual rate."""
    last: datetime


@dataclass(frozen=True)
class AgentSummary(Value):
    """All that is known of one agent."""

    name: str
    description: str
    track_record: TrackRecord
    relationships: tuple[Relationship, ...]
    reflections: tuple[Reflection, ...]
    goals: tuple[Goal, ...]
    disposition: Disposition | None


@dataclass(frozen=True)
class Candidate(Value):
    """How one agent is expected to do on a task."""

    agent: str
    estimate: float
    """The outcome to expect of this agent on this task, from 0 to 1."""
    interval: tuple[float, float]
    """Where that lies, with 90% credibility."""
    score: float
    """What it was ranked by: the sum of `why`."""
    why: dict[str, float] = field(hash=False)
    """The parts of the score, by name."""
    reasons: tuple[str, ...]
    """The evidence, in words."""


@dataclass(frozen=True)
class Route(Value):
    """The result of `route`."""

    agent: str
    """The chosen agent."""
    ranking: tuple[Candidate, ...]
    """Every candidate, the chosen one first."""


@dataclass(frozen=True)
class RouteTask(Request[Route], verb="route", needs="read", repeatable=True):
    """Choose the agent that should get a task, by the candidates' track records.

    Returns:
        The chosen agent, and every candidate's expected outcome with the reasons.

    Raises:
        InvalidInput: There is no candidate.
    """

    task: Annotated[str, "What is to be done."]
    _: KW_ONLY
    candidates: Annotated[Iterable[str], "The agents that could take it."]
    capability: Capability = None
    features: Features = None
    domain: Annotated[str | None, "The area of work."] = None
    signals: Annotated[
        Mapping[str, Mapping[str, float]] | None,
        'Shifts of your own to the scores, such as {"cost": {"large": -0.1}}.',
    ] = None
    seed: Annotated[int | None, "Makes the choice repeatable."] = None


@dataclass(frozen=True)
class ListAgents(Request[list[str]], verb="agents", needs="read", repeatable=True):
    """List the agents that have a profile or any experience in this scope.

    Returns:
        Their names.
    """


@dataclass(frozen=True)
class OfAgent:
    """The first argument of a request about one agent. An `Agent` handle fills it in."""

    agent: Annotated[str, "The agent's name."]


@dataclass(frozen=True, kw_only=True)
class Declare(OfAgent, Request[Profile], verb="agent/declare", needs="write", repeatable=True):
    """Add to an agent's profile. It can be repeated at every start.

    Returns:
        The whole profile.

    Raises:
        InvalidInput: A goal that was declared before has changed.
    """

    description: Annotated[str | None, "What the agent is for."] = None
    goals: Annotated[Iterable[Goal | str], "What it works towards: goals, or their names."] = ()
    disposition: Annotated[
        tuple[Function, Function] | None, "Its dominant and auxiliary functions, such as Ti and Ne."
    ] = None

    @classmethod
    def from_json(cls, arguments: Mapping[str, Any]) -> Self:
        goals = arguments.get("goals", ())
        listed = goals if isinstance(goals, list | tuple) else [goals]
        revived = [Goal.from_dict(goal) if isinstance(goal, dict) else goal for goal in listed]
        return cls(**{**arguments, "goals": revived})


@dataclass(frozen=True)
class Logged(Labels, OfAgent):
    """The arguments of `observe` and `act`."""

    text: Annotated[str, "What it was."]
    _: KW_ONLY
    capability: Capability = None
    features: Features = None
    importance: Importance = None


@dataclass(frozen=True)
class Observe(Logged, Request[Receipt], verb="agent/observe", needs="write"):
    """Log something that the agent saw.

    Returns:
        One entry, with the id of the episode that holds it.

    Raises:
        InvalidInput: The text is empty or too long, or a label is malformed.
    """


@dataclass(frozen=True)
class Act(Logged, Request[Receipt], verb="agent/act", needs="write"):
    """Log something that the agent did, short of a whole task.

    Returns:
        One entry, with the id of the episode that holds it.

    Raises:
        InvalidInput: The text is empty or too long, or a label is malformed.
    """


@dataclass(frozen=True)
class SetGoal(OfAgent, Request[None], verb="agent/set-goal", needs="write", repeatable=True):
    """Set a goal's state by hand. It stands until it is set to active again.

    Returns:
        Nothing.

    Raises:
        NotFound: The agent has no such goal.
    """

    name: Annotated[str, "The goal's name."]
    state: Annotated[GoalState, "active, blocked, dormant, completed or abandoned."]
    _: KW_ONLY
    reason: Annotated[str | None, "Why."] = None


@dataclass(frozen=True)
class ListExperiences(
    OfAgent, Request[list[Episode]], verb="agent/experiences", needs="read", repeatable=True
):
    """List the agent's tasks, observations and actions.

    Returns:
        The episodes, newest first.

    Raises:
        InvalidInput: The limit is not a whole number, 0 or more.
    """

    limit: Annotated[int, "The most to list."] = 20


@dataclass(frozen=True)
class Summarise(OfAgent, Request[AgentSummary], verb="agent", needs="read", repeatable=True):
    """Read an agent's track record, relationships, reflections, goals and disposition.

    Returns:
        All of them, as they stood at one moment.
    """
