"""Gathers the verbs into one command."""

import functools
from typing import Annotated, Any

import typer

from wellworn import __version__
from wellworn.cli import admin, everyday, harness, setup, upkeep

app = typer.Typer(
    help="Memory for AI agents that learns from what worked.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)

for module in (everyday, upkeep, setup, harness, admin):
    app.add_typer(module.app)


def _print_version(asked: bool) -> None:
    if asked:
        print(f"wellworn {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    pass


@functools.cache
def command() -> Any:
    """The parser for all the verbs. The resident builds it once."""
    return typer.main.get_command(app)
