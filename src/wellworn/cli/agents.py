"""The verbs for agents and routing."""

import typer

app = typer.Typer()
