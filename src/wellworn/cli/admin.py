"""The commands that act on a whole store, serve it over HTTP, and manage its API keys."""

import logging
import os
import socket
import threading
import webbrowser
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Literal
from urllib.parse import urlencode

import typer

from wellworn.api.internal import ApiKey, CreateKey, ListKeys, ReadAudit, RevokeKey
from wellworn.api.reads import ListScopes
from wellworn.base.checks import refuse_server
from wellworn.cli import display
from wellworn.cli.options import Db, Invocation, Json, note, progress_bar, verb, verb_with
from wellworn.errors import InvalidInput, needs_extra
from wellworn.server import Options
from wellworn.settings import read_environment

app = typer.Typer()


@app.command()
@verb_with("db", "embedder", creates=False)
def reindex(cli: Invocation) -> None:
    """Re-embed the whole store with --embedder. If it is stopped, run it again to carry on."""
    from wellworn.admin.embedders import reindex

    with progress_bar("Embedding") as progress:
        count = reindex(cli.location, embedder=cli.embedder, progress=progress)
    cli.show({"embedded": count}, f"records embedded: {count:,}")


@app.command()
@verb_with("db", "embedder", creates=False)
def remask(cli: Invocation) -> None:
    """Mask the credentials in everything that the store already holds, and scrub the old bytes."""
    from wellworn.admin.remasking import remask

    count = remask(cli.location, embedder=cli.embedder)
    cli.show({"masked": count}, f"records masked: {count:,}")


@app.command()
def backup(
    file: Annotated[Path, typer.Argument(help="The file to write.")],
    db: Db = None,
    scope: Annotated[str | None, typer.Option(help="Only this scope.")] = None,
    as_json: Json = False,
) -> None:
    """Write the whole store, or one scope, to a file. The store can be in use meanwhile."""
    from wellworn.admin.backups import backup

    report = backup(file, db=db, scope=scope)
    size = display.things({"scope": report.scopes, "record": report.records}) or "nothing"
    summary = f"wrote {file}: {size}"
    Invocation(as_json=as_json).show(report, summary)


@app.command()
def restore(
    file: Annotated[Path, typer.Argument(help="A file that `backup` wrote.")],
    db: Db = None,
    scope: Annotated[str | None, typer.Option(help="Only this scope.")] = None,
    as_json: Json = False,
) -> None:
    """Load a backup into a store whose scopes of the same names are empty."""
    from wellworn.admin.backups import restore

    report = restore(file, db=db, scope=scope)
    size = display.things({"scope": report.scopes, "record": report.records}) or "nothing"
    summary = f"restored {size}"
    Invocation(as_json=as_json).show(report, summary)


@app.command()
@verb_with("db", "embedder", "llm")
def doctor(
    cli: Invocation,
    rebuild: Annotated[
        bool, typer.Option("--rebuild", help="Rebuild every index from the records first.")
    ] = False,
) -> None:
    """Check the settings, the store and models, or a server and the key. Exits 1 on a fault."""
    from wellworn.cli.doctor import examine

    scope = os.environ.get("WELLWORN_SCOPE") or None
    findings = examine(cli.db, scope=scope, embedder=cli.embedder, llm=cli.llm, rebuild=rebuild)
    rows = ((f"{'ok' if f.ok else 'PROBLEM':<8} {f.subject}", f.detail) for f in findings)
    cli.show(findings, display.table(rows))
    if not all(finding.ok for finding in findings):
        raise typer.Exit(1)


# The HTTP service and its keys

keys_app = typer.Typer(help="Make, list and revoke API keys.", no_args_is_help=True)
app.add_typer(keys_app, name="keys")

Port = Annotated[int, typer.Option(min=0, max=65535, help="0 takes any free port.")]


@app.command()
@verb
def serve(
    cli: Invocation,
    host: Annotated[str, typer.Option(help="Any but loopback needs an API key.")] = Options.host,
    port: Port = 8377,
    allow_host: Annotated[list[str] | None, typer.Option(help="A name to answer to.")] = None,
    rate: Annotated[float, typer.Option(min=1, help="Requests a second for a key.")] = Options.rate,
    worker: Annotated[bool, typer.Option(help="Also run background jobs.")] = True,
) -> None:
    """Serve the HTTP API, MCP and the inspector."""
    logging.getLogger("wellworn").setLevel(logging.INFO)
    _serve(cli, Options(host, tuple(allow_host or ()), rate, worker), port, browse=False)


@app.command()
@verb
def ui(cli: Invocation, port: Port = 0) -> None:
    """Open the inspector in a browser."""
    _serve(cli, Options(worker=False), port, browse=True)


def _serve(cli: Invocation, options: Options, port: int, *, browse: bool) -> None:
    refuse_server(cli.db or read_environment().db, "ui" if browse else "serve")
    with needs_extra("server"):
        import uvicorn

        from wellworn.server.app import create_app
    config = uvicorn.Config(
        create_app(cli.memory, options),
        log_config=None,
        access_log=False,  # Its lines would quote queries.
        ws="none",
        timeout_graceful_shutdown=20,
    )
    is_v6 = ":" in options.host
    family = socket.AF_INET6 if is_v6 else socket.AF_INET
    with socket.create_server((options.host, port), family=family, backlog=2048) as listener:
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        url = f"http://{f'[{options.host}]' if is_v6 else options.host}:{listener.getsockname()[1]}"
        note(f"Serving on {url}")
        if browse:
            # With no scope named, the inspector opens on a list of them.
            named = {"scope": cli.scope} if cli.named_scope or cli.scope != "default" else {}
            query = urlencode({**named, "shared": cli.shared}, doseq=True)
            # `open` waits for some browsers to exit, and they would be waiting for the page.
            page = f"{url}/ui/?{query}"
            threading.Thread(target=webbrowser.open, args=(page,), daemon=True).start()
        uvicorn.Server(config).run([listener])


@keys_app.command()
def create(
    name: str,
    role: Annotated[Literal["read", "write", "admin"], typer.Option()] = "write",
    scope: Annotated[
        list[str] | None,
        typer.Option(help="A scope to open, or a prefix such as 'c-*'. Repeatable."),
    ] = None,
    shared: Annotated[
        list[str] | None, typer.Option(help="A scope to share, or a prefix. Repeatable.")
    ] = None,
    all_scopes: Annotated[bool, typer.Option("--all-scopes", help="Open every scope.")] = False,
    db: Db = None,
    as_json: Json = False,
) -> None:
    """Make a key and print its token, which is not shown again."""
    if all_scopes and scope:
        raise InvalidInput("Give --scope or --all-scopes, not both.")
    cli = Invocation(db, as_json=as_json)
    with cli.opened:
        scopes = None if all_scopes else scope or ()
        key, token = cli.administer(CreateKey(name, role, scopes, shared or ()))
        for line in _explained(key):
            note(line)
        cli.show({**key.to_dict(), "token": token}, token)


@keys_app.command("list")
@verb_with("db", creates=False)
def list_keys(cli: Invocation) -> None:
    """List the keys, without their tokens."""
    found = cli.administer(ListKeys())
    cli.show(found, display.table(map(_key_row, found)) or "There are no keys.")


@keys_app.command()
@verb_with("db", creates=False)
def revoke(cli: Invocation, id: str) -> None:
    """Revoke a key, on every server at once."""
    key = cli.administer(RevokeKey(id))
    cli.show(key, display.table([_key_row(key)]))


@app.command()
@verb_with("db", "named_scope", creates=False)
def audit(cli: Invocation, limit: Annotated[int, typer.Option(min=1, max=10**6)] = 100) -> None:
    """Show erasures made through the server, and key changes, newest first."""
    events = cli.administer(ReadAudit(limit))
    named = cli.administer(ReadAudit(limit, [*cli.administer(ListScopes()), cli.scope]))
    lines = (
        f"{e.at:%F %T}  {e.actor}  {e.action}  {e.subject}  "
        + display.counts(e.counts) * bool(e.counts)
        for e in named
    )
    cli.show(events, "\n".join(lines) or "The audit trail is empty.")


def _key_row(key: ApiKey) -> tuple[str, str]:
    return key.id, f"{key.name}: {'revoked' if key.revoked else key.role} on {key.reach}"


def _explained(key: ApiKey) -> Iterator[str]:
    """What each `*` means."""
    for prefix in key.prefixes:
        yield f"This key opens every scope whose name starts with {prefix!r}, now or later."
    for prefix in key.shared_prefixes:
        yield f"It may name as shared any scope whose name starts with {prefix!r}."
    if key.scopes == ():
        yield "It has no default scope, so each call must name one."
    for name in (*(key.scopes or ()), *key.shared):
        if "*" in name:
            yield f"{name!r} matches only that exact name. A `*` makes a prefix only at the end."
