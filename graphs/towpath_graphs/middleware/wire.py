"""The last touches to a request: the ledger goes at its end, behind the prompt cache's breakpoint."""

from collections.abc import Mapping
from typing import Any, cast

from deepagents.middleware.unsupported_content import UnsupportedContentMiddleware
from langchain.agents.middleware import ModelRequest, ModelResponse
from langchain_core.messages import AnyMessage, HumanMessage, ToolMessage

from towpath.spec import Limits
from towpath_graphs.compactor import Compactor, inline_name
from towpath_graphs.faults import last_error
from towpath_graphs.ledger import LEDGER_FILE, render_ledger
from towpath_graphs.middleware.replies import Handler
from towpath_graphs.models import window_of
from towpath_graphs.seat import current_seat
from towpath_graphs.state import tasks_of
from towpath_graphs.upstream import is_anthropic_chat_model

LEDGER_KEY = "ledger"
"""In a request's copy of the state, and never stored."""
USUAL_MAX_TASKS = Limits().max_tasks


def ledger_of(request: ModelRequest[Any]) -> str:
    """The text that `Wire` will add."""
    return str(cast(Mapping[str, Any], request.state).get(LEDGER_KEY, ""))


async def brief_ledger(compactor: Compactor, request: ModelRequest[Any]) -> ModelRequest[Any]:
    """Build the ledger, if there are tasks, a limit on them, or a plan, which a compaction may hide."""
    if inline_name() or not (seat := await current_seat()):
        return request
    state = cast(Mapping[str, Any], request.state)
    tasks, head = tasks_of(state), await seat.head()
    plan = state.get("todos") or []
    if not (tasks or plan or head.limits.max_tasks < USUAL_MAX_TASKS):
        return request
    allowance = head.limits.max_tasks - max(len(tasks), head.progress.total)
    ledger = render_ledger(tasks, window_of(request.model), max(allowance, 0), plan)
    if ledger.whole:
        await compactor.save(LEDGER_FILE, ledger.whole)
    return request.override(state=cast(Any, {**state, LEDGER_KEY: ledger.text}))


class Wire(UnsupportedContentMiddleware[Any, Any]):
    """Takes the innermost place in the stack, so no other middleware mistakes the ledger for the user's words."""

    @property
    def name(self) -> str:
        return UnsupportedContentMiddleware.__name__

    async def awrap_model_call(self, request: ModelRequest[Any], handler: Handler) -> ModelResponse[Any]:
        if ledger := ledger_of(request):
            messages, settings = list(request.messages), dict(request.model_settings)
            # The stock setting caches up to the last block. That would be the ledger, which no later request repeats.
            if is_anthropic_chat_model(request.model) and (control := settings.pop("cache_control", None)):
                _mark_breakpoint(messages, control)
            request = request.override(messages=[*messages, HumanMessage(ledger)], model_settings=settings)
        errors = last_error.get([])
        errors.clear()
        try:
            return await super().awrap_model_call(request, handler)
        except Exception as error:
            errors.append(error)
            raise


def _mark_breakpoint(messages: list[AnyMessage], control: dict[str, str]) -> None:
    for at, message in reversed(list(enumerate(messages))):
        if message.type in ("human", "tool") and message.content:
            *blocks, end = _blocks(message)
            messages[at] = message.model_copy(update={"content": [*blocks, {**end, "cache_control": control}]})
            return


def _blocks(message: AnyMessage) -> list[dict[str, Any]]:
    """The blocks that the message is sent as, so that it reads the same once the breakpoint has moved on."""
    if isinstance(message, ToolMessage) and isinstance(message.content, str):
        result = {
            "content": message.content,
            "tool_use_id": message.tool_call_id,
            "is_error": message.status == "error",
        }
        return [{"type": "tool_result", **result}]
    content = [message.content] if isinstance(message.content, str) else message.content
    return [{"type": "text", "text": block} if isinstance(block, str) else block for block in content]
