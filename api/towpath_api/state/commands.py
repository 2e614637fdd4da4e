"""What a supervisor's mail does to the job. Reading the same mail twice changes nothing."""

from towpath.models.job import JobError
from towpath_api.state.snapshot import Draft
from towpath_api.state.transitions import order, reopen, stop
from towpath_store.commands import Mail
from towpath_store.task_record import Entry


def heed(draft: Draft, mail: Mail) -> None:
    """Apply one piece of mail."""
    if (sender := draft.book.find(mail.sender)) is None:
        return
    if mail.kind == "launch":
        _launch(draft, sender, mail)
    elif (task := draft.tasks.get(mail.task)) and task.parent == sender.id and mail.id not in task.heeded:
        task = draft.edit(task)
        task.heeded.append(mail.id)
        if mail.kind == "cancel":
            stop(draft, task, "cancelled", JobError(code="cancelled", message="The supervisor cancelled it."))
        else:
            order(draft, task if task.open else reopen(draft, task), "message", mail.text)
            task.updates.append(task.orders[-1])


def _launch(draft: Draft, sender: Entry, mail: Mail) -> None:
    for launch in mail.launches:
        if launch.id in draft.tasks:
            continue
        task = Entry(**launch.model_dump(), parent=sender.id, index=len(draft.tasks))
        limit = draft.head.limits.max_tasks
        if len(draft.tasks) >= limit:
            message = f"The job asked for more than {limit} tasks, which is its limit max_tasks."
            stop(draft, draft.head.supervisor, "failed", JobError(code="budget_exceeded", message=message))
            return
        order(draft, task, "start")
