"""The lean profile's tools."""

import re
from collections.abc import Awaitable, Callable
from typing import Any

from langchain.agents.middleware import AgentMiddleware, ModelRequest, ToolCallRequest
from langchain_core.messages import ToolMessage
from langchain_core.tools import BaseTool
from langgraph.types import Command

from towpath_graphs.prompts import LEAN_TOOLS
from towpath_graphs.tokens import schema_of

KEPT = frozenset({*LEAN_TOOLS, "execute", "start_async_task", "submit_result"})
ARGUMENTS = {
    "ls": {"path": "string"},
    "read_file": {"file_path": "string", "offset": "integer", "limit": "integer"},
    "grep": {"pattern": "string", "path": "string"},
    "write_file": {"file_path": "string", "content": "string"},
}
READ_HEADER = re.compile(r"^@@ lines (\d+)-.* @@\n", re.MULTILINE)


class Lean(AgentMiddleware[Any, Any]):
    """Shows the file tools with their main arguments only. The tools that run are the stock ones."""

    def __init__(self) -> None:
        self._short: dict[str, BaseTool] = {}

    async def brief(self, request: ModelRequest[Any]) -> ModelRequest[Any]:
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
        result = await handler(request)
        reads_input = call["name"] == "read_file" and str(call["args"].get("file_path")).startswith("/inputs/")
        return _numbered(result) if reads_input and isinstance(result, ToolMessage) else result


def _numbered(read: ToolMessage) -> ToolMessage:
    """The stock tool gives only the range of lines, and a small model cannot count them to cite one."""
    if not isinstance(text := read.content, str) or not (header := READ_HEADER.search(text)):
        return read
    lines = (f"{number}: {line}" for number, line in enumerate(text[header.end() :].split("\n"), int(header[1])))
    return read.model_copy(update={"content": text[: header.end()] + "\n".join(lines)})
