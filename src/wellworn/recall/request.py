"""The arguments of a recall, checked, and the rows of an index that they allow."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import datetime

from wellworn.base.where import Filter
from wellworn.errors import InvalidInput
from wellworn.index.arrays import Mask
from wellworn.index.passages import hash_label
from wellworn.index.scope_index import ScopeIndex
from wellworn.records import KINDS, SERVED_STATUSES, Kind, Record, checked_kind
from wellworn.settings import Settings

DEFAULT_BUDGET = 1500


@dataclass(frozen=True, kw_only=True)
class Request:
    query: str
    recent: frozenset[str] = frozenset()
    """The chat messages from which the query was drawn."""
    now: datetime
    settings: Settings
    kinds: frozenset[Kind]
    budget: int | None = DEFAULT_BUDGET
    limit: int | None = None
    session: str | None = None
    domain: str | None = None
    capability: str | None = None
    agent: str | None = None
    where: Filter = field(default_factory=Filter)
    home: str = ""
    """The scope that asks."""
    exclude: frozenset[str] = frozenset()
    as_of: datetime | None = None

    def allowed_rows(self, index: ScopeIndex) -> Mask:
        """All that the index can tell of what may be served. Skills are routed, not searched."""
        servable = index.has_status(SERVED_STATUSES)
        if self.as_of:  # The later copy that stands for an archived message may not yet exist.
            servable |= index.has_status(["archived"]) & index.has_kind(["message"])
        allowed = index.held_at(self.as_of) & servable & index.has_kind(self.kinds - {"skill"})
        for wanted, labels in (
            (self.domain, index.columns.domain),
            (self.agent, index.columns.agent),
        ):
            if wanted is not None:
                allowed &= (labels == 0) | (labels == hash_label(wanted))
        return allowed

    def allows(self, record: Record) -> bool:
        return (
            (self.domain is None or record.domain in (None, self.domain))
            and (self.agent is None or record.agent in (None, self.agent))
            and (not self.where.conditions or self.where.matches(record.metadata))
        )


def shares(settings: Settings) -> dict[Kind, float]:
    """The part of a budget that each kind may take while others wait."""
    return dict.fromkeys(KINDS, 1.0) | {
        "skill": settings.skill_share,
        "fact": settings.fact_share,
        "episode": settings.episode_share,
    }


def served_kinds(kinds: Iterable[str] | None, settings: Settings) -> frozenset[Kind]:
    """The kinds that were asked for and that no setting switches off."""
    if kinds is None:
        kinds = KINDS
    if not isinstance(kinds, Iterable):
        raise InvalidInput(f"kinds must be a list such as ['fact', 'skill'], not {kinds!r:.40}.")
    asked = map(checked_kind, [kinds] if isinstance(kinds, str) else kinds)
    share = shares(settings)
    return frozenset(kind for kind in asked if share[kind] > 0)
