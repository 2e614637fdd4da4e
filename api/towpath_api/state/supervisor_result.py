"""Decides what follows the end of a supervisor's run. Its result counts only if the job record agrees with it."""

from towpath.models.job import JobError
from towpath_api.state.snapshot import JobUpdate
from towpath_api.state.transitions import close, request_run
from towpath_store.gate_result import CANCEL_SENT, GateResult
from towpath_store.task_record import SKIPPED, TaskRecord
from towpath_store.telemetry import RunFailure

MOST_RESTARTS = 3
"""How often in a row a supervisor is run again while no outcome or message is new to it."""


def finish(update: JobUpdate, gate_result: GateResult | None) -> None:
    """The run has succeeded. So has the job, with a receipt that knew of every message and every task's outcome."""
    supervisor = update.job.supervisor
    if not supervisor.open:
        return
    if gate_result is None or gate_result.receipt is None:
        message = "The supervisor ended without a receipt. The graph named supervisor must come from create_supervisor."
        close(update, supervisor, "failed", JobError(code="no_result", message=message))
    elif any(message.kind == "message" and message.revision > gate_result.seen for message in update.job.inbox):
        restart(update, "It had not read your last message.")
    elif disputed := _disputed(update.children(supervisor), gate_result):
        restart(update, f"It did not know how task {min(disputed)} stands.")
    else:
        # A receipt from an earlier release's graph has no outcome.
        update.job.partial = gate_result.receipt.outcome == "partial" or update.snapshot.index.phases["failed"] > 0
        close(update, supervisor, "succeeded").updates = []


def is_outdated(update: JobUpdate, failure: RunFailure | None) -> bool:
    """Whether the supervisor has failed a plan for a task that has been retried since."""
    if failure is None or failure.code != "task_failed":
        return False
    children = update.children(update.job.supervisor)
    codes = {child.error.code for child in children if child.error}
    excused = codes <= {"cancelled", SKIPPED} and any(child.phase == "succeeded" for child in children)
    return excused or any(child.open for child in children)


def restart(update: JobUpdate, why: str) -> None:
    """Run the supervisor again, to read what it missed. One that keeps missing the same thing fails the job."""
    job, supervisor = update.job, update.job.supervisor
    revisions = [
        *(message.revision for message in job.inbox),
        *(child.notify_revision for child in update.children(supervisor)),
    ]
    job.restarts = 1 if max(revisions, default=0) > job.restart_revision else job.restarts + 1
    job.restart_revision = update.revision
    if job.restarts > MOST_RESTARTS:
        text = f"The supervisor ended {job.restarts} times with a result that the job's record does not bear out."
        close(update, supervisor, "failed", JobError(code="no_result", message=f"{text} {why}"))
        return
    request_run(update, supervisor, "message", not_before=update.now + job.restarts - 1)


def _disputed(children: list[TaskRecord], gate_result: GateResult) -> set[str]:
    """The ids of the tasks on which the supervisor's state and the record differ."""
    if (known := gate_result.tasks) is None:  # from a release whose receipts did not list their tasks
        return {child.id for child in children if child.open or child.notify_revision > gate_result.seen}
    agreed = {
        child.id
        for child in children
        if (not child.open and known.get(child.id) == child.outcome_key)
        or (child.phase == "cancelled" and known.get(child.id) == CANCEL_SENT)
    }
    return {*known, *(child.id for child in children)} - agreed
