"""The tasks of a map, and the commands that start them or send them back to work."""

from collections.abc import Sequence

from towpath_graphs.runtime.context import RunContext
from towpath_graphs.tasks.state import Tasks, TrackedTask, after_command, launched
from towpath_store.commands import TaskCommand, TaskLaunch, derive_id
from towpath_store.map_request import BATCH_WORKER, Batch
from towpath_store.tables.map_store import MapStore
from towpath_store.tables.records import Manifest, batch_id

LAUNCHES_IN_A_COMMAND = 200
TRACKED_CHARS = 200
GO_ON = "Some of the rows have changed. Go on."


async def launch(run: RunContext, launches: Sequence[TaskLaunch]) -> Tasks:
    """Task ids follow from their places in the map, so doing this again starts nothing twice."""
    for start in range(0, len(launches), LAUNCHES_IN_A_COMMAND):
        some = list(launches[start : start + LAUNCHES_IN_A_COMMAND])
        command_id = derive_id(run.record.id, "launch", some[0].id)
        command = TaskCommand(id=command_id, sender=run.record.id, order=(0, start), kind="launch", launches=some)
        await run.job_store.put_command(command)
    return {each.id: launched(each.id, each.worker, each.description[:TRACKED_CHARS]) for each in launches}


async def send_back(run: RunContext, task: TrackedTask, text: str) -> Tasks:
    """Send a task that has ended a message, once for each of its outcomes."""
    command_id = derive_id(run.record.id, "again", task["task_id"], task.get("heard"))
    await run.job_store.put_command(
        TaskCommand(id=command_id, sender=run.record.id, order=(1, 0), kind="update", task=task["task_id"], text=text)
    )
    return {task["task_id"]: after_command(task, "running", command_id)}


async def start_batches(run: RunContext, store: MapStore, manifest: Manifest, tasks: Tasks) -> Tasks:
    """Start the batches that do not exist, and again those whose rows have changed since they ended."""
    launches, again = [], Tasks()
    ends, unit = [*manifest.starts[1:], manifest.total], "Rows" if manifest.source else "Files"
    for number, count in enumerate(manifest.pending):
        if count and (task_id := batch_id(store.id, number)) not in tasks:
            launches.append(
                TaskLaunch(
                    id=task_id,
                    worker=BATCH_WORKER,
                    graph_id=run.record.graph_id,
                    description=f"{unit} {manifest.starts[number] + 1:,} to {ends[number]:,}",
                    update_strategy="enqueue",
                    batch=Batch(page=number, items=count, width=min(manifest.width, count)),
                )
            )
        elif count and manifest.request.table_of:
            record = await run.job_store.task(task_id)
            rows = await store.rows(manifest, number, {task_id: record}.get)
            if any(row.status == "pending" for row in rows):
                again |= await send_back(run, tasks[task_id], GO_ON)
    return again | await launch(run, launches)
