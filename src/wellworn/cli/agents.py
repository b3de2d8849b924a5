"""The verbs for agents."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated, Any

import typer

from wellworn.api import agents
from wellworn.cli import display
from wellworn.cli.common import (
    Invocation,
)
from wellworn.cli.verbs import reading_verb, takes
from wellworn.errors import NotFound

if TYPE_CHECKING:
    from wellworn.api.agents import AgentSummary, Route

app = typer.Typer()


@app.command()
@reading_verb
def agent(
    cli: Invocation,
    name: Annotated[str | None, typer.Argument(metavar="[NAME]")] = None,
) -> None:
    """Show an agent's record, partners, reflections and goals, or list the agents."""
    names = cli.memory.agents()
    if name is None:
        cli.show(names, "\n".join(names))
    elif name in names:
        summary = cli.memory.agent(name).summary()
        cli.show(summary, "\n\n".join(_sections(summary)))
    else:
        raise NotFound(f"This scope has no agent {name!r}. `wellworn agent` lists those it has.")


@app.command()
@reading_verb
@takes(agents.RouteTask)
def route(cli: Invocation, **arguments: Any) -> None:
    """Choose an agent for a task, and say why. By default, every agent is a candidate."""
    candidates = arguments.pop("candidates") or cli.memory.agents()
    choice = cli.memory.route(candidates=candidates, **arguments)
    cli.show(choice, _ranking(choice))


def _ranking(choice: "Route") -> str:
    lines = [f"Give it to {choice.agent}.", ""]
    for candidate in choice.ranking:
        low, high = candidate.interval
        lines.append(
            f"{candidate.agent}  expect {candidate.estimate:.0%} ({low:.0%} to {high:.0%}), "
            f"score {candidate.score:.3f}"
        )
        lines += (f"  {reason}" for reason in candidate.reasons)
    return "\n".join(lines)


def _sections(summary: "AgentSummary") -> Iterator[str]:
    record = summary.track_record
    yield f"{summary.name}  {summary.description}".strip()
    tallies = [("overall", record.overall), ("lately", record.recent), *record.capabilities.items()]
    yield f"Succeeded\n{display.table(tallies)}"
    if summary.relationships:
        partners = (
            (r.partner, f"{r.together} together, {r.usual} otherwise")
            for r in summary.relationships
        )
        yield f"Partners\n{display.table(partners)}"
    if summary.reflections:
        yield "\n".join(["Reflections", *(reflection.text for reflection in summary.reflections)])
    if summary.goals:
        goals = ((g.name, f"{g.state}, {g.priority}, {g.origin}") for g in summary.goals)
        yield f"Goals\n{display.table(goals)}"
    if leaning := summary.disposition:
        yield f"Disposition\n{leaning.dominant}, then {leaning.auxiliary}; {leaning.status}"
