"""The verbs for agents."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated

import typer

from wellworn.cli import display
from wellworn.cli.common import Domain, Invocation, parse_json
from wellworn.cli.verbs import reading_verb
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
def route(
    cli: Invocation,
    task: str,
    candidate: Annotated[
        list[str] | None, typer.Option(help="An agent that could take it. By default, all.")
    ] = None,
    capability: Annotated[str | None, typer.Option(help="The kind of work.")] = None,
    features: Annotated[str | None, typer.Option(help="The task's inputs, as JSON.")] = None,
    domain: Domain = None,
    signals: Annotated[
        str | None, typer.Option(help='Shifts of your own: {"cost": {"large": -0.1}}.')
    ] = None,
    seed: Annotated[int | None, typer.Option(help="Makes the choice repeatable.")] = None,
) -> None:
    """Choose an agent for a task, and say why."""
    choice = cli.memory.route(
        task,
        candidates=candidate or cli.memory.agents(),
        capability=capability,
        features=parse_json(features, "--features"),
        domain=domain,
        signals=parse_json(signals, "--signals"),
        seed=seed,
    )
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
