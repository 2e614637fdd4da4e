"""Tells a supervisor how its tasks stand: the whole table at first and after each compaction, and then the changes."""

from collections.abc import Mapping, Sequence
from itertools import takewhile
from typing import Any, cast
from zlib import crc32

from langchain.agents.middleware import ModelRequest
from langchain_core.messages import AIMessage, AnyMessage, HumanMessage, ToolMessage

from towpath.models.spec import Limits
from towpath_graphs.compaction.compactor import Compactor
from towpath_graphs.compaction.history import is_summary
from towpath_graphs.model.notices import notice, told_in
from towpath_graphs.model.resolve import window_of
from towpath_graphs.runtime.context import current_run, inline_name
from towpath_graphs.tasks.state import TrackedTask, tasks_of
from towpath_graphs.tasks.table import TABLE_FILE, render_changes, render_every_task, render_task_table

TASKS = "tasks"
USUAL_MAX_TASKS = Limits().max_tasks


async def table_notices(
    compactor: Compactor, request: ModelRequest[Any], view: Sequence[AnyMessage]
) -> list[HumanMessage]:
    """At most one notice. It records a checksum of each task that it covers, from which the next finds the changes."""
    if inline_name() or not (run := await current_run()):
        return []
    earlier, compacted = told_in(view, TASKS), not view or is_summary(view[0])
    if view and isinstance(view[-1], ToolMessage) and (earlier or not compacted):
        return []  # Only the model's own calls have changed anything, and it has their results.
    state = cast(Mapping[str, Any], request.state)
    tasks, job, window = tasks_of(state), await run.job(), window_of(request.model)
    allowance = max(job.limits.max_tasks - max(len(tasks), job.progress.total), 0)
    known = {task_id: checksum for told in earlier for task_id, checksum in told["tasks"].items()}
    changed = {task_id: task for task_id, task in tasks.items() if known.get(task_id) != _checksum(task)}
    if earlier:
        if not changed and allowance == earlier[-1]["allowance"]:
            return []
        table = render_changes(tasks, changed, _unanswered_text(view), window, allowance)
    else:
        plan = (state.get("todos") or []) if compacted else []
        if not (tasks or plan or job.limits.max_tasks < USUAL_MAX_TASKS):
            return []
        table = render_task_table(tasks, window, allowance, plan)
    if names_file := table.partial or any(told["names_file"] for told in earlier):
        await compactor.save(TABLE_FILE, render_every_task(tasks))
    checksums = {task_id: _checksum(task) for task_id, task in changed.items()}
    return [notice(TASKS, table.text, {"tasks": checksums, "allowance": allowance, "names_file": names_file})]


def _checksum(task: TrackedTask) -> int:
    """A change from pending to running does not count, because the model has no use for it."""
    status = "running" if task["status"] == "pending" else task["status"]
    return crc32(f"{status} {task.get('heard', '')}".encode())


def _unanswered_text(view: Sequence[AnyMessage]) -> str:
    return "".join(message.text for message in takewhile(lambda each: not isinstance(each, AIMessage), reversed(view)))
