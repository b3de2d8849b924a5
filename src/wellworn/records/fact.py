"""A claim about an entity."""

from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from wellworn.records.base import Record
from wellworn.records.lesson import Lesson


@dataclass(frozen=True, kw_only=True)
class Fact(Record):
    """What was believed from `at` to `valid_until`. We learned it at `recorded`."""

    kind: Literal["fact"] = "fact"
    entity: str
    attribute: str | None = None
    value: str | None = None
    negated: bool = False
    """Whether it denies the value, as a dislike denies `likes`."""
    type: str = "other"
    support: int = 1
    """How many distinct sources say it."""
    confidence: float = 1.0
    valid_until: datetime | None = None
    """When the next version took over; `None` for the current one."""
    change: str = "stated"
    """What opened this version: stated, updated, contradicted, elaborated, corrected, disputed
    or confirmed."""
    conflicts: tuple[str, ...] = ()
    """Rival statements that could neither replace it nor be dismissed."""
    skills: tuple[str, ...] = ()
    """Ids of the skills that were served with it to tasks with an outcome."""
    keywords: str = ""
    """Words that a question about it may use and its text may lack."""
    lesson: Lesson | None = None
    """The parts and the evidence of a fact of type `lesson` that was learned from episodes."""

    @property
    def search_text(self) -> str:
        return f"{self.text} ({self.keywords})" if self.keywords else self.text
