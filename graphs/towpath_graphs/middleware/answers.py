"""A worker's side of a task: it is told where it stands, and may not end with nothing."""

from collections.abc import Awaitable, Callable
from typing import Any

from langchain.agents.middleware import AgentMiddleware, ModelRequest, ModelResponse
from langchain_core.messages import AIMessage, HumanMessage, SystemMessage

from towpath.records.reports import Fault
from towpath_graphs import prompts
from towpath_graphs.faults import JobFault
from towpath_graphs.seat import current_seat

ASKS = 3


class Answers(AgentMiddleware[Any, Any]):
    """Adds the task's folder and files to the system prompt, and asks again after an empty reply."""

    async def awrap_model_call(
        self, request: ModelRequest[Any], handler: Callable[[ModelRequest[Any]], Awaitable[ModelResponse[Any]]]
    ) -> ModelResponse[Any]:
        if seat := await current_seat():
            before = request.system_message.content_blocks if request.system_message else []
            where = prompts.workplace(seat.folder, seat.entry.inputs)
            request = request.override(
                system_message=SystemMessage(content_blocks=[*before, {"type": "text", "text": f"\n\n{where}"}])
            )
        asking = request
        for _ in range(ASKS):
            response = await handler(asking)
            if not _is_empty(response):
                return response
            asking = request.override(messages=[*request.messages, HumanMessage(prompts.EMPTY_REPLY)])
        raise JobFault(Fault(code="model_error", message=f"The model gave an empty reply {ASKS} times in a row."))


def _is_empty(response: ModelResponse[Any]) -> bool:
    reply = response.result[-1]
    return isinstance(reply, AIMessage) and not (reply.text.strip() or reply.tool_calls)
