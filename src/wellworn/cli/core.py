"""The everyday verbs: remember, recall, advise, record and feedback."""

from typing import Annotated, Any

import typer

from wellworn.api import reads, writes
from wellworn.cli import display
from wellworn.cli.common import (
    Invocation,
    note,
    parse_json,
    text_or_stdin,
)
from wellworn.cli.verbs import reading_verb, takes, verb

app = typer.Typer()


@app.command()
@verb
@takes(writes.Remember)
def remember(cli: Invocation, **arguments: Any) -> None:
    """Store a message or a note."""
    receipt = cli.memory.remember(**arguments)
    cli.show(receipt, display.receipt(receipt))


@app.command()
@reading_verb
@takes(reads.Recall)
def recall(
    cli: Invocation,
    why: Annotated[
        bool, typer.Option("--why", help="Show each cue's share of each score.")
    ] = False,
    **arguments: Any,
) -> None:
    context = cli.memory.recall(**arguments)
    cli.show(
        context, f"{context.text}\n\n{display.reasons(context)}".strip() if why else context.text
    )
    if not cli.as_json:
        cut = ", cut short by the budget" if context.truncated else ""
        found = context.items or context.truncated
        note(f"{context.id}: {context.tokens} tokens{cut}" if found else _nothing(cli))


@app.command()
@reading_verb
@takes(reads.Advise)
def advise(
    cli: Invocation,
    step: Annotated[str, typer.Argument(help="A command, or a tool's name.")],
    error: Annotated[
        str | None, typer.Option(help="What it printed when it failed, or - for standard input.")
    ] = None,
    tool_arguments: Annotated[
        str | None, typer.Option("--arguments", help="The tool's arguments, as JSON.")
    ] = None,
    earlier: Annotated[str | None, typer.Option(help="A JSON list of the steps so far.")] = None,
    **arguments: Any,
) -> None:
    asked = {"action": step, "arguments": parse_json(tool_arguments, "--arguments")}
    if error is not None:
        asked |= {"observation": text_or_stdin(error), "outcome": False}
    before = parse_json(earlier, "--earlier") if earlier else ()
    context = cli.memory.advise(asked, earlier=before, **arguments)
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
@takes(writes.RecordEpisode)
def record(
    cli: Invocation,
    step: Annotated[list[str] | None, typer.Option(help="A step taken. Repeatable.")] = None,
    steps: Annotated[
        str | None, typer.Option(help="A JSON list of steps, or - for standard input.")
    ] = None,
    **arguments: Any,
) -> None:
    if step and steps:
        raise typer.BadParameter("Give --step or --steps, not both.")
    taken = parse_json(text_or_stdin(steps), "--steps") if steps else step or ()
    receipt = cli.memory.record(steps=taken, **arguments)
    cli.show(receipt, display.receipt(receipt))


@app.command()
@reading_verb
@takes(writes.GiveFeedback)
def feedback(cli: Invocation, **arguments: Any) -> None:
    result = cli.memory.feedback(**arguments)
    done = "replaced" if result.replaced else "recorded"
    cli.show(result, f"outcome {done}; records credited: {len(result.credited)}")
