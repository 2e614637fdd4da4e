"""What makes a result partial, and how any worker says that it could not do its task."""

import re
from collections.abc import Sequence

from towpath_store.task_record import TaskRecord

BLOCKED = "blocked"
"""The error code of a job or a task whose model says that it cannot be done."""
REASON_CHARS = 2_000
SAID_PARTIAL = "The supervisor says that part of the job is not done."
_ADMISSION = re.compile(r"[\s#*]{0,20}TASK (BLOCKED|PARTIAL)\**:[\s*]*")


def blocked_reason(reply: str) -> str | None:
    """The rest of a reply that begins with `TASK BLOCKED:`."""
    if (found := _ADMISSION.match(reply)) and found[1] == "BLOCKED":
        return reply[found.end() :].strip()[:REASON_CHARS] or "It gave no reason."
    return None


def says_partial(reply: str) -> bool:
    """Whether a reply begins with `TASK PARTIAL:`."""
    return (found := _ADMISSION.match(reply)) is not None and found[1] == "PARTIAL"


def has_failed(task: TaskRecord) -> bool:
    """A task that the user or its supervisor cancelled was not wanted any more, so it has not."""
    return task.error is not None and task.error.code != "cancelled" and not (task.stopped or task.skipped)


def fails_its_rows(task: TaskRecord) -> bool:
    """Whether the rows that a task left unanswered have failed. If the job ran out of budget, they are pending."""
    return task.error is not None and task.error.code != "budget_exceeded" and not task.stopped


def row_counts(record: TaskRecord) -> dict[str, int]:
    """A record's part of the job's counts."""
    counts = dict(record.rows or {})
    if record.batch and fails_its_rows(record):
        counts["failed"] = record.batch.items - counts.get("done", 0)
    return counts


def gaps_of(tasks: Sequence[TaskRecord], own_rows_failed: int = 0) -> list[str]:
    """A sentence for each way in which these tasks leave a result partial. A map's tasks count as their rows."""
    rows = own_rows_failed + sum(row_counts(task).get("failed", 0) for task in tasks)
    of_rows = [f"{rows:,} {'row' if rows == 1 else 'rows'} failed. The table gives the cause of each."] if rows else []
    tasks = [task for task in tasks if not (rows and (task.batch or task.item is not None))]
    kinds = {
        "failed": [task for task in tasks if has_failed(task)],
        "did not start": [task for task in tasks if task.skipped],
        "delivered only a part": [task for task in tasks if task.partial and not (rows and task.map)],
    }
    return of_rows + [_sentence(found, what) for what, found in kinds.items() if found]


def _sentence(tasks: Sequence[TaskRecord], what: str) -> str:
    first = tasks[0]
    name = f"{first.plan_id or first.index + 1} ({first.worker})"
    cause = f": {' '.join(first.error.message.split())[:200]}" if first.error else "."
    if len(tasks) == 1:
        return f"Task {name} {what}{cause}"
    return f"{len(tasks):,} tasks {what}. The first is task {name}{cause}"
