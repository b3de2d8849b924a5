"""A Markdown file that a person or an agent wrote."""

from dataclasses import dataclass
from typing import Literal

from wellworn.records.base import Record


@dataclass(frozen=True, kw_only=True)
class Note(Record):
    """`text` is the file's body. A note at the directory's root is core memory."""

    kind: Literal["note"] = "note"
    path: str
    """Relative to the memory directory, with forward slashes."""
    description: str = ""
    frontmatter: str = ""
    """As it was typed, so that the file can be written again elsewhere."""

    @property
    def search_text(self) -> str:
        is_said = self.description in self.text
        return self.text if is_said else f"{self.description}\n{self.text}"
