"""Keeps a reply that cannot be used out of the history. The agent's loop would take it for the final answer."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple
from uuid import uuid4

from langchain.agents.middleware import AgentMiddleware, ModelRequest, ModelResponse
from langchain.agents.structured_output import (
    ProviderStrategy,
    ProviderStrategyBinding,
    StructuredOutputValidationError,
)
from langchain_core.messages import AIMessage, HumanMessage
from langchain_core.tools import BaseTool

from towpath_graphs import prompts
from towpath_graphs.model.endings import NoAnswer, Refused, ending_of, reply_in, stop_reason
from towpath_graphs.model.notices import SOURCE
from towpath_graphs.model.reasoning_tags import without_reasoning
from towpath_graphs.model.tokens import schema_of
from towpath_graphs.model.tool_arguments import mend_arguments
from towpath_graphs.model.tool_names import alias_of, with_aliases
from towpath_graphs.model.written_calls import is_written_call

ASKS = 3

Handler = Callable[[ModelRequest[Any]], Awaitable[ModelResponse[Any]]]


class ReplyDefect(NamedTuple):
    """`advice` goes to the model, and `cause` to the user, with the provider's `{reason}`, if that does not help."""

    shows_in: Callable[[AIMessage], bool]
    advice: str
    cause: str


def _is_garbled(reply: AIMessage) -> bool:
    """Beside a valid call, LangChain itself answers a malformed one. A server may also drop a call it cannot parse."""
    meant_to_call = stop_reason(reply) in ("malformed_function_call", "tool_calls", "tool_use")
    return not reply.tool_calls and (meant_to_call or bool(reply.invalid_tool_calls))


DEFECTS = (
    ReplyDefect(
        lambda reply: ending_of(reply) == "cut_off",
        prompts.CUT_OFF,
        "The model's reply kept being cut off at its limit of output tokens.",
    ),
    ReplyDefect(
        _is_garbled, prompts.GARBLED_CALL, "The model kept calling tools with arguments that are not valid JSON."
    ),
    ReplyDefect(
        lambda reply: ending_of(reply) != "complete",
        "Your reply did not finish, so it was dropped and no tool ran. Give it again.",
        "The model's reply kept ending before it was done ({reason}).",
    ),
)
EMPTY = ReplyDefect(
    lambda reply: not (reply.text.strip() or reply.tool_calls),
    prompts.EMPTY_REPLY,
    "The model kept giving an empty reply.",
)


class RetryBadReplies(AgentMiddleware[Any, Any]):
    """Asks again after a reply that is no answer. A supervisor's may be empty, since that is one way to wait."""

    async def awrap_model_call(self, request: ModelRequest[Any], handler: Handler) -> ModelResponse[Any]:
        supervises = "submit_result" in _tools_by_alias(request)
        return await call_until_valid(request, handler, DEFECTS if supervises else (*DEFECTS, EMPTY))


async def call_until_valid(
    request: ModelRequest[Any], handler: Handler, defects: Sequence[ReplyDefect]
) -> ModelResponse[Any]:
    """Ask until the reply has none of these defects and is no tool call in text, a few times at most.

    The advice that the model was given is returned ahead of its reply, so that it is stored and sent again.
    """
    tools = _tools_by_alias(request)
    written = ReplyDefect(
        lambda reply: not reply.tool_calls and is_written_call(reply.text, tools),
        prompts.WRITTEN_CALL,
        prompts.NO_TOOL_CALLS,
    )
    advice: list[HumanMessage] = []
    while True:
        response, misfit = await _ask(request.override(messages=[*request.messages, *advice]), handler)
        reply = next((each for each in reversed(response.result) if isinstance(each, AIMessage)), None)
        if reply is None:
            return response
        if ending_of(reply) == "refused":
            raise Refused(reply)
        _tidy(reply, tools)
        if not (defect := next((each for each in (*defects, written) if each.shows_in(reply)), misfit)):
            return replace(response, result=[*advice, *response.result])
        if len(advice) + 1 == ASKS:
            raise NoAnswer(defect.cause.replace("{reason}", stop_reason(reply) or "no reason was given"))
        advice.append(HumanMessage(defect.advice, id=str(uuid4()), additional_kwargs={SOURCE: "advice"}))


async def _ask(request: ModelRequest[Any], handler: Handler) -> tuple[ModelResponse[Any], ReplyDefect | None]:
    """Structured output is parsed before the reply's ending has been looked at, so a bad one comes as an error."""
    try:
        return await handler(with_aliases(request)), None
    except StructuredOutputValidationError as error:
        if (reply := error.ai_message).tool_calls:  # the user's `ToolStrategy` asked for this error
            raise
        _drop_reasoning(reply)
        strategy = ProviderStrategy(getattr(request.response_format, "schema", {}))
        try:
            parsed = ProviderStrategyBinding.from_schema_spec(strategy.schema_spec).parse(reply)
            return ModelResponse([reply], parsed), None
        except ValueError as problem:
            cause = f"The model's reply kept missing its response format. {str(problem)[:500]}"
            advice = f"Reply with JSON alone, in the format that was asked for. {str(problem)[:500]}"
            return ModelResponse([reply]), ReplyDefect(lambda _: True, advice, cause)
    except Exception as error:
        if (dropped := reply_in(error)) is None:
            raise
        return ModelResponse([dropped]), None


def _tidy(reply: AIMessage, tools: Mapping[str, BaseTool]) -> None:
    """Arguments are mended here and not when the tool runs, so that whoever approves a call sees what will run."""
    if not reply.tool_calls:  # beside a call, reasoning stays, since some models need to read it again
        _drop_reasoning(reply)
    for each in (*reply.tool_calls, *reply.invalid_tool_calls):
        each["id"] = each["id"] or uuid4().hex  # some local servers give none
    for call in reply.tool_calls:
        if tool := tools.get(call["name"]):
            call["name"] = tool.name
            call["args"] = mend_arguments(call["args"], schema_of(tool)["function"].get("parameters"))


def _tools_by_alias(request: ModelRequest[Any]) -> dict[str, BaseTool]:
    return {alias_of(tool.name): tool for tool in request.tools if isinstance(tool, BaseTool)}


def _drop_reasoning(reply: AIMessage) -> None:
    if (text := without_reasoning(reply.text)) == reply.text:
        return
    blocks = [block for block in reply.content if isinstance(block, dict)]
    first = next((block for block in blocks if block.get("type") == "text"), {"type": "text"})
    others = [block for block in blocks if block.get("type") != "text"]
    reply.content = [*others, {**first, "text": text}] if blocks and text else text
