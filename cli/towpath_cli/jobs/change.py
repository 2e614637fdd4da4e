"""What every command that changes a job does around the change."""

from collections.abc import Callable

from towpath import JobHandle
from towpath_cli.display.formatting import short
from towpath_cli.display.terminal import emit_json, say
from towpath_cli.jobs.resolve_ids import find_job
from towpath_cli.local_server.connection import Connection
from towpath_cli.options import ServerOptions


def change(
    server_options: ServerOptions, job_id: str, act: Callable[[JobHandle], JobHandle], done: str, *, as_json: bool
) -> None:
    """Find the job, change it, and say where it now stands."""
    with Connection(server_options) as connection:
        job = act(find_job(connection.client, job_id))
        if as_json:
            emit_json(job)
        else:
            say(f"{done} Job {short(job.id)}: {job.status}.", "")
        connection.warn_if_idle(job)
