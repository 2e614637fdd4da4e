"""Takes the place of deepagents' summarisation, and keeps each request inside the window."""

import logging
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Annotated, Any, NotRequired, cast

from deepagents.middleware.summarization import (
    SUMMARIZATION_EVENT_KEY,
    SummarizationMiddleware,
    SummarizationState,
)
from langchain.agents.middleware import AgentMiddleware, ModelRequest, ModelResponse
from langchain.agents.middleware.context_editing import ContextEdit
from langchain.agents.middleware.types import ExtendedModelResponse, PrivateStateAttr, TracePolicy, omit_payload
from langchain_core.exceptions import ContextOverflowError
from langchain_core.messages import AIMessage, AnyMessage, ToolMessage
from langchain_core.tools import InjectedToolCallId, tool
from langgraph.types import Command

from towpath_graphs import prompts
from towpath_graphs._compat import is_overflow
from towpath_graphs.compaction.compactor import (
    Compactor,
    SummaryEvent,
    Trigger,
    record_compaction,
    record_request_outcome,
)
from towpath_graphs.compaction.history import last_turn
from towpath_graphs.model.endings import NoAnswer
from towpath_graphs.model.notices import Notifier
from towpath_graphs.model.resolve import reply_tokens, window_of
from towpath_graphs.model.retry_replies import Handler
from towpath_graphs.model.system_sections import SECTIONS_KEY
from towpath_graphs.model.tokens import message_tokens, tool_tokens
from towpath_graphs.runtime.errors import RunFailed
from towpath_graphs.runtime.reducers import last
from towpath_store.redaction import redact

logger = logging.getLogger(__name__)

RequestHook = Callable[[ModelRequest[Any]], Awaitable[ModelRequest[Any]]]
"""Adds to a request before compaction measures it.

It is not middleware because `create_deep_agent` puts new middleware inside compaction, where what it added would not be
counted.
"""

MOST_SCALE = 3
SAFE_SHARE = 0.95


class CompactionState(SummarizationState):
    compaction_asked: NotRequired[Annotated[Trigger | None, PrivateStateAttr, last]]
    context_gauge: NotRequired[Annotated[list[float], PrivateStateAttr]]
    """Of the last request: the tokens beside its messages, and the provider's count over the estimate."""
    system_sections: NotRequired[Annotated[list[list[str]], PrivateStateAttr]]
    """The name and text of each section of the system prompt, as the first request had it."""


@tool(description=prompts.COMPACT)
async def compact_conversation(tool_call_id: Annotated[str, InjectedToolCallId]) -> Command[Any]:
    """The stock tool summarises at once, and only above a size. This one leaves it to the next request."""
    reply = ToolMessage(prompts.COMPACTING, tool_call_id=tool_call_id, name="compact_conversation")
    return Command(update={"messages": [reply], "compaction_asked": "model"})


@dataclass
class _Sizes:
    """The sizes that a request must fit. `window` and `overhead` are in estimated tokens."""

    window: int
    overhead: int
    scale: float
    notices: int = 0
    """What the notices take that follow a compaction."""

    def of(self, view: list[AnyMessage]) -> int:
        return round((self.overhead + message_tokens(view)) * self.scale)


class CompactionMiddleware(AgentMiddleware[Any, Any]):
    """Compacts when the request is large, when the model or the user has asked, or when the provider refuses it.

    Notices are added here too, since they count against the window and depend on what a compaction has hidden.
    """

    state_schema = CompactionState
    trace_policy = TracePolicy(process_inputs=omit_payload)

    def __init__(
        self,
        compactor: Compactor,
        window: int,
        request_hooks: Sequence[RequestHook],
        notifiers: Sequence[Notifier],
        edits: Sequence[ContextEdit],
    ) -> None:
        self.tools = [compact_conversation]
        self._compactor = compactor
        self._window = window
        self._request_hooks = request_hooks
        self._notifiers = notifiers
        self._edits = edits

    @property
    def name(self) -> str:
        return SummarizationMiddleware.serialized_name

    async def awrap_model_call(
        self, request: ModelRequest[Any], handler: Handler
    ) -> ModelResponse[Any] | ExtendedModelResponse[Any]:
        state = cast(Mapping[str, Any], request.state)
        for hook in self._request_hooks:
            request = await hook(request)
        sizes, event = _sizes(request), state.get(SUMMARIZATION_EVENT_KEY)
        view, notices = await self._with_notices(request, event)
        size, limit = sizes.of(view), int(sizes.window * SAFE_SHARE)
        if state.get("compaction_asked") or size > limit or self._compactor.summariser.is_due(view, size):
            trigger: Trigger = state.get("compaction_asked") or "automatic"
            sizes.notices = message_tokens(await self._notices(request, []))
            event = await self._compact(request.messages, event, sizes, trigger, before=size, needed=size > limit)
            view, notices = await self._with_notices(request, event)
            if (size := sizes.overhead + message_tokens(view)) > sizes.window:
                raise ContextOverflowError(prompts.too_large(size, sizes.overhead, sizes.window))
        try:
            response = await handler(request.override(messages=view))
        except Exception as error:
            if not is_overflow(error):
                raise
            sizes.scale = min(MOST_SCALE, 1.25 * sizes.scale * max(1, sizes.window / sizes.of(view)))
            sizes.notices = message_tokens(await self._notices(request, []))
            shorter = await self._compact(
                request.messages, event, sizes, "automatic", before=sizes.of(view), needed=True, refused=True
            )
            if shorter is event:
                raise
            event = shorter
            view, notices = await self._with_notices(request, event)
            response = await handler(request.override(messages=view))
        now = {
            SUMMARIZATION_EVENT_KEY: event,
            SECTIONS_KEY: cast(Mapping[str, Any], request.state).get(SECTIONS_KEY),
            "compaction_asked": None,
            "context_gauge": [sizes.overhead, _scale(response, sizes.overhead + message_tokens(view))],
        }
        update = {key: value for key, value in now.items() if value != state.get(key)}
        response = replace(response, result=[*notices, *response.result])
        return ExtendedModelResponse(response, Command(update=update)) if update else response

    async def compact_parked(self, state: Mapping[str, Any]) -> dict[str, Any]:
        """The state update for a compaction that the user asked for while the model had nothing to answer."""
        overhead, scale = state.get("context_gauge") or (0, 1)
        sizes = _Sizes(self._window, int(overhead), scale)
        messages, event = state["messages"], state.get(SUMMARIZATION_EVENT_KEY)
        before = sizes.of(self._view(messages, event))
        return {
            SUMMARIZATION_EVENT_KEY: await self._compact(messages, event, sizes, "user", before=before, needed=False)
        }

    async def _with_notices(
        self, request: ModelRequest[Any], event: SummaryEvent | None
    ) -> tuple[list[AnyMessage], list[AnyMessage]]:
        """The messages to send, and the new notices with which they end."""
        view = self._view(request.messages, event)
        notices = await self._notices(request, view)
        return [*view, *notices], notices

    async def _notices(self, request: ModelRequest[Any], view: list[AnyMessage]) -> list[AnyMessage]:
        return [notice for notifier in self._notifiers for notice in await notifier(request, view)]

    def _view(self, messages: Sequence[AnyMessage], event: SummaryEvent | None) -> list[AnyMessage]:
        view = self._compactor.view(messages, event)
        unread = view[last_turn(view) + 1 :] if self._edits else []
        for edit in self._edits:
            edit.apply(view, count_tokens=message_tokens)
        whole = {message.id: message for message in unread if message.id}  # nothing is stale before it has been read
        return [whole.get(message.id or "", message) for message in view] if whole else view

    async def _compact(
        self,
        messages: Sequence[AnyMessage],
        event: SummaryEvent | None,
        sizes: _Sizes,
        trigger: Trigger,
        *,
        before: int,
        needed: bool,
        refused: bool = False,
    ) -> SummaryEvent | None:
        """The event to continue with. A failed compaction ends the run only if the request is too large without it."""
        window, overhead = int(sizes.window / sizes.scale), sizes.overhead + sizes.notices
        asked = refused or trigger != "automatic"
        try:
            new = await self._compactor.compact(messages, event, window=window, overhead=overhead, asked=asked)
        except Exception as error:
            if trigger == "user":
                await record_request_outcome("failed", redact(str(error)))
            if needed:
                raise
            # The budget's refusal is repeated by the next call.
            if isinstance(error, NoAnswer) or not isinstance(error, RunFailed):
                logger.warning("A compaction failed, so the history stays as it is: %s", redact(str(error)))
            return event
        if new is not None:
            after = sizes.of(self._view(messages, new)) + round(sizes.notices * sizes.scale)
            await record_compaction(new, trigger, before, after)
        if trigger == "user":
            await record_request_outcome("done" if new else "nothing_to_compact")
        return new or event


def _sizes(request: ModelRequest[Any]) -> _Sizes:
    window = window_of(request.model)
    overhead = tool_tokens(request.tools)
    overhead += message_tokens([request.system_message]) if request.system_message else 0
    _, scale = cast(Mapping[str, Any], request.state).get("context_gauge") or (0, 1)
    return _Sizes(max(window - reply_tokens(request.model), window // 2), overhead, scale)


def _scale(response: ModelResponse[Any], estimate: int) -> float:
    reply = next((message for message in response.result if isinstance(message, AIMessage)), None)
    counted = reply.usage_metadata["input_tokens"] if reply and reply.usage_metadata else 0
    return round(min(MOST_SCALE, max(1, counted / max(estimate, 1))), 2)
