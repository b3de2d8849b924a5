"""The verbs that plug memory into a harness."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from wellworn.cli.options import Db, Json, note
from wellworn.errors import NotFound, needs_extra
from wellworn.harness.adapters import HARNESSES
from wellworn.harness.project import PERSONAL, Project
from wellworn.records import checked_kind

app = typer.Typer()

ProjectScope = Annotated[str | None, typer.Option(help="By default, the git repository's own.")]
Personal = Annotated[str, typer.Option(help="The scope that every project also reads.")]
Shared = Annotated[list[str] | None, typer.Option(help="Another scope to read. Repeatable.")]
Directory = Annotated[Path | None, typer.Option(help="A folder to sync, from the project's top.")]
Kinds = Annotated[list[str] | None, typer.Option(help="Sync only this kind. Repeatable.")]
Embedder = Annotated[str, typer.Option(help="minilm, none, openai:MODEL or a model's folder.")]
Llm = Annotated[str | None, typer.Option(help="openai:MODEL or anthropic:MODEL.")]


@app.command()
def mcp(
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
    serve(Project.at(Path.cwd(), scope, directory, shared=tuple(shared or ()), **options))


@app.command()
def hook(
    harness: Literal["claude-code", "codex", "gemini", "opencode"] = "claude-code",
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
    from wellworn.harness.setup import apply
    from wellworn.local import model_folder

    # A hook runs later and elsewhere, where a mistake would only be a warning that nobody reads.
    folder = model_folder(embedder)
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
    names = _harnesses(harness, settings)
    report, _ = apply(names, arguments, settings=settings, undo=undo, dry_run=dry_run)
    print(report.to_json() if as_json else report.diff or "Nothing to change.")
    if report.diff and not (undo or dry_run):
        titles = ", ".join(HARNESSES[name].title for name in names)
        note(f"Set up from the next session: {titles}. To remove it, run this again with --undo.")
    for line in report.notes:
        note(line)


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
