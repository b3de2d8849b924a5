"""The verbs by which a user sees what the hooks do, and holds them back."""

import json
import os
import time
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from wellworn.cli.display import one_line
from wellworn.cli.harness import Embedder, Personal, ProjectScope
from wellworn.cli.options import Db, Json, note, printable
from wellworn.harness.project import PERSONAL, Project

if TYPE_CHECKING:
    from wellworn.harness.review import Line, Told

app = typer.Typer()

_WHY = {
    "start": "at the start",
    "subagent": "at its start",
    "prompt": "for the prompt",
    "before_tool": "before the call",
    "after_tool": "after the call",
}


@app.command()
def learned(
    drop: Annotated[
        str | None, typer.Option(metavar="ID", help="Stop serving this one. Its start will do.")
    ] = None,
    db: Db = None,
    scope: ProjectScope = None,
    personal: Personal = PERSONAL,
    embedder: Embedder = "auto",
    as_json: Json = False,
) -> None:
    """List this project's rules and lessons and how often each helped, or drop one."""
    from wellworn.harness import review

    project = Project.at(Path.cwd(), scope, None, db=db, personal=personal, embedder=embedder)
    scopes = [project.scope, *project.shared, project.personal]
    with project.open(background=False) as memory:
        lines = [review.drop(memory, scopes, drop)] if drop else review.learned(memory, scopes)
    if as_json:
        print(json.dumps([line.to_dict() for line in lines], ensure_ascii=False))
    elif drop:
        print(printable(f"Dropped the {lines[0].kind}: {lines[0].text}"))
        place = "--project" if lines[0].scope == project.scope else f"--scope {lines[0].scope}"
        note(f"To bring it back: wellworn update {lines[0].id} --status active {place}")
    else:
        print(printable(_listing(lines, project.scope)))
    _note_pause(project)


@app.command()
def injected(
    last: Annotated[int, typer.Option(min=1, help="How many conversations to show.")] = 1,
    db: Db = None,
    scope: ProjectScope = None,
    personal: Personal = PERSONAL,
    embedder: Embedder = "auto",
    as_json: Json = False,
) -> None:
    """Show what the hooks told the model in this project's latest conversation, and why."""
    from wellworn.harness import review
    from wellworn.harness.session import latest_sessions, sessions_folder

    project = Project.at(Path.cwd(), scope, None, db=db, personal=personal, embedder=embedder)
    found = latest_sessions(sessions_folder(str(Path.cwd()), os.environ), project.scope)
    with project.open(background=False) as memory:
        sessions = [(state, review.told(memory, state)) for state in islice(found, last)][::-1]
    if as_json:
        listed = [
            {"session": state.id, "harness": state.harness, "told": [t.to_dict() for t in told]}
            for state, told in sessions
        ]
        print(json.dumps(listed, ensure_ascii=False))
        return
    for state, told in sessions:
        tokens = sum(each.tokens for each in told)
        heading = f"{state.harness} conversation {state.id}: {tokens:,} tokens injected"
        print(printable("\n".join([heading, *map(_injection, told)])))
    if not sessions:
        print("No hook has run in this project in the last 30 days.")
    _note_pause(project)


@app.command()
def pause(
    folder: Annotated[
        Path, typer.Argument(exists=True, file_okay=False, help="A project, or a folder of them.")
    ] = Path(),
    exclude: Annotated[
        bool, typer.Option("--exclude", help="Also tell the agent nothing there.")
    ] = False,
    everywhere: Annotated[bool, typer.Option("--everywhere", help="In every project.")] = False,
    undo: Annotated[bool, typer.Option("--undo", help="Carry on from now.")] = False,
) -> None:
    """Stop capturing a project's conversations. What is said meanwhile is never stored."""
    from wellworn.harness.identity import work_tree
    from wellworn.harness.pauses import Pause, end_pause, read_pauses

    project = Project.at(folder, None, None)
    top, scope = (None, None) if everywhere else (str(work_tree(folder)), project.scope)
    end_pause(top, scope, None if undo else Pause(time.time(), None, top, scope, exclude))
    place = f"in {top}" if top else "everywhere"
    if not undo:
        state = "Wellworn is off" if exclude else "Capture is paused"
        print(printable(f"{state} {place}. To carry on, run this again with --undo."))
    elif wider := [each for each in read_pauses(folder, project.scope).all if each.until is None]:
        where = f"in {wider[0].folder}" if wider[0].folder else "everywhere"
        print(printable(f"Capture here is still paused, by a pause {where}. Undo that one too."))
    else:
        print(printable(f"Capture is on {place}."))


def _listing(lines: "list[Line]", home: str) -> str:
    parts = []
    for kind in ("rule", "lesson"):
        if listed := [line for line in lines if line.kind == kind]:
            parts.append("\n".join([f"{kind.capitalize()}s", *(_entry(e, home) for e in listed)]))
    return "\n\n".join(parts) or "This project has no rules or lessons yet."


def _entry(line: "Line", home: str) -> str:
    record = f"helped {line.helped:g} of {line.used}" if line.used else "not yet put to use"
    origin = "" if line.scope == home else f", from {line.scope}"
    return f"  {one_line(line.text, 600)}\n      {line.id}, {record}{origin}"


def _injection(told: "Told") -> str:
    why = f"{'to a subagent, ' if told.subagent else ''}{_WHY[told.moment]}"
    cue = f': "{one_line(told.cue, 70)}"' if told.cue else ""
    lines = (f"  {line.kind:<8} {one_line(line.text, 300)}".rstrip() for line in told.records)
    return "\n".join([f"\n{told.at:%b %d %H:%M}  {why}{cue} ({told.tokens} tokens)", *lines])


def _note_pause(project: Project) -> None:
    from wellworn.harness.pauses import read_pauses

    pauses = read_pauses(Path.cwd(), project.scope)
    if pauses.is_paused:
        state = "Wellworn is off" if pauses.is_excluded else "Capture is paused"
        note(f"{state} here. To carry on: wellworn pause --undo")
