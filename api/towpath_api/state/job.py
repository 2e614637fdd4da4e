"""Decides a job's next revision from its records and the observations.

The job's status follows its supervisor's task record, so every way to end a job closes that record. Any task that is
open beneath a closed one is stopped.
"""

import heapq
from collections import Counter

from towpath.models.job import JobError, Progress, Status
from towpath.models.table import RowCounts
from towpath.settings import OUTAGE_SECONDS
from towpath_api.state import provider_waits, spending, supervisor_result, task
from towpath_api.state.commands import apply_command
from towpath_api.state.observations import Observations, unexpected
from towpath_api.state.outbox import add_messages
from towpath_api.state.plan import create_planned_tasks, lacks_planned_tasks
from towpath_api.state.retry import finish_partly_stored_retry
from towpath_api.state.snapshot import JobUpdate
from towpath_api.state.stages import follow_needs
from towpath_api.state.status_text import status_text
from towpath_api.state.task_index import queue_place
from towpath_api.state.transitions import reopen, request_run, set_phase, stop
from towpath_store.outcome import row_counts
from towpath_store.task_record import STOPPED


def advance(
    update: JobUpdate, observations: Observations, request_seconds: float, outage_seconds: float = OUTAGE_SECONDS
) -> None:
    """Take the next step. Running it again on the same observations changes nothing."""
    for thread_id, report in observations.reports.items():
        if record := update.snapshot.find(thread_id):
            task.apply_report(update, record, report)
    supervisor_done = _observe(update, observations)
    provider_waits.give_up(update, outage_seconds)
    if observations.workers is not None and lacks_planned_tasks(update.snapshot):
        create_planned_tasks(update, observations.workers)
    for command in sorted(observations.commands, key=lambda command: command.order):
        apply_command(update, command)
    spending.count_usage(update)
    spending.enforce_budgets(update, observations)
    if supervisor_done:
        supervisor_result.finish(update, observations.gate_result)
    keep_deadlines(update, request_seconds)
    follow_needs(update)  # a skipped task is an outcome to wake for
    for record in [record for record in update.snapshot.active if record.park]:
        task.wake(update, record)
    settle(update)


def keep_deadlines(update: JobUpdate, request_seconds: float) -> None:
    """Stop whatever is out of time. It needs no observations, so it can be done when they cannot be gathered."""
    for record in update.snapshot.active:
        task.enforce_time_limits(update, record, request_seconds)
    _enforce_deadline(update)


def settle(update: JobUpdate) -> None:
    """Stop what has lost its parent, give out free slots and update the job record. Every change ends here."""
    finish_partly_stored_retry(update)
    _follow_parents(update)
    follow_needs(update)
    _fill_slots(update)
    job = update.job
    job.provider_wait = provider_waits.longest(update.snapshot)
    total = len(update.tasks)
    job.progress = Progress(done=total - update.snapshot.index.open_children.total(), total=total)
    rows = update.snapshot.index.rows + Counter(row_counts(job.supervisor))
    job.rows = RowCounts(**rows) if rows["total"] else None
    status = _status(update)
    if status not in ("queued", "running") and (status != job.status or _newly_asked(update)):
        add_messages(update, status)
    job.status, job.works_meanwhile = status, status == "needs_input" and _works(update)
    job.finished_at = None if job.open else job.finished_at or update.now
    job.error = job.supervisor.error if status == "failed" else None
    job.activity = status_text(update.snapshot)


def _observe(update: JobUpdate, observations: Observations) -> bool:
    supervisor_done = False
    for seen in observations.threads:
        record = update.snapshot.find(seen.thread_id)
        if record is None or not record.open or record.generation != seen.generation:
            continue  # it has been given another run request, or been stopped, since
        if record.run_requests and seen.state not in ("refused", "unreachable"):
            continue
        if record.parent is None and supervisor_result.is_outdated(update, seen.failure):
            supervisor_result.restart(update, "It blamed a task that has not failed.")
            continue
        try:
            task.observe(update, record, seen, observations.reports.get(record.id))
        except (ValueError, TypeError, LookupError) as error:  # such as an interrupt that is not in the protocol's form
            failure = unexpected(record, error)
            stop(update, update.edit(record), "failed", JobError(code=failure.code, message=failure.message))
        supervisor_done |= record.parent is None and seen.state == "done"
    return supervisor_done


def _enforce_deadline(update: JobUpdate) -> None:
    limit = update.job.limits.max_seconds
    status = _status(update)
    clock_runs = status in ("queued", "running") or (status == "needs_input" and _works(update))
    if clock_runs and update.reached(update.now + limit - update.seconds):
        message = f"The job ran out of time: its limit max_seconds is {limit:g}."
        stop(
            update,
            update.job.supervisor,
            "failed",
            JobError(code="deadline_exceeded", message=message, limit="max_seconds"),
        )


def _follow_parents(update: JobUpdate) -> None:
    """A task stops when its parent ends, and goes on when its parent does. One walk in launch order reaches all."""
    index, find = update.snapshot.index, update.snapshot.find
    orphaned = any(not parent.open for parent in filter(None, map(find, index.open_children)))
    if not (orphaned or any(parent.open for parent in filter(None, map(find, index.stopped_children)))):
        return
    for each in [each for each in update.tasks.values() if each.open or each.stopped]:
        if (parent := update.snapshot.find(each.parent or "")) is None or parent.open == each.open:
            continue
        if parent.open:
            request_run(update, reopen(update, each), "continue")
        else:
            why = "The task that started it ended." if update.job.supervisor.open else "The job ended."
            stop(update, each, "cancelled", JobError(code=STOPPED, message=why))


def _fill_slots(update: JobUpdate) -> None:
    """A task holds a slot only while it runs, so a supervisor that waits never blocks the tasks it waits for.

    One that waits for a provider keeps its place, or every task behind it would start only to wait as well.
    """
    supervisor, *active = update.snapshot.active
    if supervisor.phase == "queued" and update.job.reading is None and update.reached(supervisor.not_before):
        set_phase(update, supervisor, "running")
    index = update.snapshot.index
    most = update.job.limits.max_parallel
    free = max(most - index.slots_taken, 0)
    held = sorted(queue_place(record) for record in active if record.phase == "queued" and not record.waits)
    for *_, task_id in heapq.merge(held, index.backlog[:free]):
        record = update.tasks[task_id]
        if free > 0 and (update.reached(record.not_before) or record.wait):
            free -= min(record.slots, most)  # a batch that does not fit keeps back the tasks behind it
            if free >= 0 and record.not_before <= update.now:
                set_phase(update, record, "running")


def _works(update: JobUpdate) -> bool:
    """Whether anything will go on without an answer."""
    return bool(update.snapshot.index.working_children) or update.job.supervisor.phase in ("queued", "running")


def _newly_asked(update: JobUpdate) -> bool:
    return any(
        record.phase == "asking" and record.notify_revision == update.revision for record in update.snapshot.active
    )


def _status(update: JobUpdate) -> Status:
    supervisor = update.job.supervisor
    if supervisor.phase in ("succeeded", "failed", "cancelled"):
        return supervisor.phase
    active = update.snapshot.active
    if any(record.phase == "asking" for record in active):
        return "needs_input"
    begun = update.job.progress.done or any(
        record.generation > 1 or (record.run_id and not record.awaiting_slot) for record in active
    )
    return "running" if begun else "queued"
