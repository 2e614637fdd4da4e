"""Help for a small model, which often fails to make a tool call."""

import re
from typing import Any

from langchain.agents.middleware import AgentMiddleware, ModelRequest, ModelResponse
from langchain_core.messages import AIMessage, ToolCall
from langchain_core.tools import BaseTool

from towpath.records.files import JobFiles
from towpath_graphs import prompts
from towpath_graphs.middleware.replies import Flaw, Handler, sound_reply
from towpath_graphs.models import window_of
from towpath_graphs.seat import current_seat

MOST_FILES = 5
WRITTEN_CALL = re.compile(r'\{\s*"name":\s*"([\w-]+)",\s*"(?:arguments|parameters)":\s*\{')


class Coaching(AgentMiddleware[Any, Any]):
    """Takes a task's first turn, to read a small share of inputs, and asks again for a call that came as text."""

    async def awrap_model_call(self, request: ModelRequest[Any], handler: Handler) -> ModelResponse[Any]:
        if len(request.state["messages"]) == 1 and (reads := await _first_reads(window_of(request.model))):
            return ModelResponse([AIMessage("", tool_calls=reads)])
        tools = {tool.name for tool in request.tools if isinstance(tool, BaseTool)}

        def is_written(reply: AIMessage) -> bool:
            return not (reply.tool_calls or tools.isdisjoint(WRITTEN_CALL.findall(reply.text)))

        return await sound_reply(request, handler, [Flaw(is_written, prompts.WRITTEN_CALL, prompts.NO_TOOL_CALLS)])


async def _first_reads(window: int) -> list[ToolCall]:
    """Calls for a share of about a quarter of the window. They run as the model's would, under the same permissions."""
    seat = await current_seat()
    if not seat or not (share := seat.entry.inputs) or len(share) > MOST_FILES:
        return []
    files = JobFiles(seat.shelf, seat.space)
    readable = [info for path in share if (info := await files.info(f"inputs/{path}")) and not info.problem]
    if sum(info.size for info in readable) > window:
        return []
    paths = [f"/{info.path}.txt" if info.path.lower().endswith(".pdf") else f"/{info.path}" for info in readable]
    return [
        ToolCall(name="read_file", args={"file_path": path, "limit": window}, id=f"first{number:04}")
        for number, path in enumerate(paths)
    ]
