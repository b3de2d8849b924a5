"""The verbs for facts and entities."""

import typer

app = typer.Typer()
