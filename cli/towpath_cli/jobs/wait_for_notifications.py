"""Keeps a temporary server up until a job that has ended has told its channels."""

import time
from contextlib import suppress

from towpath import Job, TowpathError
from towpath_cli.display.terminal import warn
from towpath_cli.local_server.connection import Connection

WAIT_SECONDS = 30


def wait_until_notified(connection: Connection, job: Job) -> None:
    """Wait for one try on each channel, and warn of those that were not told."""
    if not (connection.temporary and job.notify):
        return
    deadline, latest = time.monotonic() + WAIT_SECONDS, job
    with suppress(TowpathError):
        while _tries(latest).keys() < set(job.notify) and (left := deadline - time.monotonic()) > 0:
            latest = connection.client.next_change(job.id, latest.revision, left, tasks="none") or latest
    for name in dict.fromkeys(job.notify):
        if error := _tries(latest).get(name, "No try has ended."):
            warn(f"The channel {name} has not been told. {error} Further tries are made only while a server runs.")


def _tries(job: Job) -> dict[str, str | None]:
    """The error of each channel's last try at telling of the end. None if it was told."""
    return {
        each.channel: each.error
        for each in job.webhook_attempts
        if each.channel and each.event == f"job.{job.status}" and job.finished_at and each.at >= job.finished_at
    }
