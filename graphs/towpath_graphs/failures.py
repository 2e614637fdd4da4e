"""Turns the exception of a model or tool call into a run failure, and records it for the reconciler."""

from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from langchain.agents.middleware import AgentMiddleware, ModelRequest, ModelResponse, ToolCallRequest
from langchain_core.exceptions import ModelError
from langchain_core.messages import ToolMessage
from langgraph.errors import GraphBubbleUp, GraphRecursionError
from langgraph.types import Command

from towpath_graphs._compat import NOTIFIER_NAME
from towpath_graphs.model.retry_replies import Handler
from towpath_graphs.provider.errors import TEMPORARY, attached_failure, classify, wait_failure
from towpath_graphs.runtime.context import current_run
from towpath_graphs.runtime.errors import RunFailed, record_failure
from towpath_store.redaction import redact
from towpath_store.telemetry import RunFailure

_FAILURES = {
    "bad_key": "The model's provider refused the API key.",
    "quota": "The quota or credit at the model's provider is spent.",
}
last_error: ContextVar[list[Exception]] = ContextVar("last_error")
"""During a model step, holds the error of the latest model call if that call failed."""


class RecordFailures(AgentMiddleware[Any, Any]):
    """Sits outside the user's middleware, so their retries and fallbacks see the original exception first."""

    @property
    def name(self) -> str:
        return NOTIFIER_NAME

    async def awrap_model_call(self, request: ModelRequest[Any], handler: Handler) -> ModelResponse[Any]:
        run = await current_run()  # loaded here, on the run's own loop, for the metering callback to find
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


@contextmanager
def noting_error() -> Iterator[None]:
    """Keep `last_error` for one try at the model. It must be inside the user's middleware, which may hide the error."""
    errors = last_error.get([])
    errors.clear()
    try:
        yield
    except Exception as error:
        errors.append(error)
        raise


def failure_of(error: Exception, tool: str | None = None) -> RunFailure:
    """Describe the failure of a model call or, with `tool`, of a tool call."""
    if isinstance(error, RunFailed):
        return error.failure
    if attached := attached_failure(error):
        return attached
    cause = redact(f"{type(error).__name__}: {error}")
    if isinstance(error, GraphRecursionError):
        return RunFailure(code="step_limit", message=cause)
    if tool and not isinstance(error, ModelError):
        return RunFailure(code="tool_error", message=f"The tool {tool} raised {cause}", retry="counted")
    if (found := classify(error)).kind in TEMPORARY:
        return wait_failure(found.wait_reason, cause, found.retry_after)
    message = f"{_FAILURES.get(found.kind, 'The model call failed.')} {cause}"
    return RunFailure(code="model_error", message=message, retry="counted" if found.kind == "other" else "never")
