"""What the calls about agents take and return."""

from dataclasses import KW_ONLY, dataclass, field
from datetime import datetime
from typing import Literal, TypeAlias

from wellworn.base.values import Value
from wellworn.records.reflection import Condition, Reflection, Tally
from wellworn.settings.agents import Function

GoalState: TypeAlias = Literal["active", "blocked", "dormant", "completed", "abandoned"]
TransitionKind: TypeAlias = Literal[
    "swap", "dominant replacement", "auxiliary replacement", "reorganisation"
]


@dataclass(frozen=True)
class Insight(Value):
    """What a reflector found, and the ids of the episodes that show it."""

    text: str
    sources: tuple[str, ...]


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
    overall: Tally
    recent: Tally
    capabilities: dict[str, Tally] = field(hash=False)
    results: dict[str, int] = field(hash=False)
    """Tasks by how they ended: success, failure, declined, expired or unknown."""
    observations: int
    actions: int


@dataclass(frozen=True)
class Relationship(Value):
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
    name: str
    description: str
    track_record: TrackRecord
    relationships: tuple[Relationship, ...]
    reflections: tuple[Reflection, ...]
    goals: tuple[Goal, ...]
    disposition: Disposition | None


@dataclass(frozen=True)
class Candidate(Value):
    agent: str
    estimate: float
    """The outcome to expect of this agent on this task, from 0 to 1."""
    interval: tuple[float, float]
    """Where that lies, with 90% credibility."""
    score: float
    """What it was ranked by: the sum of `why`."""
    why: dict[str, float] = field(hash=False)
    reasons: tuple[str, ...]


@dataclass(frozen=True)
class Route(Value):
    agent: str
    ranking: tuple[Candidate, ...]
    """Every candidate, the chosen one first."""
