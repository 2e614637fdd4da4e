"""`mcp`."""

from pathlib import Path
from typing import Annotated

import typer

from towpath_cli.commands import SERVERS
from towpath_cli.options import ServerOptions, grouped

Roots = Annotated[
    list[Path] | None,
    typer.Option(
        "--root",
        metavar="DIR",
        exists=True,
        file_okay=False,
        resolve_path=True,
        help="Read and save files only in this folder. Repeatable. By default, anywhere.",
    ),
]


def register(app: typer.Typer) -> None:
    """Add the command."""
    app.command(rich_help_panel=SERVERS)(grouped(mcp))


def mcp(server_options: ServerOptions, roots: Roots = None) -> None:
    """Serve MCP on stdio, so that a coding assistant can submit local files and save a job's outputs."""
    from towpath_cli.local_server.connection import Connection
    from towpath_cli.mcp.stdio import serve_stdio

    serve_stdio(Connection(server_options, runner=True), roots or [])
