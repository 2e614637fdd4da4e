"""Keeps a reply that cannot be used out of the history. The agent's loop would take it for the final answer."""

from collections.abc import Awaitable, Callable, Sequence
from typing import Any, NamedTuple
from uuid import uuid4

from langchain.agents.middleware import AgentMiddleware, ModelRequest, ModelResponse
from langchain_core.messages import AIMessage, HumanMessage

from towpath.records.reports import Fault
from towpath_graphs import prompts
from towpath_graphs.faults import JobFault

ASKS = 3
CUT_OFF = frozenset({"length", "max_tokens", "max_output_tokens", "model_context_window_exceeded"})
WITHHELD = frozenset({"content_filter", "refusal", "safety", "recitation", "prohibited_content", "blocklist", "spii"})

Handler = Callable[[ModelRequest[Any]], Awaitable[ModelResponse[Any]]]


class Flaw(NamedTuple):
    """`advice` goes to the model, and `cause` to the user if the advice does not help."""

    shows_in: Callable[[AIMessage], bool]
    advice: str
    cause: str


def _ending(reply: AIMessage) -> str:
    """Why the provider stopped, under the name that Chat Completions and Google, Anthropic, or Responses gives it."""
    facts = reply.response_metadata
    incomplete = facts.get("incomplete_details") or {}
    return str(facts.get("finish_reason") or facts.get("stop_reason") or incomplete.get("reason")).lower()


def _is_cut_off(reply: AIMessage) -> bool:
    return _ending(reply) in CUT_OFF


def _is_garbled(reply: AIMessage) -> bool:
    """Beside a sound call, LangChain itself answers a malformed one."""
    return not reply.tool_calls and (bool(reply.invalid_tool_calls) or _ending(reply) == "malformed_function_call")


FLAWS = (
    Flaw(_is_cut_off, prompts.CUT_OFF, "The model's reply kept being cut off at its limit of output tokens."),
    Flaw(_is_garbled, prompts.GARBLED_CALL, "The model kept calling tools with arguments that are not valid JSON."),
)


async def sound_reply(request: ModelRequest[Any], handler: Handler, flaws: Sequence[Flaw]) -> ModelResponse[Any]:
    """Ask until the reply has none of these flaws, a few times at most."""
    asking = request
    for _ in range(ASKS):
        response = await handler(asking)
        if not isinstance(reply := response.result[-1], AIMessage):  # structured output, which has been parsed
            return response
        if (ending := _ending(reply)) in WITHHELD:
            raise JobFault(Fault(code="model_error", message=f"The model's provider stopped its reply: {ending}."))
        if not (flaw := next((each for each in flaws if each.shows_in(reply)), None)):
            for call in (*reply.tool_calls, *reply.invalid_tool_calls):
                call["id"] = call["id"] or uuid4().hex  # some local servers give none
            return response
        asking = request.override(messages=[*request.messages, HumanMessage(flaw.advice)])
        cause = flaw.cause
    raise JobFault(Fault(code="model_error", message=cause))


class Replies(AgentMiddleware[Any, Any]):
    """Asks again after a reply that was cut off, or whose only tool calls are malformed."""

    async def awrap_model_call(self, request: ModelRequest[Any], handler: Handler) -> ModelResponse[Any]:
        return await sound_reply(request, handler, FLAWS)
