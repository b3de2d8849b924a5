"""The verbs that plug memory into a harness."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from wellworn.cli.options import Db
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
    harness: Annotated[
        Literal["claude-code", "codex", "gemini", "opencode"] | None,
        typer.Option(help="The coding agent whose hooks give core memory, so that this need not."),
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
