"""Turns an exception into a cause that a person can read and a rule for retrying."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from langchain_core.exceptions import ModelError
from langgraph.errors import GraphRecursionError

from towpath.models.job import WaitReason
from towpath_graphs.model.provider_errors import TEMPORARY, classify
from towpath_store.redaction import redact
from towpath_store.telemetry import RunFailure

_ATTACHED = "towpath_fault"
_WAITS = {
    "outage": "The model's provider is down or overloaded.",
    "rate_limit": "The model's provider is rate limiting.",
    "model_limits": "Calls are held back by the rate limiting of TOWPATH_MODEL_LIMITS.",
}
_FAILURES = {
    "bad_key": "The model's provider refused the API key.",
    "quota": "The quota or credit at the model's provider is spent.",
}
last_error: ContextVar[list[Exception]] = ContextVar("last_error")
"""During a turn, holds the error of the newest try at the model if that try failed."""


class RunFailed(RuntimeError):
    """Ends a run with a cause that the reconciler can act on."""

    def __init__(self, failure: RunFailure) -> None:
        super().__init__(failure.message)
        self.failure = failure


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
    if isinstance(attached := getattr(error, _ATTACHED, None), RunFailure):
        return attached
    cause = redact(f"{type(error).__name__}: {error}")
    if isinstance(error, GraphRecursionError):
        return RunFailure(code="step_limit", message=cause)
    if tool and not isinstance(error, ModelError):
        return RunFailure(code="tool_error", message=f"The tool {tool} raised {cause}", retry="counted")
    if (found := classify(error)).kind in TEMPORARY:
        return waiting_fault(found.wait_reason, cause, found.retry_after)
    message = f"{_FAILURES.get(found.kind, 'The model call failed.')} {cause}"
    return RunFailure(code="model_error", message=message, retry="counted" if found.kind == "other" else "never")


def waiting_fault(reason: WaitReason, cause: str, seconds: float) -> RunFailure:
    """The run ends, and the job waits for the provider at no cost in retries."""
    message = f"{_WAITS[reason]} {cause}".strip()
    return RunFailure(code="model_error", message=message, retry="free", retry_after=seconds, wait_reason=reason)


def attach(error: Exception, failure: RunFailure) -> Exception:
    """Give an error its fault and leave its class alone, which users' retries and fallbacks go by."""
    setattr(error, _ATTACHED, failure)
    return error
