"""What an agent has learned about its own work."""

from dataclasses import dataclass
from typing import Literal

from wellworn.records.base import Record


@dataclass(frozen=True, kw_only=True)
class Reflection(Record):
    kind: Literal["reflection"] = "reflection"
