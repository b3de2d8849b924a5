"""What every kind of record has."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, ClassVar, Literal, Self, TypeAlias, cast, get_args

from wellworn.base.values import Value
from wellworn.errors import InvalidInput

Kind: TypeAlias = Literal["message", "fact", "episode", "skill", "reflection", "note"]
Status: TypeAlias = Literal[
    "active",
    "outdated",  # a later statement superseded its claim; still served, and marked
    "pending",  # awaits approval
    "retired",  # taken out of service
    "archived",  # a skill or a duplicate stands for it
    "withdrawn",  # lost some of its evidence, and awaits rebuilding
    "forgotten",  # only the fact that it existed is left
]

KINDS: tuple[Kind, ...] = get_args(Kind)
SERVED_STATUSES: tuple[Status, ...] = ("active", "outdated")


@dataclass(frozen=True, kw_only=True)
class Record(Value):
    """One version of something that a scope remembers."""

    classes: ClassVar[dict[str, type["Record"]]] = {}

    id: str
    kind: Kind
    text: str
    scope: str
    at: datetime
    """When it happened, or began to hold."""
    recorded: datetime
    """When this version was written."""
    session: str | None = None
    key: str | None = None
    domain: str | None = None
    agent: str | None = None
    metadata: dict[str, Any] = field(default_factory=dict, hash=False)
    sources: tuple[str, ...] = ()
    """Ids of the records that it derives from."""
    version: int = 1
    status: Status = "active"
    pinned: bool = False
    used: int = 0
    """How many tasks with a known outcome it was served to."""
    helped: float = 0.0
    """The sum of those outcomes."""
    importance: float | None = None
    fidelity: int = 0
    """From 0, the full record, to 5, a tombstone."""
    gist: str | None = None
    """A short form, which `sleep` gives to the records that it promotes."""
    promoted: datetime | None = None

    def __init_subclass__(cls) -> None:
        Record.classes.setdefault(getattr(cls, "kind"), cls)  # noqa: B009

    @property
    def search_text(self) -> str:
        """What is split into passages and indexed."""
        return self.text

    @classmethod
    def from_dict(cls, data: Mapping[str, Any]) -> Self:
        if cls is not Record:
            return super().from_dict(data)
        return cast(Self, Record.classes[checked_kind(data.get("kind"))].from_dict(data))


def checked_kind(value: object) -> Kind:
    for kind in KINDS:
        if value == kind:
            return kind
    raise InvalidInput(f"{value!r:.40} is not a kind of record. Use one of: {', '.join(KINDS)}.")
