"""What a job's controls say about themselves: what a retry will restart, and how a request was answered."""

import heapq
from collections.abc import Iterable
from dataclasses import dataclass

from towpath_api.state.retry_scope import can_retry, restarted_by
from towpath_api.state.snapshot import JobSnapshot
from towpath_store.task_record import Answer, TaskRecord

NEWEST_ANSWERS = 40


@dataclass(frozen=True)
class Restart:
    """How many tasks a retry restarts, and how many that have not succeeded it leaves as they are."""

    tasks: int
    left: int

    @classmethod
    def of(cls, snapshot: JobSnapshot, task: TaskRecord | None = None) -> "Restart | None":
        """None if the task, or else the job, cannot be retried."""
        if not can_retry(snapshot.job, task) or (task and task.skipped):
            return None
        tasks, phases = restarted_by(snapshot, task), snapshot.index.phases
        return cls(len(tasks), phases["failed"] + phases["cancelled"] - sum(bool(each.error) for each in tasks))


def newest_answers(records: Iterable[TaskRecord]) -> list[Answer]:
    """For the cards that a page keeps after their requests have been answered."""
    answers = (answer for record in records for answer in record.decisions)
    return heapq.nlargest(NEWEST_ANSWERS, answers, key=lambda answer: answer.at)
