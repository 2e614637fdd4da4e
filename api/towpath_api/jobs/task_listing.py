"""One page of a job's tasks."""

import heapq

from towpath.models.job import Status, TaskList
from towpath_api.errors import Invalid
from towpath_api.state.snapshot import JobSnapshot, launch_order
from towpath_api.state.views import status_of, task_of


def page_of_tasks(snapshot: JobSnapshot, status: Status | None, limit: int, cursor: str | None) -> TaskList:
    """The cursor is the last task of the page before, so a task that changes between two pages shifts no other."""
    if cursor and cursor not in snapshot.tasks:
        raise Invalid("The cursor is not the `next` of a page of this job's tasks.")
    after = launch_order(snapshot.tasks[cursor]) if cursor else (-1, "")
    matching = (
        record
        for record in snapshot.tasks.values()
        if launch_order(record) > after and status in (None, status_of(record))
    )
    found = heapq.nsmallest(limit + 1, matching, key=launch_order)
    items = [task_of(record, snapshot.job) for record in found[:limit]]
    return TaskList(items=items, next=items[-1].id if len(found) > limit else None)
