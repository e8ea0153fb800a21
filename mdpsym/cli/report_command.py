"""The command that writes a report."""

import typer

app = typer.Typer()
