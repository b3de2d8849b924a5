"""The verbs for language models and background work."""

import logging
import signal
from typing import Annotated, Any

import typer

from wellworn.api.internal import JobRunner, NewWorker
from wellworn.cli.common import (
    Domain,
    Invocation,
    NoBudget,
    Now,
    Where,
    note,
    parse_json,
    text_or_stdin,
)
from wellworn.cli.verbs import reading_verb, verb_with

app = typer.Typer()


@app.command()
@reading_verb
def ask(
    cli: Invocation,
    question: Annotated[str, typer.Argument(help="The question, or - for standard input.")],
    budget: Annotated[int, typer.Option(help="The most tokens of records to show.")] = 1500,
    no_budget: NoBudget = False,
    kind: Annotated[list[str] | None, typer.Option(help="Only this kind. Repeatable.")] = None,
    session: Annotated[str | None, typer.Option(help="The conversation under way.")] = None,
    domain: Domain = None,
    where: Where = None,
    now: Now = None,
    as_of: Annotated[str | None, typer.Option(help="Answer as things stood then.")] = None,
) -> None:
    """Have the language model answer from memory, and cite the records."""
    from wellworn.cli import display

    kinds: Any = kind or None
    answer = cli.memory.ask(
        text_or_stdin(question),
        budget=None if no_budget else budget,
        kinds=kinds,
        session=session,
        domain=domain,
        where=parse_json(where, "--where"),
        now=now,
        as_of=as_of,
    )
    sources = "\n".join(display.record_line(item.record) for item in answer.cited)
    cli.show(answer, f"{answer.text}\n\n{sources}".strip())
    if not answer.text:
        note("The memory holds no answer to that.")
    elif not answer.citations:
        note("The model cited no record, so this may be its own guess.")


@app.command()
@verb_with("db", "embedder", "llm")
def worker(
    cli: Invocation,
    once: Annotated[bool, typer.Option("--once", help="Stop when no job is due.")] = False,
) -> None:
    """Run enrichment, reflection and due sleeps for every scope.

    Any number of workers can share a store. Ctrl-C or SIGTERM ends one after the job in hand, and
    a second signal hands that job back at once.
    """
    from wellworn.memory import send

    runner = send(cli.memory, NewWorker())
    if not runner.has_model:
        note("With no language model, enrichment is left to other workers. Name one with --llm.")
    logging.getLogger("wellworn.worker").setLevel(logging.INFO)
    _stop_on_signals(runner)
    if once:
        runner.run_due()
    else:
        runner.run()
    cli.show(runner.tally, "{done} done, {failed} failed".format_map(runner.tally))


@app.command()
@reading_verb
def retry_jobs(
    cli: Invocation,
    all_scopes: Annotated[bool, typer.Option("--all-scopes", help="In every scope.")] = False,
) -> None:
    """Queue failed background jobs again, for a worker or the next sleep."""
    names = cli.memory.scopes() if all_scopes else [cli.scope]
    count = sum(cli.memory.scoped(name).retry_jobs() for name in names)
    cli.show({"queued": count}, f"{count} queued again")


def _stop_on_signals(runner: JobRunner) -> None:
    def stop(*_: object) -> None:
        if runner.stopping:
            raise KeyboardInterrupt
        runner.stop()

    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, stop)
