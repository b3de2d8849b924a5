"""What a sync did."""

from dataclasses import dataclass, field
from typing import Any

from wellworn.base.values import Value
from wellworn.records import Kind


@dataclass(frozen=True)
class Notice(Value):
    path: str
    message: str
    id: str | None = None


@dataclass(frozen=True, kw_only=True)
class SyncReport(Value):
    """Paths are relative to `directory`."""

    directory: str
    kinds: tuple[Kind, ...]
    """The kinds of record that the directory holds."""
    written: tuple[str, ...] = ()
    deleted: tuple[str, ...] = ()
    """Generated files that have nothing left to show."""
    imported: int = 0
    """How many records the sidecar added or updated."""
    erased: int = 0
    """How many records went because another store had erased them."""
    added: tuple[str, ...] = ()
    revised: tuple[str, ...] = ()
    retired: tuple[str, ...] = ()
    """With `added` and `revised`, the ids of records that changed because a file did."""
    conflicts: tuple[Notice, ...] = ()
    """Where both sides had changed, and how both were kept."""
    notices: tuple[Notice, ...] = ()
    """Files that were skipped, or that need a look."""

    @property
    def changed(self) -> bool:
        records = self.imported or self.erased or self.added or self.revised or self.retired
        return bool(records or self.written or self.deleted)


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
