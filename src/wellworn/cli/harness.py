"""The verbs that plug memory into a harness, and by which a user oversees what it does there."""

import json
import os
import time
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from wellworn.cli.display import one_line
from wellworn.cli.options import Db, Json, note, printable
from wellworn.errors import needs_extra
from wellworn.harness.project import PERSONAL, Project
from wellworn.records import checked_kind

if TYPE_CHECKING:
    from wellworn.harness.review import Line, Told

app = typer.Typer()

HarnessName = Literal["claude-code", "codex", "gemini", "opencode"]
ProjectScope = Annotated[str | None, typer.Option(help="By default, the git repository's own.")]
Personal = Annotated[str, typer.Option(help="The scope that every project also reads.")]
Shared = Annotated[list[str] | None, typer.Option(help="Another scope to read. Repeatable.")]
Directory = Annotated[Path | None, typer.Option(help="A folder to sync, from the project's top.")]
Kinds = Annotated[list[str] | None, typer.Option(help="Sync only this kind. Repeatable.")]
Embedder = Annotated[
    str, typer.Option(help="minilm, none, sentence-transformers:MODEL, openai:MODEL or a folder.")
]
Llm = Annotated[str | None, typer.Option(help="openai:MODEL or anthropic:MODEL.")]


_WHY = {
    "start": "at the start",
    "subagent": "at its start",
    "prompt": "for the prompt",
    "before_tool": "before the call",
    "after_tool": "after the call",
}


@app.command()
def mcp(
    harness: Annotated[
        HarnessName | None, typer.Option(help="The agent whose hooks already give core memory.")
    ] = None,
    db: Db = None,
    scope: ProjectScope = None,
    personal: Personal = PERSONAL,
    shared: Shared = None,
    directory: Directory = None,
    kind: Kinds = None,
    embedder: Embedder = "auto",
    llm: Llm = None,
) -> None:
    """Serve this project's memory to an MCP host, over standard input and output."""
    with needs_extra("mcp"):
        from wellworn.integrations.mcp import serve
    options = {
        "db": db,
        "personal": personal,
        "embedder": embedder,
        "llm": llm,
        "kinds": [checked_kind(name) for name in kind] if kind else None,
    }
    project = Project.at(Path.cwd(), scope, directory, shared=tuple(shared or ()), **options)
    serve(project, has_hooks=harness is not None)


@app.command()
def hook(
    harness: HarnessName = "claude-code",
    db: Db = None,
    scope: ProjectScope = None,
    personal: Personal = PERSONAL,
    shared: Shared = None,
    directory: Directory = None,
    kind: Kinds = None,
    embedder: Embedder = "auto",
    llm: Llm = None,
) -> None:
    """Answer a coding agent's hook event on standard input. `setup` registers it."""
    # Only the help comes from here: `main` hands the real call over before this module loads.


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

    project = _as_the_hooks_see_it(db, scope, personal, embedder)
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

    project = _as_the_hooks_see_it(db, scope, personal, embedder)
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


def _as_the_hooks_see_it(
    db: str | None, scope: str | None, personal: str, embedder: str
) -> Project:
    """Unless a store is named, the options that `setup` registered fill in the rest."""
    from wellworn.harness.setup import registered_options

    if db is None and not os.environ.get("WELLWORN_DB"):
        registered = dict(option[2:].partition("=")[::2] for option in registered_options())
        db, scope = registered.get("db"), scope or registered.get("scope")
        personal = registered.get("personal", personal) if personal == PERSONAL else personal
        embedder = registered.get("embedder", embedder) if embedder == "auto" else embedder
    return Project.at(Path.cwd(), scope, None, db=db, personal=personal, embedder=embedder)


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
