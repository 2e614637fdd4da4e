"""What the user can do to a job. Each of these either changes the job update or raises a `Problem`."""

from typing import Any, Literal

from towpath.models.approval import Approval
from towpath.models.spec import Limits
from towpath_api.errors import Conflict, NotFound
from towpath_api.state.retry import apply_retry
from towpath_api.state.retry_scope import can_retry, restarted_by
from towpath_api.state.snapshot import JobUpdate
from towpath_api.state.transitions import CANCELLED, close, request_run, stop
from towpath_store.budget import budget_failure
from towpath_store.job_record import UserMessage
from towpath_store.receipts import canonical_sha256
from towpath_store.task_record import Answer, Control, TaskRecord

MOST_MESSAGES = 500
REMEMBERED_ANSWERS = 200


def cancel(update: JobUpdate, by: str | None = None) -> None:
    """End the job and everything in it. Cancelling twice is no error."""
    if update.job.status != "cancelled":
        _require_open(update)
        stop(update, update.job.supervisor, "cancelled", CANCELLED)
        _record(update, update.job.supervisor, "cancel", by)


def cancel_task(update: JobUpdate, task_id: str, by: str | None = None) -> None:
    """End one task and its own tasks. Its supervisor is told."""
    task = _task(update, task_id)
    if not task.open and task.phase != "cancelled":
        raise Conflict(f"The task has already {task.phase}.")
    if task.open or task.stopped:
        _record(update, task, "cancel", by)
    stop(update, task, "cancelled", CANCELLED)
    if task.stopped:  # it has ended with its parent, and would go on with it
        close(update, task, "cancelled", CANCELLED)


def retry(update: JobUpdate, limits: Limits | None = None, by: str | None = None) -> None:
    """Go on with a failed, cancelled or partial job. Finished tasks are kept, and the others continue."""
    if not can_retry(update.job):
        state = f"{update.job.status} and complete" if update.job.outcome else update.job.status
        raise Conflict(f"Only a failed or cancelled job can be retried, or a partial one, and this one is {state}.")
    _set_limits(update, limits)
    _require_budget(update)
    apply_retry(update, restarted_by(update.snapshot))
    _record(update, update.job.supervisor, "retry", by)


def retry_task(update: JobUpdate, task_id: str, limits: Limits | None = None, by: str | None = None) -> None:
    """Go on with one failed or cancelled task. If its job has ended, the job goes on too."""
    task = _task(update, task_id)
    if update.job.outcome == "complete":
        raise Conflict("The job has succeeded. Start a follow-up job with `after`.")
    if not can_retry(update.job, task):
        raise Conflict("Only a failed or cancelled task can be retried.")
    if task.skipped and task.error:
        raise Conflict(f"{task.error.message} Retry that one, and this one follows.")
    parent = update.snapshot.find(task.parent or "")
    restarted = restarted_by(update.snapshot, task)
    if parent and parent.parent and not (parent.open or any(each.id == parent.id for each in restarted)):
        raise Conflict(f"The task that started it has ended. Retry that one: {parent.id}.")
    _set_limits(update, limits)
    _require_budget(update)
    apply_retry(update, restarted)
    _record(update, task, "retry", by)


def add_message(update: JobUpdate, kind: Literal["message", "compact"], text: str = "", by: str | None = None) -> None:
    """Put something in the supervisor's inbox. It is read before the next model call, and before any delivery."""
    _require_open(update)
    if update.base.job_request.spec.map:
        raise Conflict("A map has no supervising model, so there is nothing to steer or compact.")
    if update.job.model is None:
        raise Conflict("This job has no model, so there is nothing to steer or compact.")
    if len(update.job.inbox) >= MOST_MESSAGES:
        raise Conflict(f"A job takes at most {MOST_MESSAGES} messages.")
    update.job.inbox.append(UserMessage(kind=kind, text=text, at=update.now, by=by, revision=update.revision))


def answer(update: JobUpdate, request_id: str, value: Any, by: str | None = None) -> None:
    """Store an answer that has been checked. The thread is resumed, by interrupt id, once all is answered."""
    for record in update.snapshot.records:
        if request_id in record.answered:
            raise Conflict("That request has already been answered.")
        if question := next((each for each in record.questions if each.id == request_id), None):
            record = update.edit(record)
            record.answers[question.interrupt_id] = value
            record.answered = [*record.answered[-REMEMBERED_ANSWERS:], request_id]
            approval = Approval.of(question.value)
            record.decisions.append(
                Answer(
                    request_id=request_id,
                    at=update.now,
                    by=by,
                    value=value if approval else None,
                    actions=[action.name for action in approval.actions] if approval else [],
                    asked=[canonical_sha256(action.args) for action in approval.actions] if approval else [],
                    calls=question.calls,
                )
            )
            if len(record.answers) == len(record.questions):
                request_run(update, record, "resume", dict(record.answers))
            return
    _require_open(update)
    raise NotFound(f"The job has no open request {request_id!r}.")


def delete(update: JobUpdate, ended_before: float | None = None) -> None:
    """Hide the job and stop it. The reconciler then removes everything that it owned."""
    if ended_before is not None and (update.snapshot.live or (update.job.finished_at or update.now) >= ended_before):
        raise Conflict("The job is not old enough to be deleted.")
    stop(update, update.job.supervisor, "cancelled", CANCELLED)
    update.job.deleting, update.job.webhook, update.job.pending_webhooks = True, None, []


def _record(update: JobUpdate, record: TaskRecord, kind: Literal["cancel", "retry"], by: str | None) -> None:
    update.edit(record).controls.append(Control(kind=kind, at=update.now, by=by))


def _set_limits(update: JobUpdate, limits: Limits | None) -> None:
    if limits:
        update.job.limits = update.job.limits.model_copy(update=limits.model_dump(exclude_unset=True))


def _require_budget(update: JobUpdate) -> None:
    job = update.job
    if not job.open:
        out_of_budget = job.error is not None and job.error.code == "budget_exceeded"
        if failure := budget_failure(job.usage, job.limits, another_call=out_of_budget):
            raise Conflict(f"{failure.message} Retry it with a higher limit.", f"limits.{failure.limit}")


def _task(update: JobUpdate, task_id: str) -> TaskRecord:
    if (task := update.tasks.get(task_id)) is None:
        raise NotFound(f"The job has no task {task_id!r}.")
    return task


def _require_open(update: JobUpdate) -> None:
    if not update.job.open:
        raise Conflict(f"The job has already ended: it is {update.job.status}.")
