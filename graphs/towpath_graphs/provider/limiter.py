"""Admits the calls to one model at one endpoint, for all jobs, in the order in which they came."""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from functools import lru_cache
from typing import TypeVar
from uuid import uuid4

from towpath.models.job import WaitReason
from towpath.settings import ModelLimits
from towpath_graphs.provider.errors import TEMPORARY, ProviderError
from towpath_graphs.provider.limiter_counts import Change, LocalCounts, RedisCounts
from towpath_graphs.provider.limiter_state import LEASE_SECONDS, Delay, LimiterState
from towpath_store.telemetry import FailingRequest

T = TypeVar("T")

POLL_SECONDS = 0.25
LONGEST_WAIT: dict[WaitReason, float] = {"outage": 2, "rate_limit": 30, "model_limits": 60}
"""How long a call waits inside its run. After that a fallback model is tried, or the run gives up its slot."""


class NotAdmitted(Exception):
    """A call has waited as long as it may. `cause` is the provider's last error."""

    def __init__(self, delay: Delay, cause: str) -> None:
        super().__init__(cause)
        self.delay, self.cause = delay, cause


@dataclass
class CallAttempt:
    """One try at a request. The caller sets `used_tokens` if it was answered, or `error` if it failed."""

    request: FailingRequest
    tokens: int
    started: float = 0
    used_tokens: int | None = None
    error: ProviderError | None = None


class Limiter:
    """One event loop's side of a limiter. Only the first call in the queue looks at the counts."""

    def __init__(self, key: str, counts: LocalCounts) -> None:
        self._key, self._counts = key, counts
        self._process = uuid4().hex
        self._calls = 0
        self._queue = asyncio.Lock()
        self._updating = asyncio.Lock()
        self._call_ended = asyncio.Event()
        self._updated_at = 0.0
        self._cause = ""
        self.delay: Delay | None = None
        """Why the first call in the queue waits."""

    @property
    def cause(self) -> str:
        """The provider's last error, if that is what calls wait for."""
        return self._cause if self.delay and self.delay.reason != "model_limits" else ""

    @asynccontextmanager
    async def admitted(self, attempt: CallAttempt, limits: ModelLimits) -> AsyncIterator[None]:
        """Wait until the call may start, and record how it ends. Raises `NotAdmitted`."""
        arrived = time.monotonic()
        async with self._queue:
            while delay := await self._try_to_start(attempt, limits):
                if time.monotonic() + delay.seconds > arrived + LONGEST_WAIT[delay.reason]:
                    raise NotAdmitted(delay, self.cause)
                with suppress(TimeoutError):
                    async with asyncio.timeout(min(delay.seconds or POLL_SECONDS, 1)):
                        await self._call_ended.wait()
        try:
            yield
        finally:
            self._calls -= 1
            attempt.request = await self._update(lambda state, now: _end(state, attempt, limits, now))
            self._call_ended.set()

    async def heartbeat(self) -> None:
        """Keep this process's calls counted by the others."""
        if self._calls and time.monotonic() > self._updated_at + LEASE_SECONDS / 3:
            await self._update(lambda state, now: None)

    async def _try_to_start(self, attempt: CallAttempt, limits: ModelLimits) -> Delay | None:
        def admit(state: LimiterState, now: float) -> Delay | None:
            attempt.started, self._cause = now, state.cause
            if (delay := state.admit(limits, attempt.tokens, now)) is None:
                state.count_calls(self._process, self._calls + 1, now)
            return delay

        self._call_ended.clear()
        self.delay = await self._update(admit)
        self._calls += self.delay is None
        return self.delay

    async def _update(self, change: Change[T]) -> T:
        def counted(state: LimiterState, now: float) -> T:
            state.count_calls(self._process, self._calls, now)
            return change(state, now)

        self._updated_at = time.monotonic()
        async with self._updating:
            return await self._counts.update(self._key, counted)


def _end(state: LimiterState, attempt: CallAttempt, limits: ModelLimits, now: float) -> FailingRequest:
    state.ended(attempt.started)
    if attempt.used_tokens is not None:
        state.add_tokens(limits, attempt.used_tokens - attempt.tokens)
        state.answered(attempt.started)
    elif attempt.error:
        state.add_tokens(limits, -attempt.tokens)
        if attempt.error.kind in TEMPORARY:
            return _count_failure(state, attempt, attempt.error, now)
    return attempt.request


def _count_failure(state: LimiterState, attempt: CallAttempt, error: ProviderError, now: float) -> FailingRequest:
    """A request is at fault if, between two of its failures, newer calls were answered more often than they failed."""
    request = attempt.request
    answers, failures = state.answers - request.answers, state.failures - request.failures
    if error.kind != "down" or failures > max(answers, 0):
        at_fault = False
    else:
        at_fault = request.at_fault or (0 < request.failed_at < state.newest_answered_start and answers > failures)
    if not at_fault:
        state.failed(request.id, error, attempt.started, now)
    return request.model_copy(
        update={"failed_at": now, "answers": state.answers, "failures": state.failures, "at_fault": at_fault}
    )


def limiter_for(key: str, redis_url: str | None) -> Limiter:
    """The running loop's limiter for a model at an endpoint."""
    return _limiter(asyncio.get_running_loop(), key, redis_url)


@lru_cache(maxsize=1024)
def _limiter(loop: asyncio.AbstractEventLoop, key: str, redis_url: str | None) -> Limiter:
    return Limiter(key, RedisCounts(redis_url) if redis_url else LocalCounts())
