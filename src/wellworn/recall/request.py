"""A recall's checked arguments (`Search`), and the records that it finds (`Hit`)."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import datetime

from wellworn.base.filters import Filter
from wellworn.errors import InvalidInput
from wellworn.index.columns import Mask
from wellworn.index.passages import hash_label
from wellworn.index.scope_index import ScopeIndex
from wellworn.records import KINDS, SERVED_STATUSES, Kind, Record, checked_kind
from wellworn.settings import Settings

_DEFAULT_BUDGET = 1500


@dataclass(frozen=True, kw_only=True)
class Search:
    """The arguments of a recall, checked."""

    query: str
    recent: frozenset[str] = frozenset()
    """The chat messages from which the query was drawn."""
    now: datetime
    settings: Settings
    kinds: frozenset[Kind]
    budget: int | None = _DEFAULT_BUDGET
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


@dataclass(eq=False)
class Hit:
    """A record that recall has found, on its way into a context."""

    record: Record
    why: dict[str, float]
    """What each cue adds to the score."""
    spans: list[tuple[int, int]] = field(default_factory=list)
    """The passages that matched, best first."""
    seq: int = 0
    copies: dict[str, datetime] = field(default_factory=dict)
    """The other records that say the same, by id, and when each said it."""
    is_undated: bool = False
    """The index knows that its text mentions no date, which spares parsing it again."""
    is_gist: bool = False
    """Only the graph found it, by its gist, so that is what is shown."""
    needs: list["Hit"] = field(default_factory=list, repr=False)
    """It is shown only with these, such as a later correction. They need not be in the ranking."""
    relevance: float = 1.0
    """What `Item.relevance` reports."""
    margin: float = -math.inf
    """By how much its own best passage beats chance (see `relevance`)."""
    support: float = math.inf
    """The best margin among it and the turns around it. What a link raised needs none."""
    score: float = field(init=False)

    def __post_init__(self) -> None:
        self.score = sum(self.why.values())

    def with_needs(self) -> list["Hit"]:
        """Itself, what it needs, and what those need."""
        group = [self]
        for hit in group:
            group += [needed for needed in dict.fromkeys(hit.needs) if needed not in group]
        return group

    def add(self, cue: str, amount: float) -> None:
        if amount:
            self.why[cue] = self.why.get(cue, 0.0) + amount
            self.score += amount

    def lift(self, cue: str, score: float) -> None:
        """Raises the score to at least `score`."""
        self.add(cue, max(score - self.score, 0.0))
        self.support = math.inf


def best_first(hits: list[Hit]) -> list[Hit]:
    return sorted(hits, key=lambda hit: (hit.score, hit.record.at, hit.seq), reverse=True)
