"""The one input of the fact pipeline, whoever makes it."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

#: The entity behind "I" when a message names no speaker.
USER = "user"
#: The attribute of an ending starts so: "ends by death". See `endings`.
ENDS_BY = "ends by "


@dataclass(frozen=True, kw_only=True)
class Claim:
    """One statement about an entity, from one source."""

    #: A sentence that stands alone: "Ana lives in Oslo".
    text: str
    entity: str
    #: When it was said.
    at: datetime
    #: The id of the message or episode that says it; None when the caller does.
    source: str | None = None
    attribute: str | None = None
    value: str | None = None
    #: Whether the attribute has one value at a time (a home) or many (languages spoken).
    exclusive: bool = False
    #: Denies the value: "no longer works at Acme". With no value, denies whichever held.
    negated: bool = False
    #: Announces a change ("moved to"), which settles a tie with a claim of the same instant.
    change: bool = False
    #: When it began to hold, if the source says so.
    since: datetime | None = None
    #: What the entity is to the speaker, if the source says so: "brother". It tells two Sams apart.
    relation: str | None = None
    type: str = "other"
    #: From 0 to 1. Below the setting `clear_confidence`, a contradiction has to be weighed.
    confidence: float = 1.0
    session: str | None = None
    key: str | None = None
    domain: str | None = None
    metadata: dict[str, Any] = field(default_factory=dict)

    @property
    def is_ending(self) -> bool:
        return (self.attribute or "").startswith(ENDS_BY)

    def has_label(self, name: str, value: Any) -> bool:
        return name in self.metadata and self.metadata[name] == value


@dataclass(frozen=True, kw_only=True)
class Assertion:
    """A claim as it was received. Assertions never change; facts derive from them."""

    id: str
    claim: Claim
    #: When we learned it.
    recorded: datetime
    #: Who vouches for it. Support counts distinct witnesses, so a repeat adds nothing.
    witness: str
    #: The conversation and the place in it, which order claims that share one instant.
    thread: str | None = None
    turn: int = 0
    #: Whether the fact had just been served when this arrived.
    labile: bool = False
    #: It replaces whatever held: new content under a key, or an edit made with `update`.
    corrects: bool = False
    #: It is the latter.
    is_manual: bool = False
    #: It is an ending ("Rex died") put in the terms of the claim that it ends, and goes with that.
    is_implied: bool = False
    #: The time to order it by, if a wrong clock dated an earlier assertion after it.
    rank: datetime | None = None

    @property
    def moment(self) -> datetime:
        """Its place in the timeline."""
        return self.rank or self.claim.at
