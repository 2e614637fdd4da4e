"""Which tools an agent has, whatever its middleware or a harness profile adds."""

from collections.abc import Awaitable, Callable
from typing import Any

from langchain.agents.middleware import AgentMiddleware, ModelRequest, ToolCallRequest
from langchain_core.messages import ToolMessage
from langgraph.types import Command


class ToolFilter(AgentMiddleware[Any, Any]):
    """Hides every tool that is not `allowed`, and refuses a call to one."""

    def __init__(self, allowed: Callable[[str], bool]) -> None:
        self._allowed = allowed

    async def prepare_request(self, request: ModelRequest[Any]) -> ModelRequest[Any]:
        """The request with only the allowed tools. A dict is a provider's own tool, which only the user can pass."""
        return request.override(tools=[t for t in request.tools if isinstance(t, dict) or self._allowed(t.name)])

    async def awrap_tool_call(
        self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], Awaitable[ToolMessage | Command[Any]]]
    ) -> ToolMessage | Command[Any]:
        call = request.tool_call
        if self._allowed(call["name"]):
            return await handler(request)
        refusal = f"Error: you have no tool named {call['name']}."
        return ToolMessage(refusal, tool_call_id=call["id"], name=call["name"], status="error")
