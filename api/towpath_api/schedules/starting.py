"""Starts one job of a schedule, under its rule for overlap. The caller holds the schedule's lock."""

from contextlib import suppress

from towpath_api.errors import Conflict, NotFound
from towpath_api.jobs.jobs import Jobs
from towpath_api.jobs.submission import ScheduledFiles
from towpath_api.schedules.files import holder_of
from towpath_api.schedules.record import Record
from towpath_api.state.snapshot import JobSnapshot


class Overlapping(Conflict):
    """The schedule's last job is unfinished, and its rule is to skip."""


async def start_job(jobs: Jobs, record: Record, idempotency_key: str, *, by: str | None) -> JobSnapshot:
    if record.latest_job and record.spec.overlap != "allow" and await _is_live(jobs, record.owner, record.latest_job):
        if record.spec.overlap == "skip":
            raise Overlapping(
                f"The schedule's last job, {record.latest_job}, is unfinished, and its overlap is skip. "
                "Wait for that job, or cancel it."
            )
        with suppress(NotFound, Conflict):  # it has just ended, or been deleted
            await jobs.cancel(record.owner, record.latest_job, by=by)
    files = ScheduledFiles(holder_of(record.id), record.files)
    return await jobs.submit(
        record.owner, record.job, idempotency_key=idempotency_key, base_url=record.base_url, scheduled=files, by=by
    )


async def _is_live(jobs: Jobs, owner: str, job_id: str) -> bool:
    try:
        return (await jobs.snapshot(owner, job_id)).job.open
    except NotFound:
        return False
