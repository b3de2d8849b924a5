"""`sleep` and `calibrate`."""

from typing import TYPE_CHECKING, Annotated, Any

import typer

from wellworn.api import writes
from wellworn.cli import display
from wellworn.cli.common import Invocation, note
from wellworn.cli.verbs import reading_verb, takes, verb_with

if TYPE_CHECKING:
    from wellworn.results import SleepReport
    from wellworn.sleep.calibration import Calibration

app = typer.Typer()

_SHOWN_OF_AN_ACTION = 10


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
    from wellworn.admin.calibrating import calibrate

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
    size = f"{report.size.records:,} records, {report.size.tokens:,} tokens"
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
