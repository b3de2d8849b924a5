"""The verbs for language models and background work."""

import logging
import signal
from typing import Annotated, Any

import typer

from wellworn.api import reads
from wellworn.api.internal import JobRunner, NewWorker
from wellworn.cli import display
from wellworn.cli.common import (
    Invocation,
    note,
)
from wellworn.cli.verbs import reading_verb, takes, verb_with

app = typer.Typer()


@app.command()
@reading_verb
@takes(reads.Ask)
def ask(cli: Invocation, **arguments: Any) -> None:
    answer = cli.memory.ask(**arguments)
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
