"""Sorts the errors of model calls by what can be done about them, whichever provider and SDK raised them."""

import re
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from email.utils import parsedate_to_datetime
from typing import Literal

from langchain_core.exceptions import ModelAuthenticationError, ModelError, ModelRateLimitError

from towpath.models.job import WaitReason
from towpath_store.redaction import redact
from towpath_store.telemetry import RunFailure

Kind = Literal["rate_limited", "overloaded", "down", "bad_key", "quota", "invalid", "other"]
TEMPORARY: frozenset[Kind] = frozenset({"rate_limited", "overloaded", "down"})

_ATTACHED = "towpath_failure"
_WAITS = {
    "outage": "The model's provider is down or overloaded.",
    "rate_limit": "The model's provider is rate limiting.",
    "model_limits": "Calls are held back by the rate limiting of TOWPATH_MODEL_LIMITS.",
}
_QUOTA = re.compile(
    r"insufficient_quota|billing_hard_limit|billing_not_active"  # OpenAI
    r"|spend_limit_reached|billing_error|credit balance is too low|your (?:\w+ ){0,2}API usage limits"  # Anthropic
    r"|quotaId\W+\w*PerDay|\blimit: 0\b|credits are depleted|exceeded its monthly spending cap"  # Gemini
)
_BAD_KEY = re.compile(r"API_KEY_INVALID|invalid_api_key|authentication_error")
_TOO_LARGE = re.compile(r"Request too large for")
"""OpenAI's 429 for one request that is larger than a whole minute's tokens."""
_STATUS_IN_BODY = re.compile(r"""\b(?:code|status|status_code)['"]?[:=] ?['"]?([45]\d\d)\b""")
_STATUS_OF_WORD = (
    (re.compile(r"rate.?limit|too.many.requests|RESOURCE_EXHAUSTED", re.IGNORECASE), 429),
    (re.compile(r"overloaded|service.?unavailable|slow_down", re.IGNORECASE), 503),
    (re.compile(r"server_error|\bapi_error|internal_error|timeout_error"), 500),
)
_RETRY_DELAY = re.compile(r"retryDelay\W+(\d+(?:\.\d+)?)s")
_TRANSPORT_ERRORS = frozenset({"TransportError", "ClientConnectionError", "ConnectionError", "TimeoutError"})
"""Base classes by name, since each SDK brings its own HTTP library."""
_MISCONFIGURED = frozenset({"SSLCertVerificationError", "UnsupportedProtocol", "LocalProtocolError"})
_MOST_CAUSES = 8


@dataclass(frozen=True)
class ProviderError:
    """`cause` has no secrets in it. `retry_after` is 0 unless the provider said how long to wait."""

    kind: Kind
    cause: str
    retry_after: float = 0

    @property
    def wait_reason(self) -> WaitReason:
        return "rate_limit" if self.kind == "rate_limited" else "outage"


def classify(error: BaseException) -> ProviderError:
    """Read an error's status and body. One that came inside an HTTP 200 or a stream has only a body."""
    chain = list(_causes(error))
    said = filter(_is_from_provider, chain)
    text = " ".join(f"{each} {getattr(each, 'body', '')} {getattr(each, 'code', '')}" for each in said)
    wait = max(map(_retry_after, chain)) or (float(found[1]) if (found := _RETRY_DELAY.search(text)) else 0)
    return ProviderError(_kind(chain, text), redact(f"{type(error).__name__}: {error}"), wait)


def _kind(chain: list[BaseException], text: str) -> Kind:
    error, status = chain[0], _status(chain, text)
    classes = {base.__name__ for each in chain for base in type(each).__mro__}
    if status == 401 or isinstance(error, ModelAuthenticationError) or (status < 429 and _BAD_KEY.search(text)):
        return "bad_key"
    if status == 402 or (status < 500 and _QUOTA.search(text)):
        return "quota"
    if isinstance(error, ModelError) and not error.is_retryable:
        return "invalid"
    if status == 429 or isinstance(error, ModelRateLimitError):
        return "invalid" if _TOO_LARGE.search(text) else "rate_limited"
    if status in (503, 529):
        return "overloaded"
    if classes & _MISCONFIGURED or status == 501:
        return "invalid"
    if status >= 500 or status == 408 or isinstance(error, ModelError) or classes & _TRANSPORT_ERRORS:
        return "down"
    return "other"


def _status(chain: list[BaseException], text: str) -> int:
    """The HTTP status that the error has or stands for, or 0."""
    for each in chain:
        response = getattr(each, "response", None)
        for status in (getattr(each, "status_code", 0), getattr(each, "code", 0), getattr(response, "status_code", 0)):
            if isinstance(status, int) and 400 <= status < 600:
                return status
    if found := _STATUS_IN_BODY.search(text):
        return int(found[1])
    return next((status for words, status in _STATUS_OF_WORD if words.search(text)), 0)


def _is_from_provider(error: BaseException) -> bool:
    """Other errors, such as a parser's, may quote the model's reply. An error in a 200 is a bare `ValueError`."""
    has_response = hasattr(error, "body") or hasattr(error, "details")
    return has_response or type(error) is ValueError or isinstance(error, ModelError)


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    for _ in range(_MOST_CAUSES):
        if error is None:
            return
        yield error
        error = error.__cause__


def _retry_after(error: BaseException) -> float:
    headers = getattr(getattr(error, "response", None), "headers", None) or {}
    header: str = headers.get("retry-after", "")
    with suppress(ValueError):
        if (milliseconds := headers.get("retry-after-ms", ""))[:1].isdigit():
            return float(milliseconds) / 1000
        seconds = float(header) if header[:1].isdigit() else parsedate_to_datetime(header).timestamp() - time.time()
        return max(seconds, 0)
    return 0


def wait_failure(reason: WaitReason, cause: str, seconds: float) -> RunFailure:
    """The run ends, and the job waits for the provider at no cost in retries."""
    message = f"{_WAITS[reason]} {cause}".strip()
    return RunFailure(code="model_error", message=message, retry="free", retry_after=seconds, wait_reason=reason)


def attach(error: Exception, failure: RunFailure) -> Exception:
    """Attach a run failure to an error. The error keeps its class, which users' retries and fallbacks match on."""
    setattr(error, _ATTACHED, failure)
    return error


def attached_failure(error: Exception) -> RunFailure | None:
    """The run failure that `attach` gave this error, if any."""
    return attached if isinstance(attached := getattr(error, _ATTACHED, None), RunFailure) else None
