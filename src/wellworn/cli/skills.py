"""The verbs for skills. `update` approves, edits, pins, retires and rolls back."""

from pathlib import Path
from typing import Annotated

import typer

from wellworn.cli import display
from wellworn.cli.common import At, Domain, Invocation, Key, Metadata, Session, labels
from wellworn.cli.verbs import reading_verb, verb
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
def add_skill(
    cli: Invocation,
    file: Annotated[Path, typer.Argument(help="A SKILL.md, or any Markdown list of steps.")],
    capability: Annotated[str | None, typer.Option(help="The kind of task it is for.")] = None,
    at: At = None,
    session: Session = None,
    key: Key = None,
    domain: Domain = None,
    metadata: Metadata = None,
) -> None:
    """Add a skill that you wrote. It is audited like any other."""
    from wellworn.directory.folder import Folder
    from wellworn.formats.skill_file import FILE_NAME, SkillFile

    path = file.resolve()
    name = path.parent.name if path.name == FILE_NAME else path.stem
    written = SkillFile.parse(Folder(path.parent).read(path.name), name)
    receipt = cli.memory.add_skill(
        written.name,
        description=written.description,
        procedure=written.body,
        capability=capability,
        **labels(at, session, key, domain, metadata),
    )
    cli.show(receipt, display.receipt(receipt))


@app.command()
@reading_verb
def lift(cli: Invocation, id: str) -> None:
    """Show how much a skill or a fact changes outcomes. It needs the `holdout_rate` setting."""
    measured = cli.memory.lift(id)
    cli.show(measured, display.table(measured.to_dict().items()))


def _line(skill: Skill) -> str:
    standing = f"{skill.status}, {skill.support} episodes, utility {skill.utility:.2f}"
    return f"{skill.id}  {skill.name} v{skill.version}  ({standing})"
