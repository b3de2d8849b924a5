"""`wellworn setup`: registers with the coding agents, and offers to learn from their history."""

import sys
import time
from dataclasses import asdict, replace
from json import dumps
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from wellworn.cli.harness import Directory, Embedder, Kinds, Llm, Personal, ProjectScope, Shared
from wellworn.cli.options import Db, Json, note, printable, progress_bar
from wellworn.errors import InvalidInput, NotFound
from wellworn.harness import identity
from wellworn.harness.adapters import HARNESSES
from wellworn.harness.project import PERSONAL, Project
from wellworn.records import checked_kind

if TYPE_CHECKING:
    from wellworn.harness.history import Conversation, Findings, History

app = typer.Typer()

_LEARNING_MINUTES = 10
_PROJECTS_SHOWN = _PROBLEMS_SHOWN = 5


@app.command()
def setup(
    harness: Annotated[
        list[str] | None,
        typer.Argument(help="claude-code, codex, gemini or opencode. By default, those installed."),
    ] = None,
    settings: Annotated[
        Path | None, typer.Option(help="Register only the hooks, in this file.")
    ] = None,
    undo: Annotated[bool, typer.Option("--undo", help="Take Wellworn out again.")] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only show the change.")] = False,
    learn: Annotated[
        bool | None,
        typer.Option(help="Learn from the transcripts on disk. On a terminal, you are asked."),
    ] = None,
    same_as: Annotated[
        str | None,
        typer.Option(help="Only give this folder the memory of that folder or project scope."),
    ] = None,
    db: Db = None,
    scope: ProjectScope = None,
    personal: Personal = PERSONAL,
    shared: Shared = None,
    directory: Directory = None,
    kind: Kinds = None,
    embedder: Embedder = "auto",
    llm: Llm = None,
    as_json: Json = False,
) -> None:
    """Register the hooks and the MCP server with your coding agents, and show the change."""
    from wellworn.harness.setup import apply, registered_options
    from wellworn.local import model_folder
    from wellworn.models import transformer

    # A hook runs later and elsewhere, where a mistake would only be a warning that nobody reads.
    folder = model_folder(embedder)
    if embedder.startswith(transformer.PREFIX) and not (undo or dry_run):
        transformer.TransformerEmbedder(embedder).embed(["No hook has time to download a model."])
    options = [
        ("db", db if db is None or "://" in db else Path(db).expanduser().absolute()),
        ("scope", scope),
        ("personal", personal != PERSONAL and personal),
        *(("shared", name) for name in shared or ()),
        ("directory", directory),
        *(("kind", checked_kind(name)) for name in kind or ()),
        ("embedder", folder.absolute() if folder else embedder != "auto" and embedder),
        ("llm", llm),
    ]
    arguments = [f"--{name}={value}" for name, value in options if value]
    if same_as is not None:
        if harness or settings or undo or dry_run or learn or scope:
            raise typer.BadParameter("--same-as changes no harness, so give it by itself.")
        _join(same_as, _project(arguments or registered_options()), as_json)
        return
    if learn and undo:
        raise typer.BadParameter("Give --learn or --undo, not both.")
    names = _harnesses(harness, settings)
    report, used = apply(names, arguments, settings=settings, undo=undo, dry_run=dry_run)
    if not as_json:
        print(report.diff or "Nothing to change.", flush=True)
    if report.diff and not (undo or dry_run):
        titles = ", ".join(HARNESSES[name].title for name in names)
        note(f"Set up from the next session: {titles}. To remove it, run this again with --undo.")
    for line in report.notes:
        note(line)
    learned = {}
    if not (undo or dry_run or learn is False):
        learned = _offer_history(names, _project(used), is_agreed=bool(learn), as_json=as_json)
    if as_json:
        print(dumps(report.to_dict() | learned, ensure_ascii=False))


def _harnesses(named: list[str] | None, settings: Path | None) -> list[str]:
    from wellworn.harness.setup import installed

    choices = ", ".join(HARNESSES)
    if unknown := [name for name in named or () if name not in HARNESSES]:
        raise typer.BadParameter(f"{unknown[0]!r} is not one of {choices}.")
    if settings and len(named or ()) != 1:
        raise typer.BadParameter("--settings is one harness's file, so name that harness.")
    if not (names := list(dict.fromkeys(named or installed()))):
        raise NotFound(f"No coding agent was found. Name yours: {choices}.")
    return names


def _project(options: list[str]) -> Project:
    """The store and the scopes that hooks with these options use. It has no scope by default."""
    pairs = [option.removeprefix("--").partition("=")[::2] for option in options]
    given = dict(pairs)
    return Project(
        scope=given.get("scope", ""),
        personal=given.get("personal", PERSONAL),
        shared=tuple(value for name, value in pairs if name == "shared"),
        db=given.get("db"),
        embedder=given.get("embedder", "auto"),
        llm=given.get("llm"),
    )


def _join(name: str, project: Project, as_json: bool) -> None:
    here = Path.cwd()
    there, scope = Path(name).expanduser(), None
    if not (there.exists() and identity.work_tree(there) == identity.work_tree(here)):
        scope = identity.scope_named(name)
        with replace(project, scope=scope).open() as memory:
            if not identity.is_known(scope) and not any(memory.records(limit=1)):
                raise InvalidInput(f"There is no memory of {scope}. Check the path.")
    joined = identity.join(here, scope)
    said = f"This folder's memory is now {joined.scope}."
    print(dumps({"scope": joined.scope}) if as_json else printable(said))


def _offer_history(
    names: list[str], project: Project, *, is_agreed: bool, as_json: bool
) -> dict[str, Any]:
    from wellworn.harness.history import History, files_of

    if not (files := files_of(names)):
        if is_agreed:
            note("There are no transcripts to learn from.")
        return {}
    if not is_agreed and not _asked(files, may_ask=not as_json):
        return {}
    with replace(project, scope=project.scope or project.personal).open() as memory:
        history = History(files, memory, project)
        _read(history)
        projects = history.findings()
    for problem in history.problems[:_PROBLEMS_SHOWN]:
        note(f"wellworn: {problem}")
    if len(history.problems) > _PROBLEMS_SHOWN:
        note(f"wellworn: And {len(history.problems) - _PROBLEMS_SHOWN:,} more. --json lists them.")
    if not as_json:
        print(printable(_summary(projects)))
    if history.waiting:
        note(f"Older conversations left: {len(history.waiting):,}. Run this again to go on.")
    learned = {"projects": list(map(asdict, projects)), "left": len(history.waiting)}
    return {"learned": learned | {"problems": history.problems}}


def _asked(files: "list[Conversation]", *, may_ask: bool) -> bool:
    megabytes = sum(file.size for file in files) / 1e6
    found = f"Transcripts of earlier conversations on disk: {len(files):,} ({megabytes:,.1f} MB)."
    if not (may_ask and sys.stdin and sys.stdin.isatty() and sys.stderr.isatty()):
        note(f"{found} None was read. To learn from them, run this again with --learn.")
        return False
    note(f"{found} They would go to your store, and to your language model if you have set one.")
    return typer.confirm("Learn from them, each in its own project?", err=True)


def _read(history: "History") -> None:
    total, started = len(history.waiting), time.monotonic()
    next_line = started
    try:
        with progress_bar("Learning, newest first (Ctrl-C stops)") as progress:
            while history.waiting and time.monotonic() < started + _LEARNING_MINUTES * 60:
                progress(done := total - len(history.waiting), total)
                if not sys.stderr.isatty() and time.monotonic() >= next_line:
                    note(f"Learning, newest first: {done:,} of {total:,}")
                    next_line = time.monotonic() + 10
                history.step()
    except KeyboardInterrupt:
        note("Stopped.")


def _summary(projects: "list[Findings]") -> str:
    total = sum(project.conversations for project in projects)
    lines = [f"Conversations learned from: {total:,}. Projects: {len(projects):,}."]
    fruitful = [project for project in projects if project.rules or project.lessons]
    for project in fruitful[:_PROJECTS_SHOWN]:
        lines += ["", project.scope.removeprefix("project:")]
        lines += [f"  Rule    {' '.join(text.split())}" for text in project.rules]
        lines += [f"  Lesson  {' '.join(text.split())}" for text in project.lessons]
    if not fruitful:
        lines += ["They gave no lessons or rules yet, but can be recalled."]
    return "\n".join(lines)
