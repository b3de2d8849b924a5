"""The requests that only read a scope."""

from collections.abc import Iterable
from dataclasses import KW_ONLY, dataclass
from typing import Annotated, TypeAlias

from wellworn.api.request import Request
from wellworn.api.results import Answer, Context, Entity, Neighbourhood, Page, Stats
from wellworn.api.writes import Capability, Content, StepLike
from wellworn.base.filters import Where
from wellworn.base.times import When
from wellworn.records import Kind, Lift, Record

Budget: TypeAlias = Annotated[int | None, "The most tokens to return."]
Kinds: TypeAlias = Annotated[Iterable[Kind] | None, "Only these kinds of record."]
Session: TypeAlias = Annotated[str | None, "The conversation under way. Its records rank higher."]
Domain: TypeAlias = Annotated[str | None, "The area of work."]
WhereArgument: TypeAlias = Annotated[Where | None, 'A filter on metadata, such as {"team": "ops"}.']
Now: TypeAlias = Annotated[When | None, "The ISO date or time that 'today' means in the query."]
AsOf: TypeAlias = Annotated[When | None, "Answer as things stood at this ISO date or time."]
Track: TypeAlias = Annotated[bool, "Note what was served, so that an outcome can be credited."]


@dataclass(frozen=True)
class Recall(Request[Context], verb="recall", needs="read", repeatable=True):
    """Find what bears on a query, as text that is ready for a prompt.

    Returns:
        A context, which is empty if nothing bears on the query. Put its `text` in the prompt, and
        hand it to `record` or `feedback` with the outcome.

    Raises:
        InvalidInput: An argument is malformed.
        ModelError: The embedder failed.
    """

    query: Annotated[Content, "A question or a task, or the latest messages of a chat."]
    _: KW_ONLY
    budget: Budget = 1500
    limit: Annotated[int | None, "Search: return up to this many records, weak matches too."] = None
    kinds: Kinds = None
    session: Session = None
    domain: Domain = None
    capability: Capability = None
    agent: Annotated[str | None, "The agent that asks. It gets its own reflections."] = None
    where: WhereArgument = None
    now: Now = None
    as_of: AsOf = None
    track: Track = True
    exclude: Annotated[Iterable[str], "Ids to leave out, such as those already shown."] = ()


@dataclass(frozen=True)
class Advise(Request[Context], verb="advise", needs="read", repeatable=True):
    """Warn of a step that is about to run, or give the fix for one that failed.

    A step with no observation or outcome is about to run. It gets a warning only if it will
    probably fail, or breaks a rule.

    Returns:
        A context. Usually it is empty.

    Raises:
        InvalidInput: The step holds no command or tool call.
    """

    step: Annotated[StepLike | Iterable[StepLike], "A command, a step or a chat's tool call."]
    _: KW_ONLY
    earlier: Annotated[
        Iterable[StepLike], "The task's steps so far, so that advice is not repeated."
    ] = ()
    domain: Domain = None
    session: Session = None
    budget: Budget = 150
    track: Track = True


@dataclass(frozen=True)
class Ask(Request[Answer], verb="ask", needs="read", slow=True):
    """Have the language model answer from what is recalled, and cite the records.

    Returns:
        The answer, whose text is empty if the records do not hold one.

    Raises:
        ModelError: There is no language model, or it failed.
    """

    question: Annotated[str, "The question."]
    _: KW_ONLY
    budget: Annotated[int | None, "The most tokens of records to show the model."] = 1500
    kinds: Kinds = None
    session: Session = None
    domain: Domain = None
    where: WhereArgument = None
    now: Now = None
    as_of: AsOf = None


@dataclass(frozen=True, kw_only=True)
class ReadCore(Request[str], verb="core", needs="read", repeatable=True):
    """Read what belongs in every prompt: rules, the current profile and the best lessons.

    Returns:
        The text, best first. It is empty if there is nothing to say.

    Raises:
        InvalidInput: The budget is not a whole number, 0 or more.
    """

    budget: Budget = None


@dataclass(frozen=True)
class Get(Request[Record], verb="get", needs="read", repeatable=True):
    """Read one record, by its id or by its key.

    Returns:
        Its current version.

    Raises:
        NotFound: There is no such record.
        InvalidInput: Both or neither of `id` and `key` are given.
    """

    id: Annotated[str | None, "A record's id, in this scope or a shared one."] = None
    _: KW_ONLY
    key: Annotated[str | None, "The key that it was stored under, in this scope."] = None


@dataclass(frozen=True)
class GetHistory(Request[list[Record]], verb="history", needs="read", repeatable=True):
    """List a record's versions.

    Returns:
        Every version, oldest first.

    Raises:
        NotFound: There is no such record.
    """

    id: Annotated[str, "The record's id."]


@dataclass(frozen=True)
class ListRecords(Request[Page], verb="records", needs="read", repeatable=True):
    """List this scope's own records, oldest first.

    Returns:
        An iterator that reads a page at a time.

    Raises:
        NotFound: `after` is the id of no record.
    """

    kind: Annotated[Kind | None, "Only this kind of record."] = None
    _: KW_ONLY
    session: Annotated[str | None, "Only this session's records."] = None
    where: WhereArgument = None
    after: Annotated[When | None, "Start after this record's id, or this time."] = None
    limit: Annotated[int | None, "The most records to list."] = None
    cursor: Annotated[Iterable[int] | None, "The `cursor` of the page before."] = None


@dataclass(frozen=True)
class ListEntities(Request[list[Entity]], verb="entities", needs="read", repeatable=True):
    """List the people, places and things that this scope's records name.

    Returns:
        The entities, the most salient first.
    """


@dataclass(frozen=True)
class GetEntity(Request[Neighbourhood], verb="entity", needs="read", repeatable=True):
    """Read what is known of one person, place or thing.

    Returns:
        Its current facts, and the entities that are mentioned with it.

    Raises:
        NotFound: No record names it.
    """

    name: Annotated[str, "Its name, or an alias."]


@dataclass(frozen=True)
class MeasureLift(Request[Lift], verb="lift", needs="read", repeatable=True):
    """Measure how much a skill or a fact changes outcomes. It needs the `holdout_rate` setting.

    Returns:
        The outcomes of tasks that were served it, against those from which it was withheld.

    Raises:
        NotFound: There is no such record.
        InvalidInput: The record is of another kind.
    """

    id: Annotated[str, "The id of a skill or a fact."]


@dataclass(frozen=True)
class GetStats(Request[Stats], verb="stats", needs="read", repeatable=True):
    """Report the size and state of the scope.

    Returns:
        Its counts of records and tokens, its use of the model, its jobs and its settings.
    """


@dataclass(frozen=True)
class ListScopes(Request[list[str]], verb="scopes", needs="read", repeatable=True):
    """List the scopes that exist.

    Returns:
        Their names. A server lists only those that the key can open.
    """
