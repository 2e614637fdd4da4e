"""`run` and `submit`."""

from pathlib import Path
from typing import Annotated

import typer

from towpath_cli.commands import JOBS
from towpath_cli.options import AsJson, JobFlags, LimitOptions, Prompt, RequireComplete, ServerOptions, grouped

Output = Annotated[Path | None, typer.Option("--output", "-o", metavar="DIR", help="Save the result's files here.")]
Key = Annotated[
    str | None, typer.Option(metavar="KEY", help="Repeating the command with this key gives the same job again.")
]


def register(app: typer.Typer) -> None:
    """Add the commands."""
    for command in (run, submit):
        app.command(rich_help_panel=JOBS)(grouped(command))


def run(
    options: JobFlags,
    limits: LimitOptions,
    server_options: ServerOptions,
    prompt: Prompt = None,
    output: Output = None,
    require_complete: RequireComplete = False,
    idempotency_key: Key = None,
    as_json: AsJson = False,
) -> None:
    """Run one job from start to end, and print its result. It needs no server."""
    from towpath_cli.display.progress import screen
    from towpath_cli.display.reports import print_result
    from towpath_cli.display.terminal import emit_json, say
    from towpath_cli.jobs.follow import follow, mention_sources_and_files, report_gaps, require_success, save_files
    from towpath_cli.jobs.spec import announce, prepare_job
    from towpath_cli.jobs.tables import report_table
    from towpath_cli.local_server.connection import Connection

    prepared = prepare_job(prompt, options, limits)
    with Connection(server_options, runner=True, model=prepared.spec.model) as connection:
        job = connection.client.submit(**prepared.arguments(connection.client), idempotency_key=idempotency_key)
        say(f"Job {job.id}: {job.url}")
        announce(job, prepared.spec, own_server=connection.started_server)
        job = follow(connection, job, screen())
        if as_json:
            emit_json(job)
        require_success(connection, job)
        if job.is_map and not as_json:
            report_table(connection, job, saved=bool(output))
        elif not as_json:
            print_result(job, data_first=prepared.spec.output_schema is not None)
        mention_sources_and_files(connection, job, saved=bool(output) or job.is_map)
        if output:
            save_files(job, output)
        report_gaps(connection, job, strict=require_complete)


def submit(
    options: JobFlags,
    limits: LimitOptions,
    server_options: ServerOptions,
    prompt: Prompt = None,
    idempotency_key: Key = None,
    as_json: AsJson = False,
) -> None:
    """Store a job, print its id, and return at once."""
    from towpath_cli.jobs.spec import prepare_job, report_stored
    from towpath_cli.local_server.connection import Connection

    prepared = prepare_job(prompt, options, limits)
    with Connection(server_options, model=prepared.spec.model) as connection:
        job = connection.client.submit(**prepared.arguments(connection.client), idempotency_key=idempotency_key)
        report_stored(connection, job, prepared.spec, as_json=as_json)
