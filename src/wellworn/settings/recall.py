"""Settings for recall."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Annotated, TypeAlias

from msgspec import Meta

from wellworn.settings.general import PROCESS_ONLY

_Share: TypeAlias = Annotated[float, Meta(ge=0, le=1)]
_Weight: TypeAlias = Annotated[float, Meta(ge=-1000, le=1000)]


@dataclass(frozen=True, kw_only=True)
class RecallSettings:
    relevance_floor: _Share = 0.2
    """A context is empty unless an item has this `relevance`. 0 serves the best there is."""
    skill_share: _Share = 0.5
    """The most of a budget that skills take while other kinds wait. 0 switches them off."""
    fact_share: _Share = 0.3
    """The same for facts."""
    episode_share: _Share = 0.3
    """The same for episodes."""
    rank_by_outcomes: bool = True
    """Whether records that helped rank higher, and those that did not, lower."""
    follow_graph: bool = True
    """Whether recall follows the entities in its best matches to other records."""
    cached_passages: Annotated[int, Meta(ge=1)] = 300_000
    """On PostgreSQL, `sleep` moves the vectors of a larger scope out of memory, to pgvector."""
    cue_weights: dict[str, _Weight] | None = None
    """Replaces entries of the table of weights, by name."""
    token_counter: Callable[[str], int] | None = field(default=None, metadata=PROCESS_ONLY)
    """Counts a text's tokens for the budget, in place of the built-in estimate."""
