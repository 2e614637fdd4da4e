"""One log line for each change of a job's status and for the end of each task, with their ids as fields."""

import logging
from collections.abc import Sequence

from towpath_api.state.snapshot import JobSnapshot
from towpath_store.task_record import TaskRecord

log = logging.getLogger("towpath_api.jobs")


def log_changes(before: JobSnapshot, after: JobSnapshot, changed: Sequence[TaskRecord]) -> None:
    if not log.isEnabledFor(logging.INFO):
        return
    job = after.job
    for task in changed:
        if not task.open and ((was := before.find(task.id)) is None or was.open):
            fields = _fields(after, task, task.phase) | {"task_id": task.id, "worker": task.worker}
            log.info("Task %s of job %s: %s", task.id, job.id, task.phase, extra=fields)
    if job.status != before.job.status:
        log.info("Job %s: %s", job.id, job.status, extra=_fields(after, job.supervisor, job.status))


def _fields(snapshot: JobSnapshot, record: TaskRecord, status: str) -> dict[str, str | None]:
    cause = {"error_code": record.error.code} if record.error else {}
    return {"job_id": snapshot.job.id, "run_id": record.run_id, "owner": snapshot.job.owner, "status": status, **cause}
