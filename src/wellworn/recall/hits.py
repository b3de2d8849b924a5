"""A record that recall has found, on its way into a context."""

import math
from dataclasses import dataclass, field
from datetime import datetime

from wellworn.records import Record
from wellworn.text.dates import DateMention


@dataclass(eq=False)
class Hit:
    record: Record
    why: dict[str, float]
    """What each cue adds to the score."""
    spans: list[tuple[int, int]] = field(default_factory=list)
    """The passages that matched, best first."""
    seq: int = 0
    copies: dict[str, datetime] = field(default_factory=dict)
    """The other records that say the same, by id, and when each said it."""
    dates: list[DateMention] | None = None
    """The dates in its text, if the index knows them, which spares parsing it again."""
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
