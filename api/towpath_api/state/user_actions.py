"""What the user can do to a job. Each of these either changes the job update or raises a `Problem`."""

from collections import defaultdict
from typing import Any, Literal

from towpath.models.job import JobError
from towpath.models.spec import Limits
from towpath_api.errors import Conflict, NotFound
from towpath_api.state.snapshot import JobUpdate
from towpath_api.state.transitions import add_event, reopen, request_run, stop
from towpath_store.budget import budget_failure
from towpath_store.job_record import UserMessage
from towpath_store.task_record import TaskRecord

MOST_MESSAGES = 500
REMEMBERED_ANSWERS = 200
CANCELLED = JobError(code="cancelled", message="You cancelled it.")


def cancel(update: JobUpdate) -> None:
    """End the job and everything in it. Cancelling twice is no error."""
    if update.job.status != "cancelled":
        _require_open(update)
        stop(update, update.job.supervisor, "cancelled", CANCELLED)


def cancel_task(update: JobUpdate, task_id: str) -> None:
    """End one task and its own tasks. Its supervisor is told."""
    task = _task(update, task_id)
    if not task.open and task.phase != "cancelled":
        raise Conflict(f"The task has already {task.phase}.")
    stop(update, task, "cancelled", CANCELLED)


def retry(update: JobUpdate, limits: Limits | None = None) -> None:
    """Go on with a failed or cancelled job. Finished tasks are kept, and the others continue from their checkpoints."""
    job = update.job
    if job.status not in ("failed", "cancelled"):
        raise Conflict(f"Only a failed or cancelled job can be retried, and this one is {job.status}.")
    _set_limits(update, limits)
    out_of_budget = job.error is not None and job.error.code == "budget_exceeded"
    if failure := budget_failure(job.usage, job.limits, another_call=out_of_budget):
        raise Conflict(f"{failure.message} Retry it with a higher limit.")
    job.retry_count, job.restarts = job.retry_count + 1, 0
    _continue(update, job.supervisor)


def retry_task(update: JobUpdate, task_id: str, limits: Limits | None = None) -> None:
    """Go on with one failed or cancelled task. If its job has failed, the job goes on too."""
    task = _task(update, task_id)
    if task.phase not in ("failed", "cancelled"):
        raise Conflict("Only a failed or cancelled task can be retried.")
    if update.job.status == "succeeded":
        raise Conflict("The job has succeeded. Start a follow-up job with `after`.")
    parent = update.snapshot.find(task.parent or "")
    if parent and not parent.open and parent.parent is not None:
        raise Conflict(f"The task that started it has ended. Retry that one: {parent.id}.")
    _set_limits(update, limits)
    _continue(update, task)
    if not update.job.open:
        retry(update)


def add_message(update: JobUpdate, kind: Literal["message", "compact"], text: str = "") -> None:
    """Put something in the supervisor's inbox. It is read before the next model call, and before any delivery."""
    _require_open(update)
    if update.base.job_request.spec.map:
        raise Conflict("A map has no supervising model, so there is nothing to steer or compact.")
    if update.job.model is None:
        raise Conflict("This job has no model, so there is nothing to steer or compact.")
    if len(update.job.inbox) >= MOST_MESSAGES:
        raise Conflict(f"A job takes at most {MOST_MESSAGES} messages.")
    update.job.inbox.append(UserMessage(kind=kind, text=text, at=update.now, revision=update.revision))


def answer(update: JobUpdate, request_id: str, value: Any) -> None:
    """Store an answer that has been checked. The thread is resumed, by interrupt id, once all is answered."""
    for record in update.snapshot.records:
        if request_id in record.answered:
            raise Conflict("That request has already been answered.")
        if question := next((each for each in record.questions if each.id == request_id), None):
            record = update.edit(record)
            record.answers[question.interrupt_id] = value
            record.answered = [*record.answered[-REMEMBERED_ANSWERS:], request_id]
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


def _set_limits(update: JobUpdate, limits: Limits | None) -> None:
    if limits:
        update.job.limits = update.job.limits.model_copy(update=limits.model_dump(exclude_unset=True))


def _continue(update: JobUpdate, root: TaskRecord) -> None:
    """Go on with a task or the supervisor, and with whatever beneath it did not finish."""
    children_of = defaultdict(list)
    for task in update.tasks.values():
        children_of[task.parent].append(task)
    waiting = [root]
    while waiting:
        record = reopen(update, waiting.pop())
        record.attempts += record.run_id is not None
        add_event(update, record, "retry", "You retried it.")
        request_run(update, record, "continue")
        children = children_of[record.id]
        nothing_worked = not any(child.phase == "succeeded" for child in children)
        waiting += [
            child for child in children if child.error and (child.error.code != CANCELLED.code or nothing_worked)
        ]


def _task(update: JobUpdate, task_id: str) -> TaskRecord:
    if (task := update.tasks.get(task_id)) is None:
        raise NotFound(f"The job has no task {task_id!r}.")
    return task


def _require_open(update: JobUpdate) -> None:
    if not update.job.open:
        raise Conflict(f"The job has already ended: it is {update.job.status}.")
