"""Builds the Typer application. Each module in `MODULES` adds its commands through `register(app)`."""

import io
import sys
from typing import Annotated

import typer

from towpath_cli.commands import control, inspect, keys, mcp, project, schedules, serve, status, submit, tables, usage
from towpath_cli.errors import as_failure

MODULES = (submit, tables, status, inspect, schedules, control, serve, mcp, keys, usage, project)


def build() -> typer.Typer:
    """The application, with every command."""
    app = typer.Typer(
        name="towpath",
        no_args_is_help=True,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"]},
        epilog='Start with: towpath run "your question" -i some/folder',
    )
    app.callback()(_root)
    for module in MODULES:
        module.register(app)
    return app


def run() -> None:
    """Run one command. Any failure that a user can cause ends in one message."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="replace")
    try:
        build()(prog_name="towpath")
    except Exception as error:
        from towpath_cli.display.terminal import print_error

        if (failure := as_failure(error)) is None:
            raise
        print_error(failure.message)
        sys.exit(failure.code)


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"towpath {version('towpath')}")
        raise typer.Exit


def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version and exit.")
    ] = False,
) -> None:
    """Run agent jobs that take minutes or days. A job is stored at once, and survives any restart."""
