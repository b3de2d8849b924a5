"""The requests that change a scope."""

import os
from collections.abc import Callable, Iterable, Mapping
from dataclasses import KW_ONLY, dataclass, fields
from typing import Annotated, Any, Self, TypeAlias

from wellworn.api.request import Labels, Request
from wellworn.api.results import Context, Erasure, Feedback, Receipt, SleepReport, SyncReport
from wellworn.base.checks import checked_name
from wellworn.base.filters import Where
from wellworn.errors import InvalidInput
from wellworn.records import Episode, Kind, Message, Outcome, Record, Status, Step

Location: TypeAlias = str | os.PathLike[str]
Turn: TypeAlias = str | Message | Mapping[str, Any]
Content: TypeAlias = Turn | Iterable[Turn]
StepLike: TypeAlias = str | Step | Mapping[str, Any]
Contexts: TypeAlias = Context | str | Iterable[Context | str] | None

Capability: TypeAlias = Annotated[str | None, "The kind of task, such as 'release'."]
Features: TypeAlias = Annotated[
    Mapping[str, Any] | None, "What is known of the task's input, such as its language or size."
]
Importance: TypeAlias = Annotated[
    float | None, "From 0 to 1. What matters more is forgotten later."
]
Replaces: TypeAlias = Annotated[str | None, "The id of a record that this one makes untrue."]

_OUTCOMES = "success, failure, declined, expired, unknown, a bool, or a number from 0 to 1."


@dataclass(frozen=True)
class Remember(Labels, Request[Receipt], verb="remember", needs="write"):
    """Store a message or a note, or a list of them.

    A chat that is sent again under the same `session` adds only its new turns. Facts and rules
    are drawn from the text at once, and what it supersedes is marked.

    Returns:
        An entry for each message, with its id, and the facts that were drawn.

    Raises:
        InvalidInput: A message is malformed or too long. Nothing was stored.
        NotFound: `replaces` names no record of this scope.
    """

    content: Annotated[Content, "What was said: a text, a chat message, or a list of them."]
    _: KW_ONLY
    speaker: Annotated[str | None, "Who said it, if they have a name."] = None
    role: Annotated[str, "user, assistant, system, tool, or participant for anyone else."] = "user"
    replaces: Replaces = None

    @classmethod
    def from_json(cls, arguments: Mapping[str, Any]) -> Self:
        return cls(**{**arguments, "content": _each(arguments["content"], _turn)})


@dataclass(frozen=True)
class Ingest(Labels, Request[Receipt], verb="ingest", needs=None, slow=True):
    """Import a chat export, transcript, run log, document or folder.

    Running it again adds only what is new, so an import that was stopped can be resumed.

    Returns:
        An entry for each row, which says where it came from and why it was skipped, if it was.

    Raises:
        InvalidInput: The file cannot be read, or it mixes several users and `scope_by` is unset.
    """

    path: Annotated[Location, "A file, a zip archive or a folder."]
    _: KW_ONLY
    format: Annotated[str | None, "The file's format. By default, it is detected."] = None
    scope_by: Annotated[str | None, "The field whose value names each row's scope."] = None
    me: Annotated[str | None, "The user's name in a chat between people. It is remembered."] = None
    date_order: Annotated[str | None, "dmy or mdy, for dates such as 03/04/2026."] = None
    progress: Annotated[
        Callable[[int, int], None] | None, "Called with the rows done and their total."
    ] = None


@dataclass(frozen=True)
class AddFact(Labels, Request[Receipt], verb="add-fact", needs="write"):
    """State a fact. A later value for the same entity and attribute supersedes it.

    Returns:
        One entry with the fact's id. Its status is `merged` if the fact was known.

    Raises:
        InvalidInput: The text is empty or too long.
        NotFound: `replaces` names no record of this scope.
    """

    text: Annotated[str, "The fact, as one sentence that stands alone."]
    _: KW_ONLY
    entity: Annotated[str, "Whom or what it is about; 'user' for the user."]
    attribute: Annotated[str | None, "What has one value at a time, such as 'test command'."] = None
    value: Annotated[str | None, "The attribute's value."] = None
    type: Annotated[str | None, "Such as location or work, or 'rule' for a rule."] = None
    replaces: Replaces = None


@dataclass(frozen=True)
class RecordEpisode(Labels, Request[Receipt], verb="record", needs="write"):
    """Store a task with its steps and how it ended.

    Lessons are learned from the steps at once, and skills at the next sleep. The outcome is
    credited to the records that `context` showed, so that what helped ranks higher.

    Returns:
        One entry with the episode's id. Give that to `feedback` if you learn the outcome later.

    Raises:
        InvalidInput: The task is empty, or a step or the outcome is malformed.
    """

    task: Annotated[str, "What was to be done."]
    _: KW_ONLY
    outcome: Annotated[Outcome, f"How it ended: {_OUTCOMES}"] = None
    steps: Annotated[
        Iterable[StepLike], "What was done, in order: commands, steps or chat messages."
    ] = ()
    context: Annotated[Contexts, "The contexts that the task used, or their ids."] = None
    agent: Annotated[str | None, "The agent that did the work."] = None
    capability: Capability = None
    features: Features = None
    partners: Annotated[Iterable[str], "Other agents that took part."] = ()
    lesson: Annotated[str | None, "What to keep in mind next time."] = None
    importance: Importance = None
    share: Annotated[bool, "Let the first shared scope learn from it."] = False

    @classmethod
    def from_json(cls, arguments: Mapping[str, Any]) -> Self:
        return cls(**{**arguments, "context": _each(arguments.get("context"), _context)})


@dataclass(frozen=True)
class AddSkill(Labels, Request[Receipt], verb="add-skill", needs="write"):
    """Add a procedure that a person or a model wrote. If it fails the audit, it is pending.

    Returns:
        One entry with the skill's id and, if it is held for approval, the reason.

    Raises:
        InvalidInput: The name, the description or the procedure is empty or too long.
    """

    name: Annotated[str, "Such as 'cut-a-release'. Reuse it to revise the skill."]
    _: KW_ONLY
    description: Annotated[str, "When to use it."]
    procedure: Annotated[
        str | Iterable[Any], "The steps in order, or Markdown. Write a value that varies as <name>."
    ]
    preconditions: Annotated[Iterable[str], "What it needs."] = ()
    pitfalls: Annotated[Iterable[str], "What goes wrong."] = ()
    capability: Capability = None
    sources: Annotated[Iterable[str], "The ids of the episodes that it rests on."] = ()


@dataclass(frozen=True)
class GiveFeedback(Request[Feedback], verb="feedback", needs="write"):
    """Give the outcome of a context or an episode. A second call replaces the first.

    Returns:
        The outcome as a number, and the records that were credited.

    Raises:
        NotFound: The id is unknown, or its context has expired.
        InvalidInput: The outcome is malformed, or the target is another kind of record.
    """

    target: Annotated[Context | Episode | str, "A context or an episode, or the id of one."]
    outcome: Annotated[Outcome, f"How it ended: {_OUTCOMES}"]

    @classmethod
    def from_json(cls, arguments: Mapping[str, Any]) -> Self:
        target = arguments["target"]
        is_record = isinstance(target, dict) and "kind" in target
        return cls(target.get("id") if is_record else _context(target), arguments["outcome"])


@dataclass(frozen=True)
class Update(Request[Record], verb="update", needs="write"):
    """Correct, approve, reject, retire, pin or roll back a record. The rest stays as it is.

    Returns:
        The record as it now stands. `history` keeps its earlier versions.

    Raises:
        NotFound: This scope has no such record or version.
        InvalidInput: Nothing is given, or both `text` and `version` are.
        Conflict: Its latest version is not `if_version`.
    """

    id: Annotated[str, "The record's id."]
    _: KW_ONLY
    text: Annotated[str | None, "The corrected text."] = None
    metadata: Annotated[Mapping[str, Any] | None, "JSON values to replace its metadata."] = None
    status: Annotated[
        Status | None, "active to approve or restore it, pending to hold it, rejected or retired."
    ] = None
    pinned: Annotated[bool | None, "Keep it in core memory, and never forget it."] = None
    version: Annotated[int | None, "Roll back to this version."] = None
    if_version: Annotated[
        int | None, "The version that you read. If it is no longer the latest, nothing is done."
    ] = None


@dataclass(frozen=True, kw_only=True)
class Erase(Request[Erasure], verb="erase", needs="write", slow=True):
    """Erase for good what one selector picks, with its versions and all that derives from it.

    Returns:
        What went, what was rebuilt without it, and what stays.

    Raises:
        InvalidInput: Not exactly one selector is given.
        Conflict: It would no longer do what `plan` said.
    """

    id: Annotated[str | None, "This record."] = None
    key: Annotated[str | None, "The record with this key."] = None
    session: Annotated[str | None, "This session's records."] = None
    entity: Annotated[str | None, "All that names this person or thing."] = None
    agent: Annotated[str | None, "This agent's records."] = None
    where: Annotated[Where | None, "The records whose metadata meets this filter."] = None
    sources: Annotated[bool, "Also erase the messages and episodes that it came from."] = False
    dry_run: Annotated[bool, "Report what would happen, and change nothing."] = False
    plan: Annotated[str | None, "A dry run's `plan`. Erase only if that still holds."] = None


@dataclass(frozen=True)
class EraseScope(Request[Erasure], verb="erase-scope", needs="admin", slow=True):
    """Erase the whole scope for good, and withdraw what it gave to shared ones.

    Returns:
        How many records of each kind went.
    """


@dataclass(frozen=True, kw_only=True)
class Sleep(Request[SleepReport], verb="sleep", needs="write", slow=True):
    """Learn skills, reflect, merge duplicates, and forget by the scope's policy.

    Returns:
        Each change with its reason. A part that failed is listed too; the rest went on.

    Raises:
        StoreError: The store could not be read or written. What was done before that stays done.
    """

    dry_run: Annotated[bool, "Report what would change and why, and change nothing."] = False


@dataclass(frozen=True)
class Sync(Request[SyncReport], verb="sync", needs=None, slow=True):
    """Bring this scope and a folder of Markdown into line, both ways.

    Returns:
        The files and records that changed, and any conflicts.

    Raises:
        InvalidInput: The folder cannot be used, or the store is a server's.
        StoreBusy: Another process is syncing the folder.
    """

    directory: Annotated[Location, "An Agent Memory directory. It is made if it is missing."]
    _: KW_ONLY
    kinds: Annotated[
        Iterable[Kind] | None, "Write only these kinds. By default, those of the last sync."
    ] = None


@dataclass(frozen=True)
class Configure(Request[dict[str, Any]], verb="configure", needs="admin", repeatable=True):
    """Store settings with the scope, and return all that it has."""

    settings: Annotated[Mapping[str, Any], "Values by name. `None` removes a setting."]


@dataclass(frozen=True)
class RetryJobs(Request[int], verb="retry-jobs", needs="write"):
    """Queue again the background jobs that gave up.

    Returns:
        How many were queued.
    """


def _each(given: Any, revive: Callable[[Any], Any]) -> Any:
    return [revive(each) for each in given] if isinstance(given, list) else revive(given)


def _turn(given: Any) -> Any:
    """The JSON of a `Message` is read as one, and any other object as a chat message."""
    if isinstance(given, dict) and given.keys() == {field.name for field in fields(Message)}:
        return Message(**given)
    return given


def _context(given: Any) -> Any:
    """An id, or what a recall answered. The ids and versions in that go to the database."""
    if not isinstance(given, dict):
        return given
    context = Context.from_dict(given)
    for served in context.served:
        checked_name(served.id, "An item's id")
        if not 0 < served.version < 2**31:
            raise InvalidInput("An item's version is out of range. Send the context unchanged.")
    return context
