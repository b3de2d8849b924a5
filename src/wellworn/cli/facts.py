"""The verbs for facts and entities."""

from typing import TYPE_CHECKING, Annotated

import typer

from wellworn.cli import display
from wellworn.cli.common import (
    At,
    Domain,
    Invocation,
    Key,
    Metadata,
    Replaces,
    Session,
    labels,
    note,
    text_or_stdin,
)
from wellworn.cli.verbs import reading_verb, verb

if TYPE_CHECKING:
    from wellworn.results import Entity, Neighbourhood

app = typer.Typer()


@app.command()
@verb
def add_fact(
    cli: Invocation,
    text: Annotated[str, typer.Argument(help="The fact as a sentence, or - for standard input.")],
    entity: Annotated[str, typer.Option(help="Whom or what it is about.")],
    attribute: Annotated[
        str | None, typer.Option(help="What it gives a value for. A later value supersedes.")
    ] = None,
    value: Annotated[str | None, typer.Option(help="The attribute's value.")] = None,
    type_: Annotated[str | None, typer.Option("--type", help="Such as location or work.")] = None,
    at: At = None,
    session: Session = None,
    key: Key = None,
    domain: Domain = None,
    metadata: Metadata = None,
    replaces: Replaces = None,
) -> None:
    """State a fact about an entity."""
    receipt = cli.memory.add_fact(
        text_or_stdin(text),
        entity=entity,
        attribute=attribute,
        value=value,
        type=type_,
        replaces=replaces,
        **labels(at, session, key, domain, metadata),
    )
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
