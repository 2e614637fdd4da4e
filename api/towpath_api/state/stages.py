"""Makes each planned task follow the tasks that it needs."""

from collections.abc import Iterable

from towpath.models.job import JobError
from towpath_api.state.needs_index import standing_of
from towpath_api.state.snapshot import JobUpdate
from towpath_api.state.transitions import reopen, request_run, send_message, stop
from towpath_store.needs import render_results
from towpath_store.task_record import SKIPPED, TaskRecord

NAMED_NEEDS = 5
RAN_AGAIN = "Tasks that yours needs have run again. Do your task with these results, in place of the earlier ones."


def follow_needs(update: JobUpdate) -> None:
    """A task is let go when all its needs have succeeded, skipped when one has not, and waits again if that changes."""
    index = update.snapshot.index
    while index.needs.due and update.job.supervisor.open:
        record = update.edit(update.tasks[index.needs.due.pop()])
        if record.skipped:
            request_run(update, reopen(update, record), "continue")
        elif not record.awaits_needs:  # a need has been reopened before this task got a slot
            record.awaits_needs = True
        elif index.needs.of(record.id) == "met":
            _release(update, record)
        else:
            _skip(update, record)
        index.refresh(record)


def in_write_order(changed: Iterable[TaskRecord]) -> list[list[TaskRecord]]:
    """Groups of tasks to store one after another, since a write of several can be cut short with any of them stored.

    A task waits before its need is reopened, and is let go only after its needs' results are stored.
    """
    groups: list[list[TaskRecord]] = [[], [], []]
    for record in changed:
        groups[0 if record.waits else 2 if record.needs and record.open else 1].append(record)
    return [group for group in groups if group]


def waiting_for(record: TaskRecord) -> str:
    """The activity of a task that waits."""
    names = list(record.needs.values())
    more = f" and {len(names) - NAMED_NEEDS:,} more" if len(names) > NAMED_NEEDS else ""
    return f"waiting for {', '.join(names[:NAMED_NEEDS])}{more}"


def _release(update: JobUpdate, record: TaskRecord) -> None:
    """A task that has not run is given the results in its first message, and one that has in a new message."""
    record.awaits_needs = False
    if record.run_id:
        results = render_results([update.tasks[need] for need in record.needs], {})
        record.run_requests = [each for each in record.run_requests if each.payload]
        send_message(update, record, f"{RAN_AGAIN}\n\n{results}\n\n{record.description}")


def _skip(update: JobUpdate, record: TaskRecord) -> None:
    needs = filter(None, map(update.tasks.get, record.needs))
    lost = next(need for need in needs if standing_of(need) == "lost")
    how = "failed" if lost.phase == "failed" else "did not start" if lost.skipped else "was cancelled"
    stop(update, record, "cancelled", JobError(code=SKIPPED, message=f"It needs {lost.plan_id}, which {how}."))
