"""Records why a run failed, where the reconciler can read it on any host."""

from collections.abc import Awaitable, Callable
from typing import Any

from langchain.agents.middleware import AgentMiddleware, ModelRequest, ModelResponse, ToolCallRequest
from langchain_core.messages import ToolMessage
from langgraph.errors import GraphBubbleUp
from langgraph.types import Command

from towpath_graphs._compat import NOTIFIER_NAME
from towpath_graphs.model.retry_replies import Handler
from towpath_graphs.runtime.context import current_run
from towpath_graphs.runtime.errors import RunFailed, failure_of, last_error
from towpath_store.telemetry import RunFailure


class RecordFailures(AgentMiddleware[Any, Any]):
    """Sits outside the user's middleware, so their retries and fallbacks see the original exception first."""

    @property
    def name(self) -> str:
        return NOTIFIER_NAME

    async def awrap_model_call(self, request: ModelRequest[Any], handler: Handler) -> ModelResponse[Any]:
        run = await current_run()  # taken here, on the run's own loop, for the metering callback to find
        last_error.set(errors := list[Exception]())
        try:
            response = await handler(request)
            # `ModelRetryMiddleware` gives up with the error as a reply, which would pass for the result.
            if errors and (isinstance(errors[0], RunFailed) or f": {errors[0]}" in response.result[-1].text):
                raise errors[0]
            if run and run.report.wait:  # a fallback model has answered
                run.report.wait = None
                await run.save_report()
            return response
        except GraphBubbleUp:
            raise
        except Exception as error:
            raise await record_failure(failure_of(error)) from None  # the original may quote a key

    async def awrap_tool_call(
        self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], Awaitable[ToolMessage | Command[Any]]]
    ) -> ToolMessage | Command[Any]:
        await current_run()
        try:
            return await handler(request)
        except GraphBubbleUp:
            raise
        except Exception as error:
            raise await record_failure(failure_of(error, request.tool_call["name"])) from error


async def record_failure(failure: RunFailure) -> RunFailed:
    """Store the fault in the run's meter, and return the exception to raise."""
    if run := await current_run():
        run.report.failure, run.report.failure_request = failure, run.order
        await run.save_report()
    return RunFailed(failure)
