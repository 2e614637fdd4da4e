"""LangChain's to-do list, shown on the job's page."""

from collections.abc import Awaitable, Callable
from typing import Annotated, Any, NotRequired

from langchain.agents.middleware import AgentMiddleware, AgentState, TodoListMiddleware, ToolCallRequest
from langchain.agents.middleware.todo import Todo
from langchain.agents.middleware.types import OmitFromInput
from langchain_core.messages import ToolMessage
from langgraph.types import Command

from towpath.models.job import PlanItem
from towpath_graphs import prompts
from towpath_graphs.runtime.context import current_run, inline_name
from towpath_graphs.runtime.reducers import last

MOST_ITEMS = 200
ITEM_CHARS = 500


class TodoState(AgentState[Any]):
    todos: NotRequired[Annotated[list[Todo], OmitFromInput, last]]


class Todos(AgentMiddleware[Any, Any]):
    """Brings `write_todos` unless the user's own middleware does.

    The stock middleware spends a step on every turn to refuse two lists at once. Here the later list wins.
    """

    def __init__(self, *, with_tool: bool) -> None:
        if with_tool:
            self.state_schema = TodoState
            self.tools = TodoListMiddleware[Any, Any](tool_description=prompts.PLAN).tools

    async def awrap_tool_call(
        self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], Awaitable[ToolMessage | Command[Any]]]
    ) -> ToolMessage | Command[Any]:
        result = await handler(request)
        update = result.update if isinstance(result, Command) and isinstance(result.update, dict) else {}
        if "todos" in update and not inline_name() and (run := await current_run()):
            todos = update["todos"][:MOST_ITEMS]
            run.report.plan = [PlanItem(content=todo["content"][:ITEM_CHARS], status=todo["status"]) for todo in todos]
            await run.save_report()
        return result
