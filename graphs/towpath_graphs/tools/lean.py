"""The lean profile's tools."""

from collections.abc import Awaitable, Callable
from typing import Any

from langchain.agents.middleware import AgentMiddleware, ModelRequest, ToolCallRequest
from langchain_core.messages import ToolMessage
from langchain_core.tools import BaseTool
from langgraph.types import Command

from towpath_graphs.model.tokens import schema_of
from towpath_graphs.prompts import LEAN_TOOLS

KEPT = frozenset({*LEAN_TOOLS, "execute", "start_async_task", "submit_result"})
ARGUMENTS = {
    "ls": {"path": "string"},
    "read_file": {"file_path": "string", "offset": "integer", "limit": "integer"},
    "grep": {"pattern": "string", "path": "string"},
    "write_file": {"file_path": "string", "content": "string"},
}


class Lean(AgentMiddleware[Any, Any]):
    """Shows the file tools with their main arguments only. The tools that run are the whole ones."""

    def __init__(self) -> None:
        self._short: dict[str, BaseTool] = {}

    async def prepare_request(self, request: ModelRequest[Any]) -> ModelRequest[Any]:
        tools = [self._shorten(t) if isinstance(t, BaseTool) and t.name in ARGUMENTS else t for t in request.tools]
        return request.override(tools=tools)

    def _shorten(self, tool: BaseTool) -> BaseTool:
        if tool.name not in self._short:
            properties = {name: {"type": kind} for name, kind in ARGUMENTS[tool.name].items()}
            required = schema_of(tool)["function"]["parameters"].get("required", [])
            schema = {"type": "object", "properties": properties, "required": required}
            self._short[tool.name] = tool.model_copy(
                update={"description": LEAN_TOOLS[tool.name], "args_schema": schema}
            )
        return self._short[tool.name]

    async def awrap_tool_call(
        self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], Awaitable[ToolMessage | Command[Any]]]
    ) -> ToolMessage | Command[Any]:
        if (call := request.tool_call)["name"] == "grep":  # with no choice of output, it gives lines and not just files
            request = request.override(tool_call={**call, "args": {"output_mode": "content", **call["args"]}})
        return await handler(request)
