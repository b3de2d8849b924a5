"""The verbs for facts and entities."""

from typing import TYPE_CHECKING, Annotated, Any

import typer

from wellworn.api import writes
from wellworn.cli import display
from wellworn.cli.common import (
    Invocation,
    note,
)
from wellworn.cli.verbs import reading_verb, takes, verb

if TYPE_CHECKING:
    from wellworn.results import Entity, Neighbourhood

app = typer.Typer()


@app.command()
@verb
@takes(writes.AddFact)
def add_fact(cli: Invocation, **arguments: Any) -> None:
    receipt = cli.memory.add_fact(**arguments)
    cli.show(receipt, display.receipt(receipt))


@app.command()
@reading_verb
def entities(
    cli: Invocation,
    name: Annotated[
        str | None, typer.Argument(metavar="[NAME]", help="Show this one's facts and neighbours.")
    ] = None,
    limit: Annotated[int, typer.Option(min=1, help="The most entities to list.")] = 50,
) -> None:
    """List the people, places and things that records name, the most salient first."""
    if name is not None:
        around = cli.memory.entity(name)
        cli.show(around, _neighbourhood(around, limit))
        return
    found = cli.memory.entities()
    cli.show(found[:limit], display.table((e.name, _standing(e)) for e in found[:limit]))
    if len(found) > limit:
        note(f"{len(found) - limit:,} more; raise --limit to list them.")


def _standing(entity: "Entity") -> str:
    counts = display.counts({"facts": entity.facts, "mentions": entity.mentions})
    aliases = f"; also {', '.join(entity.aliases)}" if entity.aliases else ""
    return f"salience {entity.salience:.2f}; {counts}{aliases}"


def _neighbourhood(found: "Neighbourhood", limit: int) -> str:
    parts = [f"{found.entity.name}  {_standing(found.entity)}"]
    if found.facts:
        parts.append("\n".join(["Facts", *map(display.record_line, found.facts)]))
    if found.linked:
        parts.append(f"Mentioned with\n{display.table(list(found.linked.items())[:limit])}")
    return "\n\n".join(parts)
