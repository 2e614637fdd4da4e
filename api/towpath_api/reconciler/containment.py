"""Keeps an error in the work for one thread from stopping the pass, and so the job's other threads."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from typing import Literal, TypeVar

import httpx

from towpath_api.errors import Problem, Unavailable
from towpath_api.state.observations import ThreadObservation, unexpected
from towpath_store.task_record import TaskRecord

log = logging.getLogger(__name__)

T = TypeVar("T")
PASSING = frozenset({408, 409, 412, 425, 429})
"""The statuses below 500 that asking again may mend."""
PATIENCE = 60.0


def contained(
    call: Callable[[TaskRecord], Awaitable[T]], state: Literal["failed", "refused"]
) -> Callable[[TaskRecord], Awaitable[T | ThreadObservation]]:
    """The call, with an observation in place of an error: `unreachable` if the error may pass, and else `state`."""

    async def guarded(record: TaskRecord) -> T | ThreadObservation:
        try:
            async with asyncio.timeout(PATIENCE):
                return await call(record)
        except Exception as error:
            if record.cancel_requested or _may_pass(error):
                log.warning("Thread %s will be tried again: %r", record.id, error)
                return ThreadObservation(
                    record.id, record.generation, "unreachable", blocked_reason=f"waiting for the host: {_cause(error)}"
                )
            return ThreadObservation(record.id, record.generation, state, failure=unexpected(record, error))

    return guarded


def _may_pass(error: Exception) -> bool:
    """What a thread holds can cause only errors of data. Any other error is the host's."""
    if isinstance(error, httpx.HTTPStatusError):
        return error.response.is_server_error or error.response.status_code in PASSING
    if isinstance(error, Problem):
        return isinstance(error, Unavailable)
    return not isinstance(error, ValueError | TypeError | LookupError | AttributeError | RecursionError)


def _cause(error: Exception) -> str:
    if isinstance(error, httpx.HTTPStatusError):
        return f"it answers {error.response.status_code}"
    return type(error).__name__
