"""The everyday verbs: remember, recall, advise, record and feedback."""

from typing import Annotated, Any

import typer

from wellworn.cli import display
from wellworn.cli.common import (
    At,
    Domain,
    Invocation,
    Key,
    Metadata,
    NoBudget,
    Now,
    Replaces,
    Session,
    Where,
    labels,
    note,
    parse_json,
    parse_value,
    text_or_stdin,
)
from wellworn.cli.verbs import reading_verb, verb

app = typer.Typer()

_OUTCOMES = "success, failure, declined, expired, unknown, or a number from 0 to 1."
Agent = Annotated[str | None, typer.Option(help="The agent doing the work.")]
Capability = Annotated[str | None, typer.Option(help="The kind of task.")]


@app.command()
@verb
def remember(
    cli: Invocation,
    text: Annotated[str, typer.Argument(help="What was said, or - to read standard input.")],
    speaker: Annotated[str | None, typer.Option(help="Who said it.")] = None,
    role: Annotated[str, typer.Option(help="user, assistant, system or tool.")] = "user",
    at: At = None,
    session: Session = None,
    key: Key = None,
    domain: Domain = None,
    metadata: Metadata = None,
    replaces: Replaces = None,
) -> None:
    """Store a message or a note."""
    given = labels(at, session, key, domain, metadata)
    receipt = cli.memory.remember(
        text_or_stdin(text), speaker=speaker, role=role, replaces=replaces, **given
    )
    cli.show(receipt, display.receipt(receipt))


@app.command()
@reading_verb
def recall(
    cli: Invocation,
    query: Annotated[str, typer.Argument(help="A question or a task, or - for standard input.")],
    budget: Annotated[int, typer.Option(help="The most tokens to return.")] = 1500,
    no_budget: NoBudget = False,
    limit: Annotated[int | None, typer.Option(help="The most records to return.")] = None,
    kind: Annotated[list[str] | None, typer.Option(help="Only this kind. Repeatable.")] = None,
    session: Annotated[str | None, typer.Option(help="The conversation under way.")] = None,
    domain: Domain = None,
    capability: Capability = None,
    agent: Agent = None,
    where: Where = None,
    now: Now = None,
    as_of: Annotated[str | None, typer.Option(help="Answer as things stood then.")] = None,
    exclude: Annotated[
        list[str] | None, typer.Option(help="An id to leave out. Repeatable.")
    ] = None,
    track: Annotated[bool, typer.Option(help="Note what was served, for feedback.")] = True,
    why: Annotated[
        bool, typer.Option("--why", help="Show each cue's share of each score.")
    ] = False,
) -> None:
    """Print what bears on a query, ready for a prompt."""
    kinds: Any = kind or None
    context = cli.memory.recall(
        text_or_stdin(query),
        budget=None if no_budget else budget,
        limit=limit,
        kinds=kinds,
        session=session,
        domain=domain,
        capability=capability,
        agent=agent,
        where=parse_json(where, "--where"),
        now=now,
        as_of=as_of,
        track=track,
        exclude=exclude or (),
    )
    cli.show(
        context, f"{context.text}\n\n{display.reasons(context)}".strip() if why else context.text
    )
    if not cli.as_json:
        cut = ", cut short by the budget" if context.truncated else ""
        found = context.items or context.truncated
        note(f"{context.id}: {context.tokens} tokens{cut}" if found else _nothing(cli))


@app.command()
@reading_verb
def advise(
    cli: Invocation,
    step: Annotated[str, typer.Argument(help="A command, or a tool's name.")],
    error: Annotated[
        str | None, typer.Option(help="What it printed when it failed, or - for standard input.")
    ] = None,
    arguments: Annotated[str | None, typer.Option(help="The tool's arguments, as JSON.")] = None,
    earlier: Annotated[str | None, typer.Option(help="A JSON list of the steps so far.")] = None,
    budget: Annotated[int, typer.Option(help="The most tokens to return.")] = 150,
    no_budget: NoBudget = False,
    session: Annotated[str | None, typer.Option(help="The conversation under way.")] = None,
    domain: Domain = None,
    track: Annotated[bool, typer.Option(help="Note what was served, for feedback.")] = True,
) -> None:
    """Print a warning for a step that is about to run, or the fix for one that failed."""
    asked = {"action": step, "arguments": parse_json(arguments, "--arguments")}
    if error is not None:
        asked |= {"observation": text_or_stdin(error), "outcome": False}
    context = cli.memory.advise(
        asked,
        earlier=parse_json(earlier, "--earlier") if earlier else (),
        budget=None if no_budget else budget,
        session=session,
        domain=domain,
        track=track,
    )
    cli.show(context, context.text)
    if not cli.as_json and (context.items or context.truncated):
        cut = ", cut short by the budget" if context.truncated else ""
        note(f"{context.id}: {context.tokens} tokens{cut}")


def _nothing(cli: Invocation) -> str:
    known = cli.memory.scopes()
    if known and set(known).isdisjoint([cli.scope, *cli.shared]):
        return f"Nothing relevant: there is no scope {cli.scope!r}. `wellworn scopes` lists them."
    return "Nothing relevant."


@app.command()
@verb
def record(
    cli: Invocation,
    task: Annotated[str, typer.Argument(help="What was to be done.")],
    outcome: Annotated[str | None, typer.Option(help=_OUTCOMES)] = None,
    step: Annotated[list[str] | None, typer.Option(help="A step taken. Repeatable.")] = None,
    steps: Annotated[
        str | None, typer.Option(help="A JSON list of steps, or - for standard input.")
    ] = None,
    context: Annotated[
        list[str] | None, typer.Option(help="The id of a context that was used. Repeatable.")
    ] = None,
    agent: Agent = None,
    capability: Capability = None,
    features: Annotated[str | None, typer.Option(help="A JSON object about the input.")] = None,
    partner: Annotated[list[str] | None, typer.Option(help="An agent that took part.")] = None,
    lesson: Annotated[str | None, typer.Option(help="What to keep in mind next time.")] = None,
    importance: Annotated[float | None, typer.Option(help="From 0 to 1.")] = None,
    share: Annotated[bool, typer.Option("--share", help="Teach the first shared scope.")] = False,
    at: At = None,
    session: Session = None,
    key: Key = None,
    domain: Domain = None,
    metadata: Metadata = None,
) -> None:
    """Store a task, its steps and how it ended."""
    if step and steps:
        raise typer.BadParameter("Give --step or --steps, not both.")
    receipt = cli.memory.record(
        task,
        outcome=None if outcome is None else parse_value(outcome.lower()),
        steps=parse_json(text_or_stdin(steps), "--steps") if steps else step or (),
        context=context,
        agent=agent,
        capability=capability,
        features=parse_json(features, "--features"),
        partners=partner or (),
        lesson=lesson,
        importance=importance,
        share=share,
        **labels(at, session, key, domain, metadata),
    )
    cli.show(receipt, display.receipt(receipt))


@app.command()
@reading_verb
def feedback(
    cli: Invocation,
    target: Annotated[str, typer.Argument(help="The id of a context or an episode.")],
    outcome: Annotated[str, typer.Argument(help=_OUTCOMES)],
) -> None:
    """Say how a task went. A second call replaces the first."""
    result = cli.memory.feedback(target, parse_value(outcome.lower()))
    done = "replaced" if result.replaced else "recorded"
    cli.show(result, f"outcome {done}; records credited: {len(result.credited)}")
