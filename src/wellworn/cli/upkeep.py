"""The verbs for looking after a scope."""

from typing import Annotated, Any

import typer

from wellworn.api import reads, writes
from wellworn.api.reads import ListScopes
from wellworn.cli import display
from wellworn.cli.common import (
    Invocation,
    parse_value,
    printable,
)
from wellworn.cli.verbs import reading_verb, takes, verb, verb_with

app = typer.Typer()

Id = Annotated[str, typer.Argument(metavar="ID", help="A record's id.")]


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
