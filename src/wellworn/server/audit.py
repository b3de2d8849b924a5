"""Who erased what, and who changed keys. It holds counts, never text or a scope's name."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime

from wellworn.base.times import to_micros
from wellworn.base.values import Value, new_id
from wellworn.store import access, scopes
from wellworn.store.database import Connection
from wellworn.store.handle import Store


@dataclass(frozen=True)
class Event(Value):
    at: datetime
    actor: str
    """A key's id, or `local` for the command line and a server without keys."""
    action: str
    subject: str
    """A key's id, or the digest of a scope's name: the name must not outlive the scope."""
    counts: dict[str, int] = field(default_factory=dict)


def subject_of(scope: str) -> str:
    return scopes.digest(scope).hex()


def note(
    connection: Connection,
    actor: str,
    action: str,
    subject: str,
    counts: Mapping[str, int] | None = None,
) -> None:
    event = Event(datetime.now(UTC), actor, action, subject, dict(counts or {}))
    access.add_event(connection, new_id("aud"), to_micros(event.at), event.to_json())


def trail(store: Store, limit: int) -> list[Event]:
    with store.database.read() as connection:
        return [Event.from_json(body) for body in access.events(connection, limit)]
