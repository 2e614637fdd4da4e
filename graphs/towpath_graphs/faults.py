"""Turns an exception into a cause that a person can read and a rule for retrying."""

import time
from contextvars import ContextVar
from email.utils import parsedate_to_datetime

from langchain_core.exceptions import ModelAuthenticationError, ModelError, ModelRateLimitError
from langgraph.errors import GraphRecursionError

from towpath.records.redaction import redact
from towpath.records.reports import Fault

BUSY = frozenset({429, 503, 529})
last_error: ContextVar[list[Exception]] = ContextVar("last_error")
"""During a turn, holds the error of the newest try at the model if that try failed."""


class JobFault(RuntimeError):
    """Ends a run with a cause that the reconciler can act on."""

    def __init__(self, fault: Fault) -> None:
        super().__init__(fault.message)
        self.fault = fault


def fault_of(error: Exception, tool: str | None = None) -> Fault:
    """Describe the failure of a model call or, with `tool`, of a tool call."""
    if isinstance(error, JobFault):
        return error.fault
    cause = redact(f"{type(error).__name__}: {error}")
    if isinstance(error, GraphRecursionError):
        return Fault(code="step_limit", message=cause)
    if tool and not isinstance(error, ModelError):
        return Fault(code="tool_error", message=f"The tool {tool} raised {cause}", retry="counted")
    status = getattr(error, "status_code", None) or getattr(error, "code", None)
    if isinstance(error, ModelAuthenticationError) or status == 401:
        return Fault(code="model_error", message=f"The model's provider refused the API key. {cause}")
    if (isinstance(error, ModelRateLimitError) or status in BUSY) and "insufficient_quota" not in cause:
        message = f"The model's provider is rate limiting or overloaded. {cause}"
        return Fault(code="model_error", message=message, retry="free", retry_after=_retry_after(error))
    lasting = isinstance(error, ModelError) and not error.is_retryable
    return Fault(code="model_error", message=f"The model call failed. {cause}", retry="never" if lasting else "counted")


def _retry_after(error: Exception) -> float:
    header: str = getattr(getattr(error, "response", None), "headers", {}).get("retry-after", "")
    try:
        seconds = float(header) if header[:1].isdigit() else parsedate_to_datetime(header).timestamp() - time.time()
    except ValueError:
        return 0
    return max(seconds, 0)
