"""The verbs that plug memory into a harness."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from wellworn.cli.options import Db, Json, note
from wellworn.errors import needs_extra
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
    harness: Literal["claude-code"],
    settings: Annotated[Path | None, typer.Option(help="By default, your user settings.")] = None,
    undo: Annotated[bool, typer.Option("--undo", help="Take the hooks out again.")] = False,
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
    """Merge Wellworn's hooks into a harness's settings, and show the change."""
    from wellworn.harness import setup as claude_code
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
    path = settings or claude_code.user_settings()
    change = claude_code.apply(path, arguments, undo=undo, dry_run=dry_run)
    print(change.to_json() if as_json else change.diff or "Nothing to change.")
    if change.diff and not (undo or dry_run):
        note("The hooks run from the next session. To remove them, run this again with --undo.")
