"""A claim about an entity."""

from dataclasses import dataclass
from typing import Literal

from wellworn.records.base import Record


@dataclass(frozen=True, kw_only=True)
class Fact(Record):
    kind: Literal["fact"] = "fact"
    entity: str
    attribute: str | None = None
    value: str | None = None
    type: str = "other"
    support: int = 1
    confidence: float = 1.0
