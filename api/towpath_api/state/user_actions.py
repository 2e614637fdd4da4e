"""What the user can do to a job. Each of these either changes the draft or raises a `Problem`."""

from collections import defaultdict
from typing import Any, Literal

from towpath.models.job import JobError
from towpath.models.spec import Limits
from towpath_api.errors import Conflict, Missing
from towpath_api.state.snapshot import Draft
from towpath_api.state.transitions import mark, order, reopen, stop
from towpath_store.budget import budget_fault
from towpath_store.job_record import Note
from towpath_store.task_record import Entry

MOST_NOTES = 500
REMEMBERED_ANSWERS = 200
CANCELLED = JobError(code="cancelled", message="You cancelled it.")


def cancel(draft: Draft) -> None:
    """End the job and everything in it. Cancelling twice is no error."""
    if draft.head.status != "cancelled":
        _require_open(draft)
        stop(draft, draft.head.supervisor, "cancelled", CANCELLED)


def cancel_task(draft: Draft, task_id: str) -> None:
    """End one task and its own tasks. Its supervisor is told."""
    task = _task(draft, task_id)
    if not task.open and task.phase != "cancelled":
        raise Conflict(f"The task has already {task.phase}.")
    stop(draft, task, "cancelled", CANCELLED)


def retry(draft: Draft, limits: Limits | None = None) -> None:
    """Go on with a failed or cancelled job. Finished tasks are kept, and the others continue from their checkpoints."""
    head = draft.head
    if head.status not in ("failed", "cancelled"):
        raise Conflict(f"Only a failed or cancelled job can be retried, and this one is {head.status}.")
    _set_limits(draft, limits)
    out_of_budget = head.error is not None and head.error.code == "budget_exceeded"
    if fault := budget_fault(head.usage, head.limits, another_call=out_of_budget):
        raise Conflict(f"{fault.message} Retry it with a higher limit.")
    head.round, head.restarts = head.round + 1, 0
    _continue(draft, head.supervisor)


def retry_task(draft: Draft, task_id: str, limits: Limits | None = None) -> None:
    """Go on with one failed or cancelled task. If its job has failed, the job goes on too."""
    task = _task(draft, task_id)
    if task.phase not in ("failed", "cancelled"):
        raise Conflict("Only a failed or cancelled task can be retried.")
    if draft.head.status == "succeeded":
        raise Conflict("The job has succeeded. Start a follow-up job with `after`.")
    parent = draft.book.find(task.parent or "")
    if parent and not parent.open and parent.parent is not None:
        raise Conflict(f"The task that started it has ended. Retry that one: {parent.id}.")
    _set_limits(draft, limits)
    _continue(draft, task)
    if not draft.head.open:
        retry(draft)


def leave_note(draft: Draft, kind: Literal["message", "compact"], text: str = "") -> None:
    """Put something in the supervisor's inbox. It is read before the next model call, and before any delivery."""
    _require_open(draft)
    if draft.head.model is None:
        raise Conflict("This job has no model, so there is nothing to steer or compact.")
    if len(draft.head.inbox) >= MOST_NOTES:
        raise Conflict(f"A job takes at most {MOST_NOTES} messages.")
    draft.head.inbox.append(Note(kind=kind, text=text, at=draft.now, revision=draft.revision))


def answer(draft: Draft, request_id: str, value: Any) -> None:
    """Store an answer that has been checked. The thread is resumed, by interrupt id, once all is answered."""
    for entry in draft.book.entries:
        if request_id in entry.answered:
            raise Conflict("That request has already been answered.")
        if question := next((each for each in entry.questions if each.id == request_id), None):
            entry = draft.edit(entry)
            entry.answers[question.interrupt_id] = value
            entry.answered = [*entry.answered[-REMEMBERED_ANSWERS:], request_id]
            if len(entry.answers) == len(entry.questions):
                order(draft, entry, "resume", dict(entry.answers))
            return
    _require_open(draft)
    raise Missing(f"The job has no open request {request_id!r}.")


def delete(draft: Draft, ended_before: float | None = None) -> None:
    """Hide the job and stop it. The reconciler then removes everything that it owned."""
    if ended_before is not None and (draft.book.live or (draft.head.finished_at or draft.now) >= ended_before):
        raise Conflict("The job is not old enough to be deleted.")
    stop(draft, draft.head.supervisor, "cancelled", CANCELLED)
    draft.head.deleting, draft.head.webhook, draft.head.announcements = True, None, []


def _set_limits(draft: Draft, limits: Limits | None) -> None:
    if limits:
        draft.head.limits = draft.head.limits.model_copy(update=limits.model_dump(exclude_unset=True))


def _continue(draft: Draft, root: Entry) -> None:
    """Go on with an entry, and with whatever beneath it did not finish."""
    children_of = defaultdict(list)
    for task in draft.tasks.values():
        children_of[task.parent].append(task)
    waiting = [root]
    while waiting:
        entry = reopen(draft, waiting.pop())
        entry.attempts += entry.run_id is not None
        mark(draft, entry, "retry", "You retried it.")
        order(draft, entry, "continue")
        children = children_of[entry.id]
        nothing_worked = not any(child.phase == "succeeded" for child in children)
        waiting += [
            child for child in children if child.error and (child.error.code != CANCELLED.code or nothing_worked)
        ]


def _task(draft: Draft, task_id: str) -> Entry:
    if (task := draft.tasks.get(task_id)) is None:
        raise Missing(f"The job has no task {task_id!r}.")
    return task


def _require_open(draft: Draft) -> None:
    if not draft.head.open:
        raise Conflict(f"The job has already ended: it is {draft.head.status}.")
