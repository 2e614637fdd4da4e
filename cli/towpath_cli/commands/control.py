"""The commands that change a job."""

import re
from collections.abc import Callable
from typing import TYPE_CHECKING, Annotated

import typer

from towpath_cli.commands import CONTROL
from towpath_cli.errors import Failure, UsageError
from towpath_cli.options import AsJson, JobId, LimitOptions, ServerOptions, TaskId, grouped

if TYPE_CHECKING:
    from towpath import JobHandle

UNITS = {"": 1, "s": 1, "m": 60, "h": 3600, "d": 86_400}


def register(app: typer.Typer) -> None:
    """Add the commands."""
    for command in (cancel, retry, send, answer, compact, share, delete):
        app.command(rich_help_panel=CONTROL)(grouped(command))


def cancel(job_id: JobId, server_options: ServerOptions, task: TaskId = None, as_json: AsJson = False) -> None:
    """Cancel a job and all its tasks, or one task."""
    from towpath_cli.jobs.resolve_ids import find_task

    done = "Cancelled the task." if task else "Cancelled."
    _change_job(server_options, job_id, lambda job: job.cancel(find_task(job, task)), done, as_json=as_json)


def retry(
    job_id: JobId, limits: LimitOptions, server_options: ServerOptions, task: TaskId = None, as_json: AsJson = False
) -> None:
    """Go on with a failed, cancelled or partial job, or one task. Finished tasks are kept, and limits can be raised."""
    from towpath_cli.jobs.resolve_ids import find_task

    _change_job(
        server_options,
        job_id,
        lambda job: job.retry(find_task(job, task), limits=limits.given()),
        "Retrying.",
        as_json=as_json,
    )


def send(
    job_id: JobId,
    words: Annotated[list[str], typer.Argument(metavar="TEXT", help="The message.", show_default=False)],
    server_options: ServerOptions,
    as_json: AsJson = False,
) -> None:
    """Steer a live job. The supervisor reads the message before its next model call."""
    _change_job(
        server_options, job_id, lambda job: job.send(" ".join(words)), "The message is stored.", as_json=as_json
    )


def answer(
    job_id: JobId,
    server_options: ServerOptions,
    words: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[ANSWER]",
            help="Text or, for an approval: approve, reject REASON, edit ARGS_AS_JSON, respond TEXT. "
            "Leave it out to be asked.",
            show_default=False,
        ),
    ] = None,
    request: Annotated[str | None, typer.Option(metavar="ID", help="Which request, if several are open.")] = None,
    every: Annotated[bool, typer.Option("--all", help="Give the same answer to every open request.")] = False,
    value: Annotated[str | None, typer.Option(metavar="JSON", help="The answer as JSON, sent as it is.")] = None,
    as_json: AsJson = False,
) -> None:
    """Answer a job's question, or approve, edit or reject what it wants to do."""
    from towpath_cli.jobs.answer import answer_job

    if words and value is not None:
        raise UsageError("Give the answer in words or with --value, not both.")
    _change_job(
        server_options,
        job_id,
        lambda job: answer_job(job, words, value, request, every=every),
        "Answered.",
        as_json=as_json,
    )


def compact(job_id: JobId, server_options: ServerOptions, as_json: AsJson = False) -> None:
    """Have a live job's supervisor summarise its history."""
    _change_job(
        server_options, job_id, lambda job: job.compact(), "The supervisor will compact its history.", as_json=as_json
    )


def share(
    job_id: JobId,
    server_options: ServerOptions,
    lifetime: Annotated[
        str | None,
        typer.Option("--for", "--seconds", metavar="TIME", help="How long it works: 900, 30m or 12h. By default 7d."),
    ] = None,
    end: Annotated[bool, typer.Option("--end", help="End every link to the job instead.")] = False,
    as_json: AsJson = False,
) -> None:
    """Print a link that lets anyone read a job's page."""
    from towpath_cli.display.terminal import emit, emit_json, say
    from towpath_cli.jobs.resolve_ids import find_job
    from towpath_cli.local_server.connection import Connection

    time = re.fullmatch(r"(\d{1,12})([smhd]?)", lifetime or "")
    if lifetime is not None and not time:
        raise UsageError(f"{lifetime!r} is not a length of time. Write it like 900, 30m, 12h or 7d.")
    with Connection(server_options) as connection:
        job = find_job(connection.client, job_id)
        if end:
            job.unshare()
            say("No link to this job works any more.", "")
            return
        if connection.temporary and not connection.temporary.runner:
            raise Failure(f"A link needs a server that stays up. Start `{connection.command('serve')}` first.")
        url = job.share(int(time[1]) * UNITS[time[2]] if time else None)
        emit_json({"url": url}) if as_json else emit(url)


def delete(
    job_id: JobId,
    server_options: ServerOptions,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Do not ask first, as it does on a terminal.")] = False,
) -> None:
    """Remove a job with its tasks and files, cancelling it if it is live."""
    from towpath_cli.display.terminal import interactive, one_line, say
    from towpath_cli.jobs.resolve_ids import find_job
    from towpath_cli.local_server.connection import Connection

    with Connection(server_options) as connection:
        job = find_job(connection.client, job_id)
        if not yes and interactive():
            typer.confirm(f'Delete {job.id} ("{one_line(job.prompt, 50)}") for good?', abort=True, err=True)
        job.delete()
        say(f"Deleted {job.id}.", "")


def _change_job(
    server_options: ServerOptions, job_id: str, act: "Callable[[JobHandle], JobHandle]", done: str, *, as_json: bool
) -> None:
    """Find the job, apply `act` to it, and print its new status."""
    from towpath_cli.display.formatting import short
    from towpath_cli.display.terminal import emit_json, say
    from towpath_cli.jobs.resolve_ids import find_job
    from towpath_cli.local_server.connection import Connection

    with Connection(server_options) as connection:
        job = act(find_job(connection.client, job_id))
        if as_json:
            emit_json(job)
        else:
            say(f"{done} Job {short(job.id)}: {job.status}.", "")
        connection.warn_if_idle(job)
