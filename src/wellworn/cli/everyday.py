"""The commands that store, recall and show what was learned."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from wellworn.api import agents, reads, writes
from wellworn.cli import display
from wellworn.cli.options import (
    Invocation,
    note,
    parse_json,
    progress_bar,
    reading_verb,
    takes,
    text_or_stdin,
    verb,
)
from wellworn.errors import NotFound
from wellworn.records import Skill

if TYPE_CHECKING:
    from wellworn.api.results import Receipt

if TYPE_CHECKING:
    from wellworn.api.results import Entity, Neighbourhood

if TYPE_CHECKING:
    from wellworn.api.agents import AgentSummary, Route

app = typer.Typer()


@app.command()
@verb
@takes(writes.Remember)
def remember(cli: Invocation, **arguments: Any) -> None:
    """Store a message or a note."""
    receipt = cli.memory.remember(**arguments)
    cli.show(receipt, display.receipt(receipt))


@app.command()
@reading_verb
@takes(reads.Recall)
def recall(
    cli: Invocation,
    why: Annotated[
        bool, typer.Option("--why", help="Show each cue's share of each score.")
    ] = False,
    **arguments: Any,
) -> None:
    context = cli.memory.recall(**arguments)
    cli.show(
        context, f"{context.text}\n\n{display.reasons(context)}".strip() if why else context.text
    )
    if not cli.as_json:
        cut = ", cut short by the budget" if context.truncated else ""
        found = context.items or context.truncated
        note(f"{context.id}: {context.tokens} tokens{cut}" if found else _nothing(cli))


@app.command()
@reading_verb
@takes(reads.Advise)
def advise(
    cli: Invocation,
    step: Annotated[str, typer.Argument(help="A command, or a tool's name.")],
    error: Annotated[
        str | None, typer.Option(help="What it printed when it failed, or - for standard input.")
    ] = None,
    tool_arguments: Annotated[
        str | None, typer.Option("--arguments", help="The tool's arguments, as JSON.")
    ] = None,
    earlier: Annotated[str | None, typer.Option(help="A JSON list of the steps so far.")] = None,
    **arguments: Any,
) -> None:
    asked = {"action": step, "arguments": parse_json(tool_arguments, "--arguments")}
    if error is not None:
        asked |= {"observation": text_or_stdin(error), "outcome": False}
    before = parse_json(earlier, "--earlier") if earlier else ()
    context = cli.memory.advise(asked, earlier=before, **arguments)
    cli.show(context, context.text)
    if not cli.as_json and (context.items or context.truncated):
        cut = ", cut short by the budget" if context.truncated else ""
        note(f"{context.id}: {context.tokens} tokens{cut}")


def _nothing(cli: Invocation) -> str:
    known = cli.memory.scopes()
    if known and set(known).isdisjoint([cli.scope, *cli.shared]):
        return f"Nothing relevant: there is no scope {cli.scope!r}. `wellworn scopes` lists them."
    return "Nothing relevant."


@app.command()
@verb
@takes(writes.RecordEpisode)
def record(
    cli: Invocation,
    step: Annotated[list[str] | None, typer.Option(help="A step taken. Repeatable.")] = None,
    steps: Annotated[
        str | None, typer.Option(help="A JSON list of steps, or - for standard input.")
    ] = None,
    **arguments: Any,
) -> None:
    if step and steps:
        raise typer.BadParameter("Give --step or --steps, not both.")
    taken = parse_json(text_or_stdin(steps), "--steps") if steps else step or ()
    receipt = cli.memory.record(steps=taken, **arguments)
    cli.show(receipt, display.receipt(receipt))


@app.command()
@reading_verb
@takes(writes.GiveFeedback)
def feedback(cli: Invocation, **arguments: Any) -> None:
    result = cli.memory.feedback(**arguments)
    done = "replaced" if result.replaced else "recorded"
    cli.show(result, f"outcome {done}; records credited: {len(result.credited)}")


@app.command()
@verb
@takes(writes.Ingest, without=["progress"])
def ingest(
    cli: Invocation,
    show_all: Annotated[
        bool, typer.Option("--all", help="List every skipped row, not a count for each reason.")
    ] = False,
    **arguments: Any,
) -> None:
    with progress_bar("Importing") as progress:
        receipt = cli.memory.ingest(progress=progress, **arguments)
    for line in _summary(receipt, show_all):
        note(line)
    facts = len({entry.id for entry in receipt.derived if entry.status != "skipped"})
    counts = {
        **receipt.counts,
        "retired": len(receipt.retired),
        "facts drawn": facts,
        "queued for the model": receipt.pending,
    }
    cli.show(receipt, display.counts(counts) or "There was nothing to import.")
    for warning in receipt.warnings:
        note(f"warning: {warning}")


def _summary(receipt: "Receipt", show_all: bool) -> Iterator[str]:
    """A line for each reason why rows were skipped or notes retired, unless a warning gives it."""
    from wellworn.formats.imports.items import by_reason, some_of

    skipped = [entry for entry in receipt.entries if entry.status == "skipped"]
    for done, entries in (("skipped", skipped), ("retired", receipt.retired)):
        pairs = [(entry.origin or entry.id or "", entry.reason or "") for entry in entries]
        if show_all:
            yield from (f"{done} {origin}: {reason.rstrip('.')}" for origin, reason in pairs)
            continue
        for reason, origins in sorted(by_reason(pairs).items(), key=lambda group: -len(group[1])):
            examples = some_of(list(dict.fromkeys(origins)))
            if f"Nothing was read from {examples}: {reason}." not in receipt.warnings:
                what = examples if len(origins) == 1 else f"{len(origins):,} ({examples})"
                yield f"{done} {what}: {reason}"


# Facts and entities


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
    counts = display.things({"fact": entity.facts, "mention": entity.mentions})
    aliases = f"; also {', '.join(entity.aliases)}" if entity.aliases else ""
    return f"salience {entity.salience:.2f}; {counts}{aliases}"


def _neighbourhood(found: "Neighbourhood", limit: int) -> str:
    parts = [f"{found.entity.name}  {_standing(found.entity)}"]
    if found.facts:
        parts.append("\n".join(["Facts", *map(display.record_line, found.facts)]))
    if found.gists:
        parts.append("\n".join(["Gists", *map(display.record_line, found.gists[:limit])]))
    if found.linked:
        parts.append(f"Mentioned with\n{display.table(list(found.linked.items())[:limit])}")
    return "\n\n".join(parts)


# Agents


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


# Skills. `update` approves, edits, pins, retires and rolls back.


@app.command()
@reading_verb
def skills(
    cli: Invocation,
    pending: Annotated[bool, typer.Option("--pending", help="Only those to approve.")] = False,
) -> None:
    """List the skills, with their support and utility."""
    found = [
        skill
        for skill in cli.memory.records("skill")
        if isinstance(skill, Skill) and (skill.status == "pending" or not pending)
    ]
    cli.show(found, "\n".join(map(_line, found)) or "There are no skills.")


@app.command("add-skill")
@verb
@takes(
    writes.AddSkill,
    without=("name", "description", "procedure", "preconditions", "pitfalls", "sources"),
)
def add_skill(
    cli: Invocation,
    file: Annotated[Path, typer.Argument(help="A SKILL.md, or any Markdown list of steps.")],
    **arguments: Any,
) -> None:
    """Add a skill that you wrote. It is audited like any other."""
    from wellworn.directory.layout import Folder
    from wellworn.formats.markdown import FILE_NAME, SkillFile

    path = file.resolve()
    name = path.parent.name if path.name == FILE_NAME else path.stem
    written = SkillFile.parse(Folder(path.parent).read(path.name), name)
    receipt = cli.memory.add_skill(
        written.name, description=written.description, procedure=written.body, **arguments
    )
    cli.show(receipt, display.receipt(receipt))


@app.command()
@reading_verb
@takes(reads.MeasureLift)
def lift(cli: Invocation, **arguments: Any) -> None:
    measured = cli.memory.lift(**arguments)
    cli.show(measured, display.table(measured.to_dict().items()))


def _line(skill: Skill) -> str:
    served = skill.approved_version if skill.status == "pending" else None
    status = f"pending, v{served} in service" if served else skill.status
    support = display.counted(skill.support, "episode")
    standing = f"{status}, {support}, utility {skill.utility:.2f}"
    return f"{skill.id}  {skill.name} v{skill.version}  ({standing})"
