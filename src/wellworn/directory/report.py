"""Collects what a sync does, for its report."""

from dataclasses import dataclass, field
from typing import Any

from wellworn.records import Kind
from wellworn.results import Notice, SyncReport


@dataclass
class Journal:
    """A report in the making."""

    written: list[str] = field(default_factory=list)
    deleted: list[str] = field(default_factory=list)
    added: list[str] = field(default_factory=list)
    revised: list[str] = field(default_factory=list)
    retired: list[str] = field(default_factory=list)
    conflicts: list[Notice] = field(default_factory=list)
    notices: list[Notice] = field(default_factory=list)
    imported: int = 0
    erased: int = 0

    def report(self, directory: str, kinds: tuple[Kind, ...]) -> SyncReport:
        entries: dict[str, Any] = {
            name: tuple(dict.fromkeys(value)) if isinstance(value, list) else value
            for name, value in vars(self).items()
        }
        return SyncReport(directory=directory, kinds=kinds, **entries)
