"""deepagents' five async-task tools, with the same names and arguments.

They call no host. They store a command for the reconciler under an id derived from the call, so a replayed
step asks for the same thing again, and it happens once.
"""

import json
from collections.abc import Sequence
from typing import Any

from deepagents import AsyncSubAgent
from deepagents.middleware import async_subagents as stock
from langchain.tools import ToolRuntime
from langchain_core.messages import AIMessage, ToolMessage
from langchain_core.tools import BaseTool, StructuredTool, ToolException
from langgraph.types import Command

from towpath_graphs import prompts
from towpath_graphs._compat import first_messages
from towpath_graphs.runtime.context import RunContext, current_run
from towpath_graphs.tasks.state import (
    OPEN,
    Tasks,
    TrackedTask,
    after_command,
    launched,
    outcome_of,
    refreshed,
    tasks_of,
)
from towpath_graphs.tasks.updates import read_task_records
from towpath_store.commands import TaskCommand, TaskLaunch, derive_id
from towpath_store.remote_credentials import public_url
from towpath_store.task_record import TaskRecord

ToolResult = str | Command[Any]
LISTED = 200


def _launch_of(worker: AsyncSubAgent, task_id: str, description: str) -> TaskLaunch:
    """What the reconciler needs to start a task. It holds no header."""
    url = worker.get("url")
    return TaskLaunch(
        id=task_id,
        worker=worker["name"],
        graph_id=worker["graph_id"],
        url=url and public_url(url),
        description=description,
        update_strategy=worker.get("update_strategy", "interrupt"),
    )


async def _send(run: RunContext, command: TaskCommand) -> None:
    """Store a command for the reconciler."""
    await run.job_store.put_command(command)


def task_tools(workers: Sequence[AsyncSubAgent]) -> list[BaseTool]:
    """Build the five tools for these workers."""
    by_name = {worker["name"]: worker for worker in workers}

    async def start_async_task(description: str, subagent_type: str, runtime: ToolRuntime) -> ToolResult:
        if not (worker := by_name.get(subagent_type)):
            raise ToolException(f"There is no worker named {subagent_type!r}. The workers are: {', '.join(by_name)}.")
        if not description.strip():
            raise ToolException("A task needs a description.")
        run = await job_run()
        command = command_for(run, runtime, kind="launch")
        launch = _launch_of(worker, command.id, description)
        if worker.get("mode") == "fork":
            history = await first_messages(worker, runtime, description)
            launch.history = [
                {key: value for key, value in each.items() if key != "usage_metadata"} for each in history
            ]
        command.launches = [launch]
        await _send(run, command)
        return tool_reply(
            runtime,
            f"Launched async subagent. task_id: {launch.id}",
            {launch.id: launched(launch.id, launch.worker, description)},
        )

    listing = "\n".join(f"- {name}: {worker['description']}" for name, worker in by_name.items())
    return [
        StructuredTool.from_function(
            coroutine=call, description=text, args_schema=schema, infer_schema=False, handle_tool_error=True
        )
        for call, schema, text in (
            (start_async_task, stock.StartAsyncTaskSchema, prompts.START_TASK.format(workers=listing)),
            (check_async_task, stock.CheckAsyncTaskSchema, "Get a task's status, and its result or error."),
            (update_async_task, stock.UpdateAsyncTaskSchema, "Send a task new instructions, even after it has ended."),
            (cancel_async_task, stock.CancelAsyncTaskSchema, "Stop a task that is no longer needed."),
            (list_async_tasks, stock.ListAsyncTasksSchema, "List tasks with their current statuses."),
        )
    ]


async def check_async_task(task_id: str, runtime: ToolRuntime) -> ToolResult:
    task, record = await _look_up(task_id, runtime)
    if task is None:
        return _unknown(task_id)
    report = {"status": task["status"], "thread_id": task["thread_id"]}
    if record and (key := {"success": "result", "error": "error", "waiting": "question"}.get(task["status"])):
        report[key] = outcome_of(record)
        if record.result_chars > len(report[key]):
            report["note"] = f"Cut short. The full result is in /{record.result_file}."
    return tool_reply(runtime, json.dumps(report, ensure_ascii=False), {task["task_id"]: task})


async def update_async_task(task_id: str, message: str, runtime: ToolRuntime) -> ToolResult:
    task, record = await _look_up(task_id, runtime)
    if task is None:
        return _unknown(task_id)
    if record and record.map:
        return "Not sent: a map takes no messages. Start another, which reuses the answers that still hold."
    if task["status"] == "waiting":
        return "Not sent: the task is waiting for the user's answer, and a message would drop its question."
    run = await job_run()
    command = command_for(run, runtime, kind="update", task=task["task_id"], text=message)
    await _send(run, command)
    return tool_reply(
        runtime,
        f"Updated async subagent. task_id: {command.task}",
        {command.task: after_command(task, "running", command.id)},
    )


async def cancel_async_task(task_id: str, runtime: ToolRuntime) -> ToolResult:
    task, _ = await _look_up(task_id, runtime)
    if task is None:
        return _unknown(task_id)
    if task["status"] not in OPEN:
        return f"The task has already ended, with status {task['status']}."
    run = await job_run()
    command = command_for(run, runtime, kind="cancel", task=task["task_id"])
    await _send(run, command)
    return tool_reply(
        runtime,
        f"Cancelled async subagent task: {command.task}",
        {command.task: after_command(task, "cancelled", command.id)},
    )


async def list_async_tasks(runtime: ToolRuntime, status_filter: str | None = None) -> ToolResult:
    tasks = dict(tasks_of(runtime.state))
    for record in await read_task_records(await job_run(), since=runtime.state.get("job_seen", 0)):
        if record.id in tasks:
            tasks[record.id] = refreshed(tasks[record.id], record)
    # The state is left alone: an outcome that is only listed here has not been reported to the model yet.
    found = [task for task in tasks.values() if status_filter in (None, "all", task["status"])]
    lines = [f"- task_id: {task['task_id']}  agent: {task['agent_name']}  status: {task['status']}" for task in found]
    more = f"\n{len(lines) - LISTED} more. Each has a folder in /tasks/." if len(lines) > LISTED else ""
    return f"{len(lines)} tracked task(s):\n" + "\n".join(lines[:LISTED]) + more


async def job_run() -> RunContext:
    if (run := await current_run()) is None:
        raise RuntimeError("A supervisor can start tasks only inside a job.")
    return run


async def _look_up(task_id: str, runtime: ToolRuntime) -> tuple[TrackedTask | None, TaskRecord | None]:
    if (task := tasks_of(runtime.state).get(task_id.strip())) is None:
        return None, None
    run = await job_run()
    if (record := await run.job_store.task(task["task_id"])) is None:
        return task, None
    return refreshed(task, record), record


def command_for(run: RunContext, runtime: ToolRuntime, **fields: Any) -> TaskCommand:
    """A command whose id comes from the step and the call. Models repeat call ids, even within one message."""
    reply = next(message for message in reversed(runtime.state["messages"]) if isinstance(message, AIMessage))
    place = next((n for n, call in enumerate(reply.tool_calls) if call["id"] == runtime.tool_call_id), 0)
    metadata = runtime.config["metadata"]
    command_id = derive_id(run.record.id, metadata["langgraph_step"], metadata["langgraph_path"], runtime.tool_call_id)
    return TaskCommand(id=command_id, sender=run.record.id, order=(metadata["langgraph_step"], place), **fields)


def tool_reply(runtime: ToolRuntime, text: str, tasks: Tasks) -> Command[Any]:
    return Command(update={"messages": [ToolMessage(text, tool_call_id=runtime.tool_call_id)], "async_tasks": tasks})


def _unknown(task_id: str) -> str:
    return f"No tracked task found for task_id: {task_id!r}"
