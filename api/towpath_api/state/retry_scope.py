"""Which tasks a retry restarts. The action and the page's button both go by this."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

from towpath_api.state.snapshot import JobSnapshot
from towpath_store.job_record import JobRecord
from towpath_store.outcome import has_failed
from towpath_store.task_record import TaskRecord


def can_retry(job: JobRecord, task: TaskRecord | None = None) -> bool:
    """Whether the task, or else the job, has ended with something left to do."""
    if job.outcome == "complete":
        return False
    if job.outcome == "partial" and (task is None or task.partial):
        return True
    return (task or job.supervisor).phase in ("failed", "cancelled")


def restarted_by(snapshot: JobSnapshot, task: TaskRecord | None = None) -> list[TaskRecord]:
    """The tasks that go on when the job is retried, or only `task` is.

    A task that was cancelled by itself stays cancelled. Retrying one task of a failed job restarts all that the
    failure stopped. In a cancelled job, the cancel holds for all the others. A task that succeeded runs again only if
    it is partial, or rests on one that runs again: one that it started, or one that it needs.
    """
    children_of: defaultdict[str | None, list[TaskRecord]] = defaultdict(list)
    for each in snapshot.tasks.values():
        children_of[each.parent].append(each)
    job, found = snapshot.job, {task.id: task} if task else {}
    if job.status == "succeeded":
        lacking = [task] if task else [each for each in snapshot.tasks.values() if has_failed(each) or each.partial]
        found = {each.id: each for first in lacking for each in _with_parents(snapshot, first)}
    elif task is None or job.status == "failed":
        own = children_of[job.id]
        # A plan that has lost every task to a cancel has failed for that, and has nothing else to go on with.
        lost_all = all(_cancelled(each) or each.skipped for each in own)
        nothing_else = task is None and job.error and job.error.code == "task_failed" and lost_all
        found |= {each.id: each for each in own if (_goes_on(each) and not each.skipped) or nothing_else}
    found |= {each.id: each for each in _needing(found, children_of[job.id])}
    parents = list(found.values())
    for parent in parents:  # the list grows as it is read
        if parent.phase != "succeeded" or task is None or parent.id == task.id:
            parents += (each for each in children_of[parent.id] if _goes_on(each) and each.id not in found)
    return parents


def _with_parents(snapshot: JobSnapshot, task: TaskRecord) -> list[TaskRecord]:
    """A task and those above it. None, if one of those was cancelled."""
    line = [task]
    while parent := snapshot.tasks.get(line[-1].parent or ""):
        line.append(parent)
    return [] if any(map(_cancelled, line[1:])) else line


def _needing(ids: Iterable[str], planned: list[TaskRecord]) -> Iterator[TaskRecord]:
    """The tasks that have ended and need any of these, directly or not."""
    needed_by = defaultdict(list)
    for each in planned:
        if not (each.open or each.stopped or _cancelled(each)):
            for need in each.needs:
                needed_by[need].append(each)
    waiting = list(ids)
    while waiting:
        for each in needed_by.pop(waiting.pop(), ()):
            waiting.append(each.id)
            yield each


def _cancelled(task: TaskRecord) -> bool:
    return task.error is not None and task.error.code == "cancelled"


def _goes_on(task: TaskRecord) -> bool:
    return task.error is not None and not _cancelled(task)
