"""The verbs that act on a whole store."""

import os
from pathlib import Path
from typing import Annotated

import typer

from wellworn.cli import display
from wellworn.cli.common import Db, Invocation, Json, progress_bar
from wellworn.cli.verbs import verb_with

app = typer.Typer()


@app.command()
@verb_with("db", "embedder", creates=False)
def reindex(cli: Invocation) -> None:
    """Re-embed the whole store with --embedder. If it is stopped, run it again to carry on."""
    from wellworn.admin.reindexing import reindex

    with progress_bar("Embedding") as progress:
        count = reindex(cli.location, embedder=cli.embedder, progress=progress)
    cli.show({"embedded": count}, f"records embedded: {count:,}")


@app.command()
@verb_with("db", "embedder", creates=False)
def remask(cli: Invocation) -> None:
    """Mask the credentials in everything that the store already holds, and scrub the old bytes."""
    from wellworn.admin.remasking import remask

    count = remask(cli.location, embedder=cli.embedder)
    cli.show({"masked": count}, f"records masked: {count:,}")


@app.command()
def backup(
    file: Annotated[Path, typer.Argument(help="The file to write.")],
    db: Db = None,
    scope: Annotated[str | None, typer.Option(help="Only this scope.")] = None,
    as_json: Json = False,
) -> None:
    """Write the whole store, or one scope, to a file. The store can be in use meanwhile."""
    from wellworn.admin.backups import backup

    report = backup(file, db=db, scope=scope)
    summary = f"wrote {file}: {report.scopes:,} scopes, {report.records:,} records"
    Invocation(as_json=as_json).show(report, summary)


@app.command()
def restore(
    file: Annotated[Path, typer.Argument(help="A file that `backup` wrote.")],
    db: Db = None,
    scope: Annotated[str | None, typer.Option(help="Only this scope.")] = None,
    as_json: Json = False,
) -> None:
    """Load a backup into a store whose scopes of the same names are empty."""
    from wellworn.admin.backups import restore

    report = restore(file, db=db, scope=scope)
    summary = f"restored {report.scopes:,} scopes, {report.records:,} records"
    Invocation(as_json=as_json).show(report, summary)


@app.command()
@verb_with("db", "embedder", "llm")
def doctor(
    cli: Invocation,
    rebuild: Annotated[
        bool, typer.Option("--rebuild", help="Rebuild every index from the records first.")
    ] = False,
) -> None:
    """Check the settings, the store and models, or a server and the key. Exits 1 on a fault."""
    from wellworn.admin.doctor import examine

    scope = os.environ.get("WELLWORN_SCOPE") or None
    findings = examine(cli.db, scope=scope, embedder=cli.embedder, llm=cli.llm, rebuild=rebuild)
    rows = ((f"{'ok' if f.ok else 'PROBLEM':<8} {f.subject}", f.detail) for f in findings)
    cli.show(findings, display.table(rows))
    if not all(finding.ok for finding in findings):
        raise typer.Exit(1)
