"""The verbs that run and guard the HTTP service."""

import typer

app = typer.Typer()
