"""When a call is made again, and what is raised when it is not."""

import random
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from itertools import count

import httpx

from towpath import errors
from towpath._client.sans_io import Request, Sleep, Steps

LONGEST_BACKOFF = 5.0
LONGEST_RETRY_AFTER = 60.0
"""A server that asks for a longer wait than this gets its error passed on to the caller."""
NEVER_SENT = (httpx.ConnectError, httpx.ConnectTimeout, httpx.PoolTimeout)
ERRORS: dict[int, type[errors.ApiError]] = {
    400: errors.Invalid,
    401: errors.Unauthorized,
    403: errors.Forbidden,
    404: errors.NotFound,
    409: errors.Conflict,
    413: errors.TooLarge,
    422: errors.Invalid,
    429: errors.RateLimited,
    502: errors.Unavailable,
    503: errors.Unavailable,
    504: errors.Unavailable,
}


def exchange(call: Request, *, retries: int, repeatable: bool) -> Steps[httpx.Response]:
    """Make a call until it works. One that is not `repeatable` is made again only if it surely had no effect."""
    may_have_worked = False
    for attempt in count():
        outcome = yield call
        assert outcome is not None
        if isinstance(outcome, httpx.Response):
            deleted_before = may_have_worked and (call.method, outcome.status_code) == ("DELETE", 404)
            if outcome.is_success or outcome.status_code == 304 or deleted_before:
                return outcome
        error = _error(outcome)
        no_effect = isinstance(outcome, NEVER_SENT) or isinstance(error, errors.RateLimited)
        temporary = no_effect or (repeatable and isinstance(error, errors.Unreachable | errors.Unavailable))
        delay = pause_after(error, attempt).seconds
        if not temporary or attempt >= retries or delay > LONGEST_RETRY_AFTER:
            raise error from (outcome if isinstance(outcome, Exception) else None)
        may_have_worked |= not no_effect
        yield Sleep(delay)
    raise AssertionError


def pause_after(error: errors.TowpathError, attempt: int) -> Sleep:
    """As long as the server asked for, else an exponential backoff with jitter."""
    if isinstance(error, errors.ApiError) and error.retry_after is not None:
        return Sleep(error.retry_after)
    return Sleep(min(0.25 * 2 ** min(attempt, 10), LONGEST_BACKOFF) * random.uniform(0.5, 1))


def _error(outcome: httpx.Response | httpx.RequestError) -> errors.TowpathError:
    url = outcome.request.url
    origin = f"{url.scheme}://{url.netloc.decode()}"
    if isinstance(outcome, httpx.RequestError):
        return errors.Unreachable(f"No answer from {origin}: {str(outcome).rstrip('.') or type(outcome).__name__}.")
    try:
        detail = str(outcome.json()["detail"])
    except (ValueError, LookupError, TypeError):
        detail = f"{origin} answered {outcome.status_code} {outcome.reason_phrase}."
    kind = ERRORS.get(outcome.status_code, errors.ApiError)
    return kind(outcome.status_code, detail, _seconds(outcome.headers.get("retry-after", "")))


def _seconds(retry_after: str) -> float | None:
    if retry_after.isdecimal():
        return float(retry_after)
    try:
        return max((parsedate_to_datetime(retry_after) - datetime.now(UTC)).total_seconds(), 0)
    except (ValueError, TypeError):
        return None
