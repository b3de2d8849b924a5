"""The verbs for the memory directory."""

import typer

app = typer.Typer()
