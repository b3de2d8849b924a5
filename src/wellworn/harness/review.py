"""For the user to read: what a project has taught, and what a conversation was told and why."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime

from wellworn.api.results import Served
from wellworn.base.values import Value
from wellworn.errors import InvalidInput, NotFound
from wellworn.facts.rules.book import is_rule
from wellworn.harness.session import Injection, State, cue_of_prompt, cue_of_step
from wellworn.learn.lesson_text import served_text
from wellworn.learn.steps import Action
from wellworn.memory import Memory
from wellworn.records import Episode, Fact, Record


@dataclass(frozen=True)
class Line(Value):
    """A record, in the words that a person or a model is shown."""

    id: str
    kind: str
    """rule, lesson, or a kind of record. It is `erased` if the record has gone."""
    text: str = ""
    scope: str = ""
    status: str = "active"
    used: int = 0
    helped: float = 0.0


@dataclass(frozen=True)
class Told(Value):
    """One text that a model was given."""

    at: datetime
    moment: str
    cue: str | None
    """The prompt or the tool call that brought it up, if that has been captured."""
    subagent: str | None
    tokens: int
    records: tuple[Line, ...]


def learned(memory: Memory, scopes: list[str]) -> list[Line]:
    """The rules and lessons in service, the rules first, and then those that helped most."""
    facts = [
        fact
        for scope in dict.fromkeys(scopes)
        for fact in memory.scoped(scope).records("fact")
        if isinstance(fact, Fact) and fact.status == "active" and not fact.negated
        if is_rule(fact) or fact.type == "lesson"
    ]
    facts.sort(key=lambda fact: (not is_rule(fact), -fact.helped, -fact.support))
    return [_line(fact) for fact in facts]


def drop(memory: Memory, scopes: list[str], start: str) -> Line:
    """Retires the rule or the lesson whose id starts like this."""
    found = [line for line in learned(memory, scopes) if line.id.startswith(start)]
    if not found:
        raise NotFound(f"No rule or lesson here has the id {start!r:.60}. Copy one from the list.")
    if found[1:]:
        raise InvalidInput(f"{len(found)} ids start with {start!r}. Give more of it.")
    return _line(memory.scoped(found[0].scope).update(found[0].id, status="retired"))


def told(memory: Memory, state: State) -> list[Told]:
    """The session's file has only ids and digests, so the words come from the store."""
    cues = dict(_cues(memory, state))
    return [_told(memory, each, cues.get(each.cue)) for each in state.injections if each.tokens]


def _cues(memory: Memory, state: State) -> Iterator[tuple[str, str]]:
    records = list(memory.records(session=state.id))
    for id_ in {each.episode for each in state.injections if each.agent and each.episode}:
        with suppress(NotFound):
            records.append(memory.get(id_))
    for record in records:
        yield cue_of_prompt(record.text), record.text
        for step in record.steps if isinstance(record, Episode) else ():
            action = Action(step)
            yield cue_of_step(step), action.line or " ".join([step.action, *action.edited_files])


def _told(memory: Memory, injection: Injection, cue: str | None) -> Told:
    lines = tuple(
        _as_given(memory, each, injection.at) for each in injection.served if not each.withheld
    )
    at = datetime.fromtimestamp(injection.at, UTC).astimezone()
    return Told(at, injection.moment, cue, injection.agent or None, injection.tokens, lines)


def _as_given(memory: Memory, served: Served, at: float) -> Line:
    """In the version that was current then."""
    try:
        versions = memory.history(served.id)
    except NotFound:
        return Line(served.id, "erased")
    then = (each for each in reversed(versions) if each.recorded.timestamp() <= at)
    return _line(next(then, versions[0]))


def _line(record: Record) -> Line:
    kind: str = record.kind
    text = record.text
    if isinstance(record, Fact):
        kind = "rule" if is_rule(record) else "lesson" if record.type == "lesson" else kind
        text = served_text(record)
    return Line(record.id, kind, text, record.scope, record.status, record.used, record.helped)
