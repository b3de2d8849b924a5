"""`ingest`."""

from collections import defaultdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from wellworn.cli import display
from wellworn.cli.common import (
    At,
    Domain,
    Invocation,
    Key,
    Metadata,
    Session,
    labels,
    note,
    progress_bar,
)
from wellworn.cli.verbs import verb

if TYPE_CHECKING:
    from wellworn.results import Receipt

app = typer.Typer()
_SHOWN_OF_A_REASON = 5


@app.command()
@verb
def ingest(
    cli: Invocation,
    path: Annotated[Path, typer.Argument(help="A file, a zip archive or a folder.")],
    format: Annotated[str | None, typer.Option(help="By default, told from the content.")] = None,
    scope_by: Annotated[
        str | None, typer.Option(help="The field whose value names each row's scope.")
    ] = None,
    show_all: Annotated[
        bool, typer.Option("--all", help="List every skipped row, not five for each reason.")
    ] = False,
    at: At = None,
    session: Session = None,
    key: Key = None,
    domain: Domain = None,
    metadata: Metadata = None,
) -> None:
    """Import chat exports, transcripts, run logs or documents. Run it again to resume."""
    given = labels(at, session, key, domain, metadata)
    with progress_bar("Importing") as progress:
        receipt = cli.memory.ingest(
            path, format=format, scope_by=scope_by, progress=progress, **given
        )
    for line in _skipped(receipt, None if show_all else _SHOWN_OF_A_REASON):
        note(line)
    facts = len({entry.id for entry in receipt.derived if entry.status != "skipped"})
    counts = {**receipt.counts, "facts drawn": facts, "queued for the model": receipt.pending}
    cli.show(receipt, display.counts(counts) or "There was nothing to import.")


def _skipped(receipt: "Receipt", shown: int | None) -> list[str]:
    origins = defaultdict(list)
    for entry in receipt.entries:
        if entry.status == "skipped":
            origins[(entry.reason or "").rstrip(".")].append(entry.origin or "")
    return [
        f"skipped {', '.join(found[:shown])}"
        + (f" and {len(found) - shown:,} more" if shown and len(found) > shown else "")
        + f": {reason}"
        for reason, found in origins.items()
    ]
