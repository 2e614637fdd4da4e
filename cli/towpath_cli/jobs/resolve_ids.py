"""Finds jobs, tasks and schedules by the start of their ids."""

from collections.abc import Iterable
from typing import Literal

from towpath import Client, JobHandle, Schedule
from towpath_cli.errors import Failure, UsageError

ID_LENGTH = 36
LISTED = 5


def find_job(client: Client, given: str, tasks: Literal["all", "none"] = "all") -> JobHandle:
    """The job that an id, a unique start of one, or the address of its page names."""
    prefix = given.strip().partition("?")[0].rstrip("/").rpartition("/")[2].lower()
    if len(prefix) == ID_LENGTH:
        return client.get(prefix, tasks=tasks)
    ids: list[str] = []
    cursor = None
    while prefix and len(ids) < 2:  # The search also matches words of prompts, so a page may hold no id.
        page = client.list_jobs(q=prefix[:ID_LENGTH], limit=200, cursor=cursor)
        ids += [job.id for job in page.items if job.id.startswith(prefix)]
        if not (cursor := page.next):
            break
    return client.get(pick("job", prefix, ids), tasks=tasks)


def find_task(job: JobHandle, given: str | None) -> str | None:
    """The whole id of one of the job's tasks, if one is asked for."""
    return None if given is None else pick("task", given, (task.id for task in job.tasks))


def find_schedule(client: Client, given: str) -> Schedule:
    """The schedule that an id, or a unique start of one, names."""
    schedules = {schedule.id: schedule for schedule in client.schedules()}
    return schedules[pick("schedule", given, schedules)]


def pick(kind: str, prefix: str, ids: Iterable[str]) -> str:
    """The one id that starts with the prefix."""
    if not prefix:
        raise UsageError(f"The {kind}'s id must not be empty.")
    found = [each for each in ids if each.startswith(prefix)]
    if not found:
        raise Failure(f"There is no {kind} whose id starts with {prefix[:100]!r}.")
    if len(found) > 1 and prefix not in found:
        raise UsageError(
            f"More than one {kind} starts with {prefix!r}: {', '.join(found[:LISTED])}. Give more of the id."
        )
    return min(found, key=len)
