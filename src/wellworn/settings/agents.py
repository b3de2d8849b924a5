from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import timedelta
from typing import Annotated, Any, Literal, NamedTuple, TypeAlias

from msgspec import Meta

from wellworn.settings.general import PROCESS_ONLY

Function: TypeAlias = Literal["Ti", "Te", "Fi", "Fe", "Si", "Se", "Ni", "Ne"]
"""Thinking, feeling, sensing and intuition, each introverted or extraverted."""

_Overrides: TypeAlias = dict[
    Literal["enabled", "importance", "count"], bool | Annotated[float, Meta(gt=0, le=1e6)]
]


class ReflectionRule(NamedTuple):
    enabled: bool
    importance: float
    ceiling: int

    def fires(self, experiences: int, importance: float) -> bool:
        reached = experiences >= self.ceiling or round(importance, 6) >= self.importance
        return self.enabled and reached


@dataclass(frozen=True, kw_only=True)
class AgentSettings:
    """Reflection, goals, disposition and routing."""

    reflection_enabled: bool = True
    """Whether agents reflect. Experiences are recorded either way."""
    reflection_importance: Annotated[float, Meta(gt=0, le=1e6)] = 3.0
    """An agent reflects once its new experiences add up to this importance."""
    reflection_count: Annotated[int, Meta(ge=1, le=1_000_000)] = 10
    """An agent reflects once it has this many new experiences, however unimportant."""
    reflection_by_domain: dict[str, _Overrides] = field(default_factory=dict, hash=False)
    """Those three for single domains: `{"triage": {"count": 5}, "chat": {"enabled": False}}`."""
    reflection_error_rate: Annotated[float, Meta(gt=0, lt=1)] = 0.05
    """The accepted chance of ever reporting a false condition, for each agent and capability."""
    reflection_episodes: Annotated[int, Meta(ge=1, le=500)] = 30
    """The most episodes that a model or a custom reflector reads at once."""
    reflector: Callable[..., Any] | None = field(default=None, metadata=PROCESS_ONLY)
    """Replaces the built-in reflectors: `(agent, episodes) -> iterable of Insight`."""
    goal_extractor: Callable[..., Any] | None = field(default=None, metadata=PROCESS_ONLY)
    """Replaces the built-in goal extractor: `(reflection) -> iterable of Goal`."""
    goal_limit: Annotated[int, Meta(ge=0, le=100)] = 10
    """An agent with this many open goals discovers no more."""
    capability_demands: dict[str, dict[Function, Annotated[float, Meta(ge=0, le=1)]]] = field(
        default_factory=dict, hash=False
    )
    """What each capability asks of a disposition: `{"review": {"Ti": 0.7, "Si": 0.3}}`."""
    route_half_life: timedelta = timedelta(days=60)
    """The age at which a result counts half as much in routing. 0 turns this off."""
    route_exploration: Annotated[float, Meta(ge=0, le=10)] = 1.0
    """Scales the benefit of the doubt that routing gives. 0 always takes the best estimate."""

    def reflection_rule(self, domain: str) -> ReflectionRule:
        own = self.reflection_by_domain.get(domain, {})
        return ReflectionRule(
            bool(own.get("enabled", self.reflection_enabled)),
            own.get("importance", self.reflection_importance),
            max(1, int(own.get("count", self.reflection_count))),
        )
