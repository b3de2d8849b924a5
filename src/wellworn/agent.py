"""A handle on one agent: what it declares, what it logs, and what its record says."""

from wellworn.api import agents
from wellworn.api.agents import Disposition, Goal, Relationship, TrackRecord
from wellworn.api.request import Backend, agent_verb, name_methods
from wellworn.records import Reflection


class Agent:
    """From `Memory.agent(name)`. An agent needs no registering: its first episode makes it."""

    def __init__(self, backend: Backend, name: str) -> None:
        self._backend = backend
        self.name = name

    def __repr__(self) -> str:
        return f"Agent({self.name!r})"

    declare = agent_verb(agents.Declare)
    observe = agent_verb(agents.Observe)
    act = agent_verb(agents.Act)
    set_goal = agent_verb(agents.SetGoal)
    experiences = agent_verb(agents.ListExperiences)
    summary = agent_verb(agents.Summarise)

    def track_record(self) -> TrackRecord:
        """Return how its tasks have ended: in all, lately and by capability."""
        return self.summary().track_record

    def relationships(self) -> list[Relationship]:
        """Return whom it has worked with, the most frequent partner first."""
        return list(self.summary().relationships)

    def reflections(self) -> list[Reflection]:
        """Return what it has learned about its work and still holds, oldest first."""
        return list(self.summary().reflections)

    def goals(self) -> list[Goal]:
        """Return its declared goals and then its discovered ones, as recent results leave them."""
        return list(self.summary().goals)

    def disposition(self) -> Disposition | None:
        """Return its disposition, or `None` unless it declared one."""
        return self.summary().disposition


name_methods(Agent)
