"""The verbs for skills. `update` approves, edits, pins, retires and rolls back."""

from pathlib import Path
from typing import Annotated, Any

import typer

from wellworn.api import reads, writes
from wellworn.cli import display
from wellworn.cli.common import (
    Invocation,
)
from wellworn.cli.verbs import reading_verb, takes, verb
from wellworn.records import Skill

app = typer.Typer()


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
    from wellworn.directory.folder import Folder
    from wellworn.formats.skill_file import FILE_NAME, SkillFile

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
    standing = f"{skill.status}, {skill.support} episodes, utility {skill.utility:.2f}"
    return f"{skill.id}  {skill.name} v{skill.version}  ({standing})"
