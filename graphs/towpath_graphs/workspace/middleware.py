"""Gives a worker's tool calls their task's workspace, and makes the task's patch when it ends."""

from collections.abc import Awaitable, Callable
from typing import Any

from langchain.agents.middleware import AgentMiddleware, ToolCallRequest
from langchain_core.messages import ToolMessage
from langgraph.runtime import Runtime
from langgraph.types import Command

from towpath_graphs.runtime.context import current_run
from towpath_graphs.runtime.errors import RunFailed, record_failure
from towpath_graphs.runtime.resources import RunResources
from towpath_graphs.sandbox.base import SandboxUnavailable
from towpath_graphs.sandbox.choice import Sandboxes
from towpath_graphs.workspace.kept_files import PATCH
from towpath_graphs.workspace.patches import NoPatch, make_patch
from towpath_graphs.workspace.workspace import Workspace, current_workspace
from towpath_store.files.job_path import JobPath
from towpath_store.redaction import redact
from towpath_store.telemetry import RunFailure


def sandbox_failure(error: SandboxUnavailable) -> RunFailure:
    """Trying again would not help until the operator has mended the cause."""
    return RunFailure(code="sandbox_unavailable", message=redact(str(error)))


class Workspaces(AgentMiddleware[Any, Any]):
    """Its class name is stored, as the name of its node."""

    def __init__(self, sandboxes: Sandboxes) -> None:
        self._sandboxes = sandboxes
        self.open = RunResources[Workspace]()

    async def awrap_tool_call(
        self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], Awaitable[ToolMessage | Command[Any]]]
    ) -> ToolMessage | Command[Any]:
        if (run := await current_run()) is None or (of_run := self.open.of_this_run()) is None:
            return await handler(request)
        token = current_workspace.set(of_run.setdefault(run.record.id, Workspace(run, self._sandboxes)))
        try:
            return await handler(request)
        except SandboxUnavailable as error:
            raise RunFailed(sandbox_failure(error)) from error
        finally:
            current_workspace.reset(token)

    async def aafter_agent(self, state: Any, runtime: Runtime[Any]) -> None:
        if (run := await current_run()) is None:
            return
        task_id, files = run.record.id, run.job_store.files
        try:
            patch = await make_patch(files, {task_id: await run.job_store.workspace(task_id)})
        except NoPatch:  # The gate finds the same cause, and tells the supervisor.
            patch = None
        except SandboxUnavailable as error:
            raise await record_failure(sandbox_failure(error)) from error
        path = JobPath.task_file(task_id, PATCH)
        await (files.write(path, patch.content) if patch else files.remove(path))
