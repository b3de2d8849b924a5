"""The verbs for skills."""

import typer

app = typer.Typer()
