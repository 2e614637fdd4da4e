"""Help for a small model, which often fails to make a tool call."""

import re
from typing import Any

from langchain.agents.middleware import AgentMiddleware, ModelRequest, ModelResponse
from langchain_core.messages import AIMessage
from langchain_core.tools import BaseTool

from towpath_graphs import prompts
from towpath_graphs.middleware.replies import Flaw, Handler, sound_reply

WRITTEN_CALL = re.compile(r'\{\s*"name":\s*"([\w-]+)",\s*"(?:arguments|parameters)":\s*\{')


class Coaching(AgentMiddleware[Any, Any]):
    """Asks again for a call that came as text."""

    async def awrap_model_call(self, request: ModelRequest[Any], handler: Handler) -> ModelResponse[Any]:
        tools = {tool.name for tool in request.tools if isinstance(tool, BaseTool)}

        def is_written(reply: AIMessage) -> bool:
            return not (reply.tool_calls or tools.isdisjoint(WRITTEN_CALL.findall(reply.text)))

        return await sound_reply(request, handler, [Flaw(is_written, prompts.WRITTEN_CALL, prompts.NO_TOOL_CALLS)])
