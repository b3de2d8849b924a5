"""Something that was said: as a caller hands it in, and as it is stored."""

from dataclasses import KW_ONLY, dataclass, field
from datetime import date, datetime
from typing import Any, Literal

from wellworn.base.values import Value
from wellworn.records.base import Record


@dataclass(frozen=True)
class Message(Value):
    """An input to `remember`. What it leaves unset is taken from the call."""

    text: str
    _: KW_ONLY
    speaker: str | None = None
    role: str | None = None
    at: Any = None
    """A `datetime`, a `date` or an ISO string; dates are kept as ISO strings."""
    session: str | None = None
    key: str | None = None
    domain: str | None = None
    metadata: dict[str, Any] | None = field(default=None, hash=False)

    def __post_init__(self) -> None:
        if isinstance(self.at, date):
            object.__setattr__(self, "at", self.at.isoformat())


@dataclass(frozen=True, kw_only=True)
class StoredMessage(Record):
    """A turn of a conversation, a one-line note or an imported document."""

    kind: Literal["message"] = "message"
    speaker: str | None = None
    role: str = "user"
    repeated: tuple[datetime, ...] = ()
    """When it was said again, by the duplicates that were merged into it."""
