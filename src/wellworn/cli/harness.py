"""The verbs that plug memory into a harness."""

import typer

app = typer.Typer()
