"""`status`, `watch`, `result`, `list` and `workers`."""

from enum import StrEnum
from typing import Annotated, Any

import typer

from towpath_cli.commands import JOBS
from towpath_cli.commands.submit import Output
from towpath_cli.options import AsJson, JobId, RequireComplete, ServerOptions, TaskId, grouped

MAX_PAGE_SIZE = 200


class Status(StrEnum):
    """`towpath.Status`, as choices that complete."""

    QUEUED = "queued"
    RUNNING = "running"
    NEEDS_INPUT = "needs_input"
    SUCCEEDED = "succeeded"
    FAILED = "failed"
    CANCELLED = "cancelled"


def register(app: typer.Typer) -> None:
    """Add the commands."""
    for command in (status, watch, result, jobs, workers):
        app.command("list" if command is jobs else None, rich_help_panel=JOBS)(grouped(command))


def status(
    job_id: JobId,
    server_options: ServerOptions,
    task: TaskId = None,
    everything: Annotated[bool, typer.Option("--all", help="Show every task, however many.")] = False,
    as_json: AsJson = False,
) -> None:
    """Show where a job stands, or one task with its transcript. `--task supervisor` gives the supervisor's."""
    from towpath_cli.display.reports import most_urgent_tasks, print_status, print_task
    from towpath_cli.display.terminal import emit_json, say
    from towpath_cli.jobs.follow import how_to_answer
    from towpath_cli.jobs.resolve_ids import find_job, find_task
    from towpath_cli.local_server.connection import Connection

    with Connection(server_options) as connection:
        job = find_job(connection.client, job_id, "all" if task or as_json or everything else "none")
        if task_id := job.id if task == "supervisor" else find_task(job, task):
            (emit_json if as_json else print_task)(job.task(task_id))
        elif as_json:
            emit_json(job)
        else:
            job.tasks = job.tasks or most_urgent_tasks(job)
            print_status(job, page=not connection.temporary or connection.temporary.runner, everything=everything)
            for request in job.requests:
                say(how_to_answer(connection, job, request), "")
        connection.warn_if_idle(job)


def watch(
    job_id: JobId,
    server_options: ServerOptions,
    require_complete: RequireComplete = False,
    as_json: Annotated[bool, typer.Option("--json", help="Print each state as one line of JSON.")] = False,
) -> None:
    """Follow a job to its end, and print its result. With no server running, it carries the job on."""
    from towpath_cli.display.progress import JsonLines, screen
    from towpath_cli.display.reports import print_result
    from towpath_cli.jobs.follow import follow, mention_sources_and_files, report_gaps, require_success
    from towpath_cli.jobs.resolve_ids import find_job
    from towpath_cli.jobs.tables import report_table
    from towpath_cli.local_server.connection import Connection

    with Connection(server_options, runner=True) as connection:
        job = follow(connection, find_job(connection.client, job_id), JsonLines() if as_json else screen())
        require_success(connection, job)
        if job.is_map and not as_json:
            report_table(connection, job)
        elif not as_json:
            print_result(job)
        mention_sources_and_files(connection, job, saved=job.is_map)
        report_gaps(connection, job, strict=require_complete)


def result(
    job_id: JobId,
    server_options: ServerOptions,
    output: Output = None,
    everything: Annotated[
        bool, typer.Option("--all-files", help="With --output: save the inputs and the tasks' files too.")
    ] = False,
    require_complete: RequireComplete = False,
    receipt: Annotated[bool, typer.Option("--receipt", help="Print the receipt, as JSON.")] = False,
    as_json: AsJson = False,
) -> None:
    """Print a job's result. --output saves its files, even those of a job that failed."""
    from towpath_cli.display.reports import print_result
    from towpath_cli.display.terminal import emit_json, warn
    from towpath_cli.errors import UsageError
    from towpath_cli.jobs.follow import mention_sources_and_files, report_gaps, require_success, save_files
    from towpath_cli.jobs.resolve_ids import find_job
    from towpath_cli.local_server.connection import Connection

    if everything and not output:
        raise UsageError("--all-files needs --output, the folder to save them in.")
    with Connection(server_options) as connection:
        job = find_job(connection.client, job_id, "none")
        for warning in job.warnings:
            warn(warning)
        if output:
            save_files(job, output, everything=everything)
        require_success(connection, job)
        if receipt or as_json:
            emit_json(job.receipt() if receipt else job.result)
        else:
            print_result(job)
        mention_sources_and_files(connection, job, saved=bool(output))
        report_gaps(connection, job, strict=require_complete)


def jobs(
    server_options: ServerOptions,
    words: Annotated[list[str] | None, typer.Argument(help="Words of the prompt.", show_default=False)] = None,
    wanted: Annotated[Status | None, typer.Option("--status", help="Only jobs with this status.")] = None,
    meta: Annotated[list[str] | None, typer.Option(metavar="K=V", help="Only jobs with this label.")] = None,
    limit: Annotated[int, typer.Option("--limit", "-n", min=1, help="How many to show.")] = 20,
    as_json: AsJson = False,
) -> None:
    """List jobs, newest first."""
    from towpath import JobList
    from towpath_cli.display.reports import print_jobs
    from towpath_cli.display.terminal import emit_json, say
    from towpath_cli.jobs.spec import pairs
    from towpath_cli.local_server.connection import Connection

    query: dict[str, Any] = {"status": wanted and wanted.value, "q": " ".join(words or []), "metadata": pairs(meta)}
    found = JobList(items=[])
    with Connection(server_options) as connection:
        while room := min(limit - len(found.items), MAX_PAGE_SIZE):
            page = connection.client.list_jobs(**query, limit=room, cursor=found.next)
            found = JobList(items=found.items + page.items, next=page.next)
            if not page.next:
                break
        if as_json:
            emit_json(found)
        elif found.items:
            print_jobs(found.items)
        else:
            say("No job matches." if any(query.values()) else 'No jobs yet. Try: towpath run "a question" -i folder')
        if found.next and not as_json:
            say("There are older jobs. Raise --limit to see them.")
        if live := next((job for job in found.items if not job.finished), None):
            connection.warn_if_idle(live)


def workers(server_options: ServerOptions, as_json: AsJson = False) -> None:
    """List the workers that tasks can be given to."""
    from towpath_cli.display.terminal import emit_json, emit_table
    from towpath_cli.local_server.connection import Connection

    with Connection(server_options) as connection:
        found = connection.client.workers()
        if as_json:
            emit_json({"items": found})
        else:
            rows = ((each.name, each.host or "here", each.model or "-", each.description) for each in found)
            emit_table(("NAME", "HOST", "MODEL", "DESCRIPTION"), rows)
