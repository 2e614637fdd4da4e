"""Which tasks a retry restarts. The action and the page's button both go by this."""

from collections import defaultdict

from towpath_api.state.snapshot import JobSnapshot
from towpath_store.task_record import TaskRecord


def restarted_by(snapshot: JobSnapshot, task: TaskRecord | None = None) -> list[TaskRecord]:
    """The tasks that go on when the job is retried, or only `task` is. Parents come before their children.

    A task that was cancelled by itself stays cancelled. Retrying one task of a failed job restarts all that the
    failure stopped. In a cancelled job, the cancel holds for all the others.
    """
    children_of: defaultdict[str | None, list[TaskRecord]] = defaultdict(list)
    for each in snapshot.tasks.values():
        children_of[each.parent].append(each)
    job, found = snapshot.job, [task] if task else []
    if task is None or job.status == "failed":
        own = children_of[job.id]
        # A plan that has lost every task to a cancel has failed for that, and has nothing else to go on with.
        nothing_else = task is None and job.error and job.error.code == "task_failed" and all(map(_cancelled, own))
        found += [each for each in own if each is not task and (_goes_on(each) or nothing_else)]
    for parent in found:  # the list grows as it is read
        found += filter(_goes_on, children_of[parent.id])
    return found


def _cancelled(task: TaskRecord) -> bool:
    return task.error is not None and task.error.code == "cancelled"


def _goes_on(task: TaskRecord) -> bool:
    return task.error is not None and not _cancelled(task)
