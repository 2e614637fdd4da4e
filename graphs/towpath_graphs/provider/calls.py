"""One model call: reserve its cost, wait for the limiter, time it out, and retry it after a temporary error."""

import asyncio
import logging
import random
import time
from collections.abc import Awaitable, Callable, Sequence
from contextlib import AsyncExitStack
from contextvars import ContextVar
from datetime import UTC, datetime
from typing import Any
from uuid import uuid4

from langchain_core.exceptions import ModelAPIError, ModelRateLimitError, ModelTimeoutError
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, BaseMessage

from towpath.models.job import ProviderWait, Usage, WaitReason
from towpath.settings import ModelSettings
from towpath_graphs.model.resolve import reply_tokens, window_of
from towpath_graphs.model.tokens import message_tokens, text_tokens
from towpath_graphs.provider.budget import Reservation
from towpath_graphs.provider.call_budgets import CallBudgets
from towpath_graphs.provider.endpoints import endpoint_of, without_sdk_retries
from towpath_graphs.provider.errors import TEMPORARY, ProviderError, attach, classify, wait_failure
from towpath_graphs.provider.limiter import CallAttempt, NotAdmitted, limiter_for
from towpath_graphs.runtime.context import RunContext
from towpath_store.pricing import usage_of
from towpath_store.telemetry import FailingRequest, RunFailure

logger = logging.getLogger(__name__)

TRIES = 3
"""In one run. After that the error goes to the user's middleware, and then the job waits without a run."""
LONGEST_RETRY_PAUSE = 5.0
HEARTBEAT_SECONDS = 2.0
ASSUMED_OUTPUT_LIMIT = 32_000

Send = Callable[[BaseChatModel], Awaitable[Sequence[BaseMessage]]]
"""Makes the request once, with the given copy of the model, and returns the replies."""

current_call: ContextVar["ModelCall | None"] = ContextVar("current_call", default=None)


class ModelCall:
    """One model call with its retries. Outside a job it has no run context, and so no budget."""

    def __init__(
        self,
        model: BaseChatModel,
        messages: Sequence[BaseMessage],
        arguments: dict[str, Any],
        settings: ModelSettings,
        run: RunContext | None,
    ) -> None:
        self._model, self._run, self._timeout_seconds = model, run, settings.model_timeout
        self.endpoint = endpoint = endpoint_of(model, arguments)
        self._limits = endpoint.limits_in(settings.model_limits)
        self._limiter = limiter_for(endpoint.key, settings.redis_url.get_secret_value() if settings.redis_url else None)
        tokens = max(message_tokens(messages) + text_tokens(str(arguments.get("tools", ""))), 1)
        longest = reply_tokens(model) or (model.profile or {}).get("max_output_tokens") or ASSUMED_OUTPUT_LIMIT
        self._size = Reservation(endpoint.model, endpoint.url, tokens, window_of(model), longest)
        self._budgets = CallBudgets(run, self._size) if run else None
        earlier = run.report.failing.pop(endpoint.model, None) if run else None
        self._request = earlier or FailingRequest(id=uuid4().hex)
        self._queued_since: float | None = None
        self._last_output_at = 0.0
        self.tries = 1 if getattr(model, "max_retries", None) == 0 else TRIES

    def note_output(self) -> None:
        """A part of the reply has come, which restarts the timeout. Any thread may call this."""
        self._last_output_at = time.monotonic()

    async def run(self, send: Send) -> None:
        """Raises the provider's own error, with a run failure attached that says whether the job should wait."""
        async with AsyncExitStack() as stack:
            stack.callback(current_call.reset, current_call.set(self))
            stack.callback(asyncio.create_task(self._keep_alive()).cancel)
            if self._budgets:
                await stack.enter_async_context(self._budgets.reserved())
            try:
                await self._send_until_answered(send)
            except NotAdmitted as refusal:
                failure = self._wait(refusal.delay.reason, refusal.cause, refusal.delay.seconds)
                kind = ModelAPIError if refusal.delay.reason == "outage" else ModelRateLimitError
                raise attach(kind(failure.message), failure) from None
        if self._run and (wait := self._run.report.wait) and wait.model == self.endpoint.model:
            self._run.report.wait = None

    async def _send_until_answered(self, send: Send) -> None:
        tried = 0
        while True:
            attempt, tried = CallAttempt(self._request, self._size.input_tokens), tried + 1
            try:
                return await self._send(send, attempt)
            except Exception as error:
                if not attempt.error or attempt.error.kind not in TEMPORARY:
                    raise
                self._request = attempt.request
                pause = attempt.error.retry_after or random.uniform(0.375, 0.5) * tried
                if tried >= self.tries or pause > LONGEST_RETRY_PAUSE or isinstance(error, ModelTimeoutError):
                    attach(error, self._failure(attempt.error))
                    raise
            await asyncio.sleep(pause)

    async def _send(self, send: Send, attempt: CallAttempt) -> None:
        self._queued_since = time.time()
        async with self._limiter.admitted(attempt, self._limits):
            self._queued_since = None
            try:
                replies = await self._unless_silent(send(without_sdk_retries(self._model)))
            except Exception as error:
                attempt.error = classify(error)
                raise
            self._size.used = sum((self._usage(each) for each in replies if isinstance(each, AIMessage)), Usage())
            attempt.used_tokens = self._size.used.tokens or attempt.tokens

    async def _unless_silent(self, request: Awaitable[Sequence[BaseMessage]]) -> Sequence[BaseMessage]:
        self.note_output()
        task = asyncio.ensure_future(request)
        try:
            while (left := self._last_output_at + self._timeout_seconds - time.monotonic()) > 0:
                await asyncio.wait([task], timeout=left)
                if task.done():
                    return task.result()
            raise ModelTimeoutError(f"It was silent for {self._timeout_seconds:g} seconds (TOWPATH_MODEL_TIMEOUT).")
        finally:
            task.cancel()

    def _usage(self, reply: AIMessage) -> Usage:
        names = self.endpoint.model, reply.response_metadata.get("model_name")
        return usage_of(reply.usage_metadata or {}, *names, endpoint=self.endpoint.url)

    def _failure(self, error: ProviderError) -> RunFailure:
        if not self._request.at_fault:
            return self._wait(error.wait_reason, error.cause, error.retry_after)
        if self._run:
            self._run.report.wait, self._run.report.failing[self.endpoint.model] = None, self._request
        message = f"The model call failed, while other calls to {self.endpoint.model} were answered. {error.cause}"
        return RunFailure(code="model_error", message=message, retry="counted")

    def _wait(self, reason: WaitReason, cause: str, seconds: float) -> RunFailure:
        self._note_wait(reason, cause)
        if self._run:
            self._run.report.failing[self.endpoint.model] = self._request
        return wait_failure(reason, cause, seconds)

    def _note_wait(self, reason: WaitReason, cause: str) -> None:
        if self._run:
            report = self._run.report
            since = report.wait.since if report.wait else datetime.fromtimestamp(self._queued_since or time.time(), UTC)
            report.wait = ProviderWait(model=self.endpoint.model, reason=reason, cause=cause[:500], since=since)

    async def _keep_alive(self) -> None:
        """Renew the call's leases, and report a long wait for the limiter."""
        while True:
            await asyncio.sleep(HEARTBEAT_SECONDS)
            try:
                await self._limiter.heartbeat()
                if self._budgets and self._run:
                    await self._budgets.heartbeat()
                    await self._show_wait(self._run)
            except Exception as error:  # if the store stays down, the call itself fails
                logger.debug("A model call's heartbeat failed: %r", error)

    async def _show_wait(self, run: RunContext) -> None:
        wait, delay = run.report.wait, self._limiter.delay
        if self._queued_since and delay and not wait:
            self._note_wait(delay.reason, self._limiter.cause)
            await run.save_report()
        elif wait and wait.reason == "model_limits" and not self._queued_since:
            run.report.wait = None
            await run.save_report()
