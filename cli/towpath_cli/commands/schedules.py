"""`schedule add`, `list`, `show`, `pause`, `resume`, `run` and `remove`."""

from enum import StrEnum
from typing import Annotated

import typer

from towpath_cli.commands import JOBS
from towpath_cli.options import AsJson, JobFlags, LimitOptions, MapFlags, Prompt, ServerOptions, grouped

RECENT_JOBS = 5

ScheduleId = Annotated[str, typer.Argument(metavar="SCHEDULE", help="Its id, or a unique start of it.")]


class Overlap(StrEnum):
    """`towpath.Overlap`, as choices that complete."""

    SKIP = "skip"
    ALLOW = "allow"
    REPLACE = "replace"


def register(app: typer.Typer) -> None:
    """Add the commands."""
    group = typer.Typer(no_args_is_help=True, help="Submit a job again and again, on a cron expression.")
    group.command("list")(grouped(schedules))
    for command in (add, show, pause, resume, run, remove):
        group.command()(grouped(command))
    app.add_typer(group, name="schedule", rich_help_panel=JOBS)


def add(
    cron: Annotated[str, typer.Argument(help='When, such as "0 9 * * MON-FRI" or @daily.')],
    options: JobFlags,
    table: MapFlags,
    limits: LimitOptions,
    server_options: ServerOptions,
    prompt: Prompt = None,
    timezone: Annotated[str, typer.Option(metavar="ZONE", help="Such as Europe/Paris.")] = "UTC",
    overlap: Annotated[Overlap, typer.Option(help="What to do while the last job is unfinished.")] = Overlap.SKIP,
    as_json: AsJson = False,
) -> None:
    """Add a schedule and print its id. It keeps its input files as they are now, and takes a --folder anew."""
    from towpath_cli.display.schedules import next_run
    from towpath_cli.display.terminal import emit, emit_json, say
    from towpath_cli.jobs.spec import prepare_job
    from towpath_cli.local_server.connection import Connection

    prepared = prepare_job(prompt, options, limits, table)
    with Connection(server_options) as connection:
        job = prepared.arguments(connection.client)
        made = connection.client.create_schedule(cron, timezone=timezone, overlap=overlap.value, **job)
        emit_json(made) if as_json else emit(made.id)
        say(f"{made.description} ({made.timezone}). Next: {next_run(made)}.", "")
        if connection.temporary:
            say(f"A schedule runs only while a server does. Start `{connection.command('serve')}`.", "yellow")


def schedules(server_options: ServerOptions, as_json: AsJson = False) -> None:
    """List the schedules."""
    from towpath_cli.display.schedules import print_schedules
    from towpath_cli.display.terminal import emit_json, say
    from towpath_cli.local_server.connection import Connection

    with Connection(server_options) as connection:
        found = connection.client.schedules()
        if as_json:
            emit_json({"items": found})
        elif found:
            print_schedules(found)
        else:
            say('No schedules yet. Try: towpath schedule add @daily "your task"')


def show(schedule_id: ScheduleId, server_options: ServerOptions, as_json: AsJson = False) -> None:
    """Show one schedule: its files, limits, next times and recent jobs."""
    from towpath_cli.display.schedules import print_schedule
    from towpath_cli.display.terminal import emit_json
    from towpath_cli.jobs.resolve_ids import find_schedule
    from towpath_cli.local_server.connection import Connection

    with Connection(server_options) as connection:
        found = find_schedule(connection.client, schedule_id)
        if as_json:
            emit_json(found)
        else:
            print_schedule(found, connection.client.list_jobs(metadata={"schedule_id": found.id}, limit=RECENT_JOBS))


def pause(schedule_id: ScheduleId, server_options: ServerOptions, as_json: AsJson = False) -> None:
    """Start no job until it is resumed. Its live jobs go on."""
    from towpath_cli.display.terminal import emit_json, say
    from towpath_cli.jobs.resolve_ids import find_schedule
    from towpath_cli.local_server.connection import Connection

    with Connection(server_options) as connection:
        paused = connection.client.pause_schedule(find_schedule(connection.client, schedule_id).id)
        emit_json(paused) if as_json else say(f"Paused the schedule {paused.id}.", "")


def resume(schedule_id: ScheduleId, server_options: ServerOptions, as_json: AsJson = False) -> None:
    """Go on from its next time. The times that it missed are not made up."""
    from towpath_cli.display.schedules import next_run
    from towpath_cli.display.terminal import emit_json, say
    from towpath_cli.jobs.resolve_ids import find_schedule
    from towpath_cli.local_server.connection import Connection

    with Connection(server_options) as connection:
        resumed = connection.client.resume_schedule(find_schedule(connection.client, schedule_id).id)
        emit_json(resumed) if as_json else say(f"Resumed the schedule {resumed.id}. Next: {next_run(resumed)}.", "")


def run(schedule_id: ScheduleId, server_options: ServerOptions, as_json: AsJson = False) -> None:
    """Start its job now, even if it is paused, and print the job's id."""
    from towpath_cli.jobs.resolve_ids import find_schedule
    from towpath_cli.jobs.spec import report_stored
    from towpath_cli.local_server.connection import Connection

    with Connection(server_options) as connection:
        found = find_schedule(connection.client, schedule_id)
        report_stored(connection, connection.client.run_schedule(found.id), found.job, as_json=as_json)


def remove(schedule_id: ScheduleId, server_options: ServerOptions) -> None:
    """Stop a schedule. The jobs that it has started stay."""
    from towpath_cli.display.terminal import say
    from towpath_cli.jobs.resolve_ids import find_schedule
    from towpath_cli.local_server.connection import Connection

    with Connection(server_options) as connection:
        found = find_schedule(connection.client, schedule_id)
        connection.client.delete_schedule(found.id)
        say(f"Removed the schedule {found.id}.", "")
