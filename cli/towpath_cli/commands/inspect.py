"""`inspect`."""

from typing import Annotated

import typer

from towpath_cli.commands import JOBS
from towpath_cli.options import AsJson, ServerOptions, grouped


def register(app: typer.Typer) -> None:
    """Add the command."""
    app.command(rich_help_panel=JOBS)(grouped(inspect))


def inspect(
    path: Annotated[
        str, typer.Argument(help="A file or a folder. With --job, a file of that job.", show_default=False)
    ],
    server_options: ServerOptions,
    job_id: Annotated[str | None, typer.Option("--job", metavar="JOB", help="Show the text that this job has.")] = None,
    numbers: Annotated[bool, typer.Option("--numbers", "-n", help="Number the lines, as citations do.")] = False,
    as_json: AsJson = False,
) -> None:
    """Print the text that agents read for a file, and warn of what is left out. It needs no server."""
    from towpath_cli.display.file_texts import print_texts
    from towpath_cli.display.terminal import emit_json
    from towpath_cli.errors import FAILED

    if job_id:
        from towpath_cli.jobs.resolve_ids import find_job
        from towpath_cli.local_server.connection import Connection

        with Connection(server_options) as connection:
            texts = [find_job(connection.client, job_id, "none").read_text(path)]
    else:
        from towpath_cli.jobs.local_texts import read_locally

        texts = read_locally(path)
    emit_json({"items": texts}) if as_json else print_texts(texts, numbers=numbers)
    if any(each.text is None for each in texts):
        raise typer.Exit(FAILED)
