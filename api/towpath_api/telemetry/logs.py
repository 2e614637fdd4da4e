"""One log line for each change of a job's status and for the end of each task, with their ids as fields."""

import logging
from collections.abc import Sequence

from towpath_api.state.snapshot import Book
from towpath_store.task_record import Entry

log = logging.getLogger("towpath_api.jobs.jobs")


def log_changes(before: Book, after: Book, changed: Sequence[Entry]) -> None:
    if not log.isEnabledFor(logging.INFO):
        return
    head = after.head
    for task in changed:
        if not task.open and ((was := before.find(task.id)) is None or was.open):
            fields = _fields(after, task, task.phase) | {"task_id": task.id, "worker": task.worker}
            log.info("Task %s of job %s: %s", task.id, head.id, task.phase, extra=fields)
    if head.status != before.head.status:
        log.info("Job %s: %s", head.id, head.status, extra=_fields(after, head.supervisor, head.status))


def _fields(book: Book, entry: Entry, status: str) -> dict[str, str | None]:
    cause = {"error_code": entry.error.code} if entry.error else {}
    return {"job_id": book.head.id, "run_id": entry.run_id, "owner": book.head.owner, "status": status, **cause}
