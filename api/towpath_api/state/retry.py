"""Reopens the tasks of a retry, and their job if it has ended."""

from towpath_api.state.snapshot import JobUpdate
from towpath_api.state.transitions import CANCELLED, add_event, close, reopen, request_run, send_message
from towpath_store.task_record import TaskRecord

FINISH = (
    "The user has asked for another try at what your result left out. Tasks that failed run again by themselves. "
    "Keep what is done, and give the whole result again."
)


def apply_retry(update: JobUpdate, tasks: list[TaskRecord]) -> None:
    """Go on with these tasks, and with the supervisor if the job has ended."""
    job = update.job
    if not job.open:
        job.retry_count, job.restarts = job.retry_count + 1, 0
        if job.outcome and (gate_result := update.base.gate_result) and gate_result.receipt:
            job.replaces = gate_result.receipt.digest
    ids = {task.id for task in tasks}
    for each in tasks if job.open else [job.supervisor, *tasks]:
        had_result, record = each.phase == "succeeded", reopen(update, each)
        record.awaits_needs |= not ids.isdisjoint(record.needs)
        record.attempts += record.run_id is not None
        add_event(update, record, "retry", "The user retried it.")
        if had_result and not record.awaits_needs:
            send_message(update, record, FINISH)
        else:
            request_run(update, record, "continue")
    for left in update.children(job.supervisor):
        if left.stopped:  # it would go on with its supervisor
            close(update, left, "cancelled", CANCELLED)


def finish_partly_stored_retry(update: JobUpdate) -> None:
    """Tasks are stored before their job, so a crash in a retry can leave open tasks in a job that has ended.

    A failed or cancelled job stops them again, and the next retry goes on with them. A job that succeeded must go on
    now, because the results that it delivered are no longer in its tasks.
    """
    succeeded = update.job.status == update.job.supervisor.phase == "succeeded"
    if succeeded and update.snapshot.index.open_children and not update.job.deleting:
        apply_retry(update, [])
