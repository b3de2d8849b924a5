"""The verbs for the memory directory."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from wellworn.api import writes
from wellworn.cli.common import Invocation, note
from wellworn.cli.verbs import reading_verb, takes, verb, verb_with

if TYPE_CHECKING:
    from wellworn.results import SyncReport

app = typer.Typer()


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
    from wellworn.directory.harness import MemoryDirectory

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
    from wellworn.directory.migration import migrate
    from wellworn.directory.validation import validate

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
