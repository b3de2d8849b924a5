"""Requests that Wellworn's own surfaces send, and that have no method on `Memory`.

They are not part of the promised surface.
"""

import json
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property
from typing import IO, Annotated, Any, Literal, Protocol, TypeAlias

from wellworn.api.request import Request, Role
from wellworn.api.results import Receipt, SleepSummary
from wellworn.api.writes import Ingest, Update
from wellworn.base.values import Value
from wellworn.records import Fact, Kind, Record, Status

# Harnesses and frameworks


@dataclass(frozen=True)
class Brief(Value):
    text: str
    ids: tuple[str, ...]
    """The records that the text shows."""


@dataclass(frozen=True)
class ReadBrief(Request[Brief], verb="brief", needs="read", repeatable=True):
    """Core memory for the start of a conversation: rules first, and no file's name."""

    max_chars: Annotated[int, "The longest text that the host passes on."]
    exclude: Annotated[Iterable[str], "Ids to leave out, such as those already shown."] = ()
    session: Annotated[str | None, "If given, it says where the one before it left off."] = None


@dataclass(frozen=True)
class ReadFile(Request[str], verb="read-file", needs="read", repeatable=True):
    """One file as `sync` would write it, for a harness that keeps no directory."""

    path: Annotated[str, "From the directory's root."]


@dataclass(frozen=True)
class Captured(Value):
    receipt: Receipt
    last_task: int
    """The index of the row at which the last task starts. Its work may not have ended."""
    state: str = ""
    """To send with the rows from `last_task` on, the next time. It holds ids and counts."""
    warning: str | None = None
    """Set if rows were not understood."""


@dataclass(frozen=True)
class Capture(Request[Captured], verb="capture", needs="write", repeatable=True, slow=True):
    """Store the messages and episodes in a part of a coding agent's transcript."""

    rows: Annotated[Iterable[str], "The transcript's lines. They show which agent wrote it."]
    state: Annotated[str, "From the last `Captured`, unless the rows start the transcript."] = ""
    is_cut: Annotated[bool, "More rows wait, so `last_task` must not be 0."] = False
    paused: Annotated[Iterable[tuple[float, float]], "Periods to leave out, in Unix time."] = ()


@dataclass(frozen=True)
class Upload(Ingest, verb="upload", needs=None):
    """`ingest`, for a file that is known by its name alone: it lies elsewhere each time."""


@dataclass(frozen=True, kw_only=True)
class UpdateAsShown(Update, verb="update-as-shown", needs=None):
    """`update` from a form, which is stale once anything that its page showed has changed."""

    shown: Annotated[str, "The `write.update.fingerprint` of the record on the page."]


@dataclass(frozen=True, kw_only=True)
class IngestParcel(Ingest, verb="ingest-parcel", needs=None):
    """`ingest`, for files that a client has sent. Its `path` is the client's, and never opened."""

    parcel: Annotated[IO[bytes], "The files, packed."]
    is_folder: Annotated[bool, "Whether `path` is a folder."]
    check_scope: Annotated[Callable[[str], object], "Raises if `scope_by` may not write there."]


@dataclass(frozen=True)
class JsonDocument(Value):
    """A JSON value that a framework must get back exactly."""

    id: str
    key: str
    body: str
    """Its address and value as JSON text, in which NaN and lone surrogates survive a server."""
    created: datetime
    updated: datetime

    @cached_property
    def _parts(self) -> tuple[list[str], dict[str, Any]]:
        address, value = json.loads(self.body)
        return address, value

    @property
    def address(self) -> list[str]:
        return self._parts[0]

    @property
    def value(self) -> dict[str, Any]:
        return self._parts[1]


DOCUMENT_KEY = "document_key"
"""The metadata field that repeats a document's key, so that recall can be narrowed to some."""


@dataclass(frozen=True)
class PutDocument(Request[None], verb="put-document", needs="write", repeatable=True):
    shelf: Annotated[str, "Whose documents these are."]
    address: Annotated[list[str], "Where it lies on the shelf."]
    value: Annotated[Mapping[str, Any] | None, "`None` deletes it."]
    text: Annotated[str, "What recall matches and shows."] = ""


@dataclass(frozen=True)
class ListDocuments(Request[list[JsonDocument]], verb="documents", needs="read", repeatable=True):
    shelf: Annotated[str, "Whose documents these are."]
    address: Annotated[list[str] | None, "Only the one that lies here."] = None


@dataclass(frozen=True)
class ListSleeps(Request[list[SleepSummary]], verb="sleeps", needs="read", repeatable=True):
    """The latest sleeps, oldest first."""


# The inspector, which runs in the store's process

FactGroup: TypeAlias = Literal["rule", "lesson", "disputed"]


@dataclass(frozen=True)
class ScopeCounts:
    name: str
    records: dict[str, int]
    """By kind."""
    pending: int
    latest: datetime | None


@dataclass(frozen=True)
class CountScopes(Request[list[ScopeCounts]], verb="count-scopes", needs=None):
    names: Annotated[Iterable[str], "The sender must have checked that its caller may see them."]


@dataclass(frozen=True)
class Listing:
    records: list[Record]
    """Newest first."""
    newer: str | None
    older: str | None
    """With `newer`, the id at which the next page on that side starts, if there may be one."""
    is_unfinished: bool = False
    """A search stopped at its limit before it had filled the page."""


@dataclass(frozen=True, kw_only=True)
class Browse(Request[Listing], verb="browse", needs=None):
    """A page of this scope's records, in service or not."""

    words: Annotated[str, "Each must be in its text, speaker or key, or be its id."] = ""
    kind: Annotated[Kind | None, "Only this kind."] = None
    group: Annotated[FactGroup | None, "Only these facts."] = None
    status: Annotated[Status | None, "Only with this status."] = None
    session: Annotated[str | None, "Only this session's."] = None
    agent: Annotated[str | None, "Only this agent's."] = None
    entity: Annotated[str | None, "Only those that mention it, by any of its names."] = None
    before: Annotated[str | None, "Those older than the record with this id."] = None
    after: Annotated[str | None, "Those newer than the record with this id."] = None
    size: Annotated[int, "The most records."] = 50


@dataclass(frozen=True)
class Surroundings:
    conversation: Listing | None
    """For a message: itself, and the turns on each side."""
    replaced_by: Record | None
    questioned_by: list[Record]
    """Later statements that may replace it, or that correct it."""
    replaces: list[str]
    derived: list[str]


@dataclass(frozen=True)
class GetSurroundings(Request[Surroundings], verb="surroundings", needs=None):
    id: Annotated[str, "A record of this scope."]


@dataclass(frozen=True)
class Knowledge:
    """What `core` draws on, in this scope and the shared ones. Each list is best first."""

    pinned: list[Record]
    rules: list[Fact]
    profile: list[Fact]
    lessons: list[Fact]
    counts: dict[FactGroup, int]
    """Of this scope alone."""


@dataclass(frozen=True)
class ReadKnowledge(Request[Knowledge], verb="knowledge", needs=None):
    pass


@dataclass(frozen=True)
class ServedContext:
    at: datetime
    records: list[Record]
    """As they are now."""
    unseen: int
    """How many more it showed, which have been erased or lie in a scope that is not read."""
    withheld: int
    outcome: float | None
    episode: Record | None


@dataclass(frozen=True)
class ListServed(Request[list[ServedContext]], verb="served", needs=None):
    """The contexts that were not empty and have not expired, newest first."""

    limit: Annotated[int, "The most contexts."]


# Within the store's process


@dataclass(frozen=True)
class Subscribe(Request[Callable[[], None]], verb="subscribe", needs=None):
    """Hear of each new episode, reflection and goal that this process writes to the scope.

    Returns:
        A function that ends the subscription.

    Raises:
        InvalidInput: The listener is not a function, or the store is a server's.
    """

    listener: Annotated[Callable[[Any], object], "Called with each one, after it is committed."]


class JobRunner(Protocol):
    """The loop that runs background jobs."""

    stopping: bool
    tally: Counter[str]

    def run(self) -> None: ...
    def run_due(self) -> None: ...
    def stop(self) -> None: ...
    def abandon(self) -> None: ...
    @property
    def has_model(self) -> bool: ...


@dataclass(frozen=True)
class NewWorker(Request[JobRunner], verb="worker", needs=None):
    """A worker for every scope's jobs. It has not been started."""


@dataclass(frozen=True)
class RunDueJobs(Request[None], verb="run-due-jobs", needs="write", repeatable=True, slow=True):
    """Run this scope's background jobs that are due."""


@dataclass(frozen=True)
class CloseFiles(Request[None], verb="close-files", needs=None):
    """Closes a SQLite store's files until its next use, and keeps the caches."""


@dataclass(frozen=True)
class Ping(Request[None], verb="ping", needs="read", repeatable=True):
    """Raises a `StoreError` unless the database answers."""


# API keys and the audit trail


@dataclass(frozen=True)
class ApiKey(Value):
    id: str
    name: str
    role: Role
    scopes: tuple[str, ...] | None
    """`None` for every scope."""
    shared: tuple[str, ...] = ()
    """Further scopes that it may name as shared, and not open."""
    created: datetime | None = None
    revoked: datetime | None = None
    prefixes: tuple[str, ...] = ()
    """It also opens each scope whose name starts with one of these. They are kept apart from
    `scopes`, where a `*` has always been just a character."""
    shared_prefixes: tuple[str, ...] = ()

    def opens(self, scope: str) -> bool:
        return self.scopes is None or scope in self.scopes or scope.startswith(self.prefixes)

    def shares(self, scope: str) -> bool:
        return self.opens(scope) or scope in self.shared or scope.startswith(self.shared_prefixes)

    @property
    def reach(self) -> str:
        """The scopes that it opens, in words."""
        if self.scopes is None:
            return "every scope"
        exact = (f"{name} (that exact name)" if "*" in name else name for name in self.scopes)
        return ", ".join([*exact, *(f"every scope that starts with {p}" for p in self.prefixes)])


@dataclass(frozen=True)
class Admission(Value):
    """What a server tells a client of itself, and of the client's key."""

    version: str
    key: ApiKey


@dataclass(frozen=True)
class AuditEvent(Value):
    """A line of the audit trail."""

    at: datetime
    actor: str
    """A key's id, or `local` for the command line and a server without keys."""
    action: str
    subject: str
    """A key's id, or the digest of a scope's name: the name must not outlive the scope."""
    counts: dict[str, int] = field(default_factory=dict)


@dataclass(frozen=True)
class CreateKey(Request[tuple[ApiKey, str]], verb="keys create", needs=None):
    """Gives the key, and its token, which cannot be had again."""

    name: Annotated[str, "What it is for."]
    role: Annotated[Role, "What it may do."]
    scopes: Annotated[Iterable[str] | None, "Names, or prefixes with a `*`; `None` for all."]
    shared: Annotated[Iterable[str], "Further scopes that it may name as shared."] = ()


@dataclass(frozen=True)
class RevokeKey(Request[ApiKey], verb="keys revoke", needs=None):
    id: Annotated[str, "The key's id."]


@dataclass(frozen=True)
class ListKeys(Request[list[ApiKey]], verb="keys list", needs=None):
    """Oldest first."""


@dataclass(frozen=True)
class IdentifyKey(Request[ApiKey | None], verb="keys identify", needs=None):
    """Whose token this is. On loopback none is needed, until the store has had its first key."""

    token: Annotated[str, "As the caller sent it."]
    is_loopback: Annotated[bool, "Whether only this machine can reach the server."]


@dataclass(frozen=True)
class NoteErasure(Request[None], verb="audit note", needs=None):
    """Add an erasure in this scope to the audit trail."""

    actor: Annotated[str, "The id of the key that asked for it."]
    action: Annotated[str, "erase, or erase scope."]
    counts: Annotated[Mapping[str, int], "What went."]


@dataclass(frozen=True)
class ReadAudit(Request[list[AuditEvent]], verb="audit", needs=None):
    """Newest first."""

    limit: Annotated[int, "The most events."]
    names: Annotated[Iterable[str], "Scopes to show by their names, in place of a digest."] = ()
