"""`ingest`."""

from collections import defaultdict
from typing import TYPE_CHECKING, Annotated, Any

import typer

from wellworn.api import writes
from wellworn.cli import display
from wellworn.cli.common import (
    Invocation,
    note,
    progress_bar,
)
from wellworn.cli.verbs import takes, verb

if TYPE_CHECKING:
    from wellworn.results import Receipt

app = typer.Typer()
_SHOWN_OF_A_REASON = 5


@app.command()
@verb
@takes(writes.Ingest, without=["progress"])
def ingest(
    cli: Invocation,
    show_all: Annotated[
        bool, typer.Option("--all", help="List every skipped row, not five for each reason.")
    ] = False,
    **arguments: Any,
) -> None:
    with progress_bar("Importing") as progress:
        receipt = cli.memory.ingest(progress=progress, **arguments)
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
