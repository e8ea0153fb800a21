"""The command that checks derivations."""

import typer

app = typer.Typer()
