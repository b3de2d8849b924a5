"""A Markdown file that a person or an agent wrote."""

from dataclasses import dataclass
from typing import Literal

from wellworn.records.base import Record


@dataclass(frozen=True, kw_only=True)
class Note(Record):
    kind: Literal["note"] = "note"
    path: str
    """Relative to the memory directory."""
