"""Turns the error that a host reports for a run into a run failure.

Towpath's graphs put a code in their error. Other graphs, and Towpath 0.1's, give only text, so they are sorted by
their words.
"""

import re
from typing import Any

from towpath_api.state.observations import CRASHED
from towpath_store.failure_text import tagged_failure
from towpath_store.redaction import redact
from towpath_store.telemetry import RunFailure

OWN_EXCEPTION = re.compile(r"\A(?:RunFailed|JobFault): ")
"""The name of the exception that Towpath's graphs raise, and its name in 0.1."""
PERMANENT = re.compile(
    r"Authentication|PermissionDenied|refused the API key|quota or credit|insufficient_quota"
    r"|The model(?: kept|'s reply|'s provider stopped)"
    r"|The model call failed\. \w*(?:InvalidRequest|BadRequest|NotFound|ContextOverflow)"
)
RATE_LIMITED = re.compile(r"RateLimit|rate limiting")
DOWN = re.compile(r"Overloaded|provider is down|(?:OpenAI|Anthropic|Google|Model)(?:API|Connection|Timeout)Error")


def failure_from_error(error: Any) -> RunFailure:
    """`error` is a host's text, or its object with the exception's name under `error` and a `message`."""
    if isinstance(error, dict) and error.get("error") == "RunCrashed":
        return RunFailure(code=CRASHED, message=redact(str(error.get("message"))))
    text = f"{error.get('error')}: {error.get('message')}" if isinstance(error, dict) else str(error)
    text = OWN_EXCEPTION.sub("", text)
    failure = tagged_failure(text) or _by_words(text)
    return failure.model_copy(update={"message": redact(failure.message)})


def _by_words(text: str) -> RunFailure:
    if "GraphRecursionError" in text:
        return RunFailure(code="step_limit", message=f"It reached its step limit. {text}")
    if PERMANENT.search(text):
        return RunFailure(code="model_error", message=text)
    if "The model call failed" not in text and (DOWN.search(text) or RATE_LIMITED.search(text)):
        reason = "rate_limit" if RATE_LIMITED.search(text) else "outage"
        return RunFailure(code="model_error", message=text, retry="free", wait_reason=reason)
    return RunFailure(code="graph_error", message=text, retry="counted")
