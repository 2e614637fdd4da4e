"""`map` and `rows`."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from towpath_cli.commands import JOBS
from towpath_cli.commands.submit import Key
from towpath_cli.options import AsJson, JobFlags, JobId, LimitOptions, MapFlags, Prompt, ServerOptions, TaskId, grouped

NOT_FOR_MAPS = ("each", "synthesize", "rubric", "schema", "ask", "check")
LARGEST_PAGE = 1_000
Target = Annotated[
    Path | None, typer.Option("--output", "-o", metavar="FILE", help="Save the table as .csv, .xlsx or .jsonl.")
]


class RowStatus(StrEnum):
    """A row's status, as choices that complete."""

    PENDING = "pending"
    SUCCEEDED = "succeeded"
    FAILED = "failed"


def register(app: typer.Typer) -> None:
    """Add the commands."""
    app.command("map", rich_help_panel=JOBS)(grouped(run_map, without=NOT_FOR_MAPS))
    app.command(rich_help_panel=JOBS)(grouped(rows))


def run_map(
    table: MapFlags,
    options: JobFlags,
    limits: LimitOptions,
    server_options: ServerOptions,
    prompt: Prompt = None,
    output: Target = None,
    detach: Annotated[bool, typer.Option("--detach", help="Store the job, print its id, and return at once.")] = False,
    idempotency_key: Key = None,
    as_json: AsJson = False,
) -> None:
    """Ask one question of each file, or of each row of a file, and get a table. It exits with 3 if rows failed."""
    from towpath_cli.display.progress import screen
    from towpath_cli.display.terminal import emit_json, say
    from towpath_cli.errors import UsageError
    from towpath_cli.jobs.follow import follow, report_gaps, require_success
    from towpath_cli.jobs.spec import NO_FIELDS, prepare_job, report_stored
    from towpath_cli.jobs.tables import check_target, report_table, save_table
    from towpath_cli.local_server.connection import Connection

    if detach and output:
        raise UsageError("--detach returns before there is a table. Save it later with `towpath rows JOB -o FILE`.")
    prepared = prepare_job(prompt, options, limits, table)
    if (wanted := prepared.spec.map) is None:
        raise UsageError(NO_FIELDS)
    if output:
        check_target(output, prepared.files.values())
    with Connection(server_options, runner=not detach, model=prepared.spec.model) as connection:
        job = connection.client.submit(**prepared.arguments(connection.client), idempotency_key=idempotency_key)
        if detach:
            return report_stored(connection, job, prepared.spec, as_json=as_json)
        say(f"Job {job.id}: {job.url}")
        job = follow(connection, job, screen())
        if as_json:
            emit_json(job)
        elif job.rows and job.rows.done:
            report_table(connection, job, saved=bool(output))
        if output and job.rows and job.rows.done:
            save_table(job, output)
        require_success(connection, job)
        if job.estimate and wanted.reuses:
            say("To do them all, run the command again without --sample. It reuses these rows.")
        return report_gaps(connection, job, strict=True)


def rows(
    job_id: JobId,
    server_options: ServerOptions,
    wanted: Annotated[RowStatus | None, typer.Option("--status", help="Only rows with this status.")] = None,
    limit: Annotated[int, typer.Option("--limit", "-n", min=1, help="How many to show.")] = 100,
    task: TaskId = None,
    output: Target = None,
    as_json: AsJson = False,
) -> None:
    """Show a map's rows, or save its whole table, while it runs or after. --task picks one of a job's maps."""
    from functools import partial

    from towpath_cli.display.rows import print_rows
    from towpath_cli.display.terminal import emit_json, say
    from towpath_cli.errors import UsageError
    from towpath_cli.jobs.resolve_ids import find_job, find_task
    from towpath_cli.jobs.tables import check_target, save_table
    from towpath_cli.local_server.connection import Connection

    if output and (wanted or as_json):
        raise UsageError("--output saves the whole table, so it takes neither --status nor --json.")
    if output:
        check_target(output)
    with Connection(server_options) as connection:
        job = find_job(connection.client, job_id, "all" if task else "none")
        if output:
            return save_table(job, output, find_task(job, task))
        page_from = partial(job.list_rows, status=wanted.value if wanted else None, task=find_task(job, task))
        found = page_from(limit=min(limit, LARGEST_PAGE))
        while found.next and (room := min(limit - len(found.items), LARGEST_PAGE)):
            page = page_from(limit=room, cursor=found.next)
            found.items, found.next = found.items + page.items, page.next
        if as_json:
            emit_json(found)
        elif found.items:
            print_rows(found)
        else:
            say("No row has that status." if job.rows else "The map has not read its items yet.")
        if found.next and not as_json:
            say("There are more rows. Raise --limit, or save the table with --output.")
        return connection.warn_if_idle(job)
