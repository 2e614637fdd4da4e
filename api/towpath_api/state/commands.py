"""Applies a supervisor's commands to the job. Applying the same command twice changes nothing."""

from itertools import count

from towpath.models.job import JobError
from towpath_api.state.snapshot import JobUpdate
from towpath_api.state.transitions import reopen, request_run, send_message, stop
from towpath_store.commands import TaskCommand
from towpath_store.task_record import TaskRecord


def apply_command(update: JobUpdate, command: TaskCommand) -> None:
    """Launch, update or cancel the tasks that the command names."""
    if (sender := update.snapshot.find(command.sender)) is None:
        return
    if command.kind == "launch":
        _launch(update, sender, command)
    elif (
        (task := update.tasks.get(command.task))
        and task.parent == sender.id
        and command.id not in task.applied_commands
    ):
        task = update.edit(task)
        task.applied_commands.append(command.id)
        if command.kind == "cancel":
            stop(update, task, "cancelled", JobError(code="cancelled", message="The supervisor cancelled it."))
        else:
            send_message(update, task if task.open else reopen(update, task), command.text)


def _launch(update: JobUpdate, sender: TaskRecord, command: TaskCommand) -> None:
    """A write that was cut short may have stored only the later tasks, so each new one takes the first free place."""
    taken = {task.index for task in update.tasks.values()}
    free = (index for index in count() if index not in taken)
    for launch in command.launches:
        if launch.id in update.tasks:
            continue
        task = TaskRecord(**launch.model_dump(), parent=sender.id, index=next(free))
        if len(update.tasks) >= update.job.limits.max_tasks:
            stop_at_max_tasks(update)
            return
        request_run(update, task, "start")


def stop_at_max_tasks(update: JobUpdate) -> None:
    """Fail a job that wants more tasks than it may have."""
    message = f"The job asked for more than {update.job.limits.max_tasks} tasks, which is its limit max_tasks."
    stop(update, update.job.supervisor, "failed", JobError(code="budget_exceeded", message=message, limit="max_tasks"))
