"""Takes the place of deepagents' async-subagent middleware."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from deepagents import AsyncSubAgent, AsyncSubAgentMiddleware
from langchain.agents.middleware import AgentMiddleware, ModelRequest, ModelResponse, hook_config
from langchain.agents.middleware.types import ExtendedModelResponse
from langchain_core.messages import AIMessage
from langgraph.config import get_config, get_store
from langgraph.runtime import Runtime
from langgraph.types import Command, interrupt

from towpath.models.spec import PlannedTask
from towpath_graphs.model.retry_replies import Handler
from towpath_graphs.runtime.context import RunContext, current_run
from towpath_graphs.runtime.errors import RunFailed
from towpath_graphs.runtime.store import GraphStore
from towpath_graphs.tasks.state import SupervisorState, Tasks, launched, tasks_of
from towpath_graphs.tasks.tools import task_tools
from towpath_graphs.tasks.updates import read_updates
from towpath_store.commands import planned_task_id
from towpath_store.gate_result import ABANDON, ABANDONED
from towpath_store.map_request import MAP_WORKER
from towpath_store.namespaces import UNADOPTED_THREADS
from towpath_store.task_record import Park
from towpath_store.telemetry import RunFailure


def park(waiting: Park) -> None:
    """End the run here. A resume runs the hook again from its start, which checks for updates before parking."""
    if interrupt(waiting.model_dump()) == ABANDON:
        raise RunFailed(RunFailure(code="stopped", message=ABANDONED))


async def supervisor_run() -> RunContext:
    """The run's context. A supervisor that was started through the protocol parks until it is adopted as a job."""
    while (run := await current_run()) is None:
        await GraphStore(get_store()).put(
            UNADOPTED_THREADS, str(get_config()["configurable"]["thread_id"]), {"waiting": True}
        )
        park(Park(seen=-1))
    return run


class TaskTracking(AgentMiddleware[SupervisorState, Any]):
    """Tracks a job's plan, and brings outcomes and the user's messages to the model before each call."""

    state_schema = SupervisorState

    def __init__(self, workers: Sequence[AsyncSubAgent], window: int) -> None:
        self.tools = task_tools(workers)
        self._window = window

    @property
    def name(self) -> str:
        return AsyncSubAgentMiddleware.__name__

    async def abefore_agent(self, state: SupervisorState, runtime: Runtime[Any]) -> dict[str, Any]:
        run = await supervisor_run()
        spec = await run.spec()
        update: dict[str, Any] = {"job_refusals": 0, "job_result": None, "job_error": None, "job_partial": False}
        if spec and spec.tasks and not tasks_of(state):
            return update | {"async_tasks": _planned(run.record.id, spec.tasks), "job_waiting": True}
        answered = bool(state["messages"]) and isinstance(state["messages"][-1], AIMessage)
        if state.get("job_partial") and (await read_updates(run, state)).any_open:
            answered = True  # after a retry, the model has nothing to do until a task ends
        return update | {"job_waiting": answered or bool(spec and not spec.synthesize)}

    @hook_config(can_jump_to=["end"])
    async def abefore_model(self, state: SupervisorState, runtime: Runtime[Any]) -> dict[str, Any]:
        if state.get("job_waiting"):
            return {"jump_to": "end"}
        update = (await read_updates(await supervisor_run(), state)).update(self._window)
        if state.get("job_candidate") is None or "messages" in update:
            return update
        # The stock loop goes on after a submission that had other calls beside it.
        return update | ({"jump_to": "end"} if state["messages"][-1].type == "tool" else {"job_candidate": None})

    async def awrap_model_call(
        self, request: ModelRequest[Any], handler: Handler
    ) -> ModelResponse[Any] | ExtendedModelResponse[Any]:
        """A retried or recovered run resumes at the model call, so new user messages are added here too."""
        updates = await read_updates(await supervisor_run(), request.state)
        if not updates.user_messages:
            return await handler(request)
        update = updates.update(self._window)
        added = update.pop("messages")
        response = await handler(request.override(messages=[*request.messages, *added]))
        return ExtendedModelResponse(replace(response, result=[*added, *response.result]), Command(update=update))


def _planned(job_id: str, plan: list[PlannedTask]) -> Tasks:
    """The API creates a plan's tasks. The supervisor only tracks them."""
    tasks = (
        launched(planned_task_id(job_id, n), task.worker or MAP_WORKER, task.description) for n, task in enumerate(plan)
    )
    return {task["task_id"]: task for task in tasks}
