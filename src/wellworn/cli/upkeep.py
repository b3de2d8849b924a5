"""The commands for looking after a scope: its records, sleep, the directory and jobs."""

import logging
import signal
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from wellworn.api import reads, writes
from wellworn.api.internal import JobRunner, NewWorker
from wellworn.api.reads import ListScopes
from wellworn.cli import display
from wellworn.cli.options import (
    Invocation,
    note,
    parse_value,
    printable,
    reading_verb,
    takes,
    verb,
    verb_with,
)

if TYPE_CHECKING:
    from wellworn.api.results import SleepReport
    from wellworn.sleep.calibration import Calibration

if TYPE_CHECKING:
    from wellworn.api.results import SyncReport

app = typer.Typer()

Id = Annotated[str, typer.Argument(metavar="ID", help="A record's id.")]

_SHOWN_OF_AN_ACTION = 10


@app.command()
@reading_verb
def get(
    cli: Invocation,
    record_id: Annotated[str | None, typer.Argument(metavar="[ID]", help="A record's id.")] = None,
    key: Annotated[str | None, typer.Option(help="Or its key.")] = None,
) -> None:
    """Print one record."""
    record = cli.memory.get(record_id, key=key)
    cli.show(record, display.record(record))


@app.command()
@reading_verb
def history(cli: Invocation, record_id: Id) -> None:
    """List a record's versions, oldest first."""
    versions = cli.memory.history(record_id)
    cli.show(versions, "\n".join(map(display.version_line, versions)))


@app.command()
@reading_verb
def show(cli: Invocation, record_id: Id) -> None:
    """Print a record with its history and the records that it came from."""
    from wellworn.errors import NotFound

    versions: list[Any] = cli.memory.history(record_id)
    record, sources = versions[-1], []
    for source in dict.fromkeys(source for version in versions for source in version.sources):
        try:
            sources.append(cli.memory.get(source))
        except NotFound:  # The scope's retention policy has forgotten it.
            continue
    parts = [display.fact_history(versions) if record.kind == "fact" else display.record(record)]
    if record.kind != "fact" and len(versions) > 1:
        parts.append("\n".join(["Versions", *map(display.version_line, versions)]))
    if sources:
        parts.append("\n".join(["Sources", *map(display.record_line, sources)]))
    if review := display.review(versions):
        parts.append(review)
    cli.show({"record": record, "history": versions, "sources": sources}, "\n\n".join(parts))


@app.command()
@reading_verb
@takes(reads.ListRecords, without=["cursor"])
def records(cli: Invocation, **arguments: Any) -> None:
    found = cli.memory.records(**arguments)
    if not cli.as_json:
        for record in found:
            print(printable(display.record_line(record)))
        return
    print("[", end="")  # One array, written as it is read, so that any scope fits in memory.
    for place, record in enumerate(found):
        print("," if place else "", record.to_json(), sep="\n", end="")
    print("\n]")


@app.command()
@reading_verb
def stats(cli: Invocation) -> None:
    """Print the size and state of the scope."""
    result = cli.memory.stats()
    cli.show(result, display.stats(result))


@app.command()
@verb_with("db", creates=False)
def scopes(cli: Invocation) -> None:
    """List the scopes that exist."""
    names = cli.administer(ListScopes())
    cli.show(names, "\n".join(names))


@app.command()
@verb
def configure(
    cli: Invocation,
    changes: Annotated[
        list[str] | None,
        typer.Argument(metavar="[NAME=VALUE]...", help="The value null removes a setting."),
    ] = None,
) -> None:
    """Store settings with the scope, and print those that it has."""
    pairs = [change.partition("=") for change in changes or ()]
    if not all(equals for _, equals, _ in pairs):
        raise typer.BadParameter("Write each setting as NAME=VALUE, such as max_records=5000.")
    stored = cli.memory.configure(**{name: parse_value(value) for name, _, value in pairs})
    cli.show(stored, display.table(stored.items()) or "No stored settings.")


@app.command()
@reading_verb
@takes(writes.Update, without=["id"])
def update(cli: Invocation, record_id: Id, **arguments: Any) -> None:
    record = cli.memory.update(record_id, **arguments)
    cli.show(record, display.record(record))


@app.command()
@reading_verb
@takes(writes.Erase)
def erase(cli: Invocation, **arguments: Any) -> None:
    result = cli.memory.erase(**arguments)
    cli.show(result, display.erasure(result))


@app.command()
@reading_verb
def erase_scope(
    cli: Invocation, yes: Annotated[bool, typer.Option("--yes", help="Do not ask first.")] = False
) -> None:
    """Erase the whole scope for good."""
    if not yes:
        typer.confirm(f"Erase everything in the scope {cli.scope!r}?", abort=True, err=True)
    result = cli.memory.erase_scope()
    cli.show(result, display.erasure(result))


# Sleep


@app.command()
@reading_verb
@takes(writes.Sleep)
def sleep(
    cli: Invocation,
    show_all: Annotated[
        bool, typer.Option("--all", help="List every change, not ten of each action.")
    ] = False,
    **arguments: Any,
) -> None:
    report = cli.memory.sleep(**arguments)
    cli.show(report, lambda: _report(cli, report, None if show_all else _SHOWN_OF_AN_ACTION))


@app.command()
@verb_with("db", "named_scope", "project", "embedder")
def calibrate(
    cli: Invocation,
    save: Annotated[
        bool, typer.Option("--save", help="Store the result as the scope's settings.")
    ] = False,
) -> None:
    """Derive sleep's similarity thresholds and importance weights for an embedder."""
    from wellworn.admin.embedders import calibrate

    found = calibrate(embedder=cli.embedder)
    if save:
        cli.memory.configure(**found.settings())
    cli.show(found, _calibration(found))
    note(f"Saved in scope {cli.scope!r}." if save else "Nothing was stored. Add --save to use it.")


def _report(cli: Invocation, report: "SleepReport", shown: int | None) -> str:
    lines = []
    for action, count in report.counts.items():
        lines.append(f"{action} ({count:,})")
        for change in report.of(action)[:shown]:
            lines.append(f"  {change.id}: {change.reason}" if change.id else f"  {change.reason}")
            if report.dry_run and change.id and action in ("degraded", "forgotten"):
                lines.append(f"      {display.one_line(cli.memory.get(change.id).text)}")
        if shown and count > shown:
            lines.append(f"  and {count - shown:,} more; --all lists them")
    size = display.things({"record": report.size.records, "token": report.size.tokens}) or "nothing"
    if report.dry_run:
        ending = (
            f"Dry run: nothing changed. It would score {report.consolidated:,} and leave {size}."
        )
    else:
        ending = (
            f"Scored {report.consolidated:,} new records in {report.seconds:.1f} s. Left: {size}."
        )
    return "\n".join([*lines, ending])


def _calibration(found: "Calibration") -> str:
    thresholds = [(name, value) for name, value in found.settings().items() if "similarity" in name]
    factors = [
        (factor, f"AUC {area:.3f}  weight {found.importance_weights.get(factor, 0):.3f}")
        for factor, area in sorted(found.auc.items(), key=lambda pair: -pair[1])
    ]
    heading = f"From {found.turns} synthetic, model-labelled turns:"
    return "\n\n".join([heading, display.table(thresholds), display.table(factors)])


# The memory directory


@app.command()
@verb
@takes(writes.Sync)
def sync(cli: Invocation, **arguments: Any) -> None:
    report = cli.memory.sync(**arguments)
    for notice in (*report.conflicts, *report.notices):
        note(f"{notice.path}: {notice.message}")
    cli.show(report, _summary(report))


@app.command()
@reading_verb
def core(
    cli: Invocation,
    directory: Annotated[Path | None, typer.Argument(help="Read this, and no store.")] = None,
    budget: Annotated[int | None, typer.Option(help="The most tokens to print.")] = None,
) -> None:
    """Print the text that belongs in every prompt."""
    from wellworn.directory.memory_directory import MemoryDirectory

    if directory is None:
        text = cli.memory.core(budget=budget)
    elif budget is None:
        text = MemoryDirectory(directory).core()
    else:
        raise typer.BadParameter("--budget needs a store. Leave out the directory.")
    cli.show({"text": text}, text)


@app.command()
@verb_with()
def validate(
    cli: Invocation,
    directory: Path,
    fix: Annotated[bool, typer.Option("--fix", help="Add the missing indexes.")] = False,
    strict: Annotated[bool, typer.Option("--strict", help="Fail on Letta's rules too.")] = False,
) -> None:
    """Check a directory against the Agent Memory format. Exits 1 if it does not conform."""
    from wellworn.directory import validation

    result = validation.validate(directory, fix=fix, strict=strict)
    lines = [f"Added {path}" for path in result.added]
    lines += [f"{found.path}: {found.level}: {found.message}" for found in result.violations]
    cli.show(result, "\n".join([*lines, "Valid." if result.valid else "Not valid."]))
    if not result.valid:
        raise typer.Exit(1)


@app.command()
@verb_with()
def convert(cli: Invocation, source: Path, directory: Path) -> None:
    """Copy Claude Code's memory folder, or a legacy Letta one, into an Agent Memory directory."""
    from wellworn.directory.validation import migrate, validate

    result = migrate(source, directory)
    validate(directory, fix=True)
    for path, reason in result.skipped.items():
        note(f"{path}: {reason}")
    cli.show(result, "\n".join(f"{old} -> {new}" for old, new in result.copied.items()))


def _summary(report: "SyncReport") -> str:
    counts = {
        "Files written": len(report.written),
        "Files deleted": len(report.deleted),
        "Records imported": report.imported,
        "Records added": len(report.added),
        "Records revised": len(report.revised),
        "Records retired": len(report.retired),
        "Records erased": report.erased,
        "Conflicts": len(report.conflicts),
    }
    return "\n".join(f"{name}: {n}" for name, n in counts.items() if n) or "Nothing has changed."


# Language models and background work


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
