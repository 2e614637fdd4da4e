"""One schema-bound call with no tools, and what its error means for a row and for its batch."""

import asyncio
import re
import time
from collections.abc import Sequence
from typing import Any

from langchain_core.exceptions import ContextOverflowError
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, BaseMessage, HumanMessage

from towpath_graphs.failures import failure_of
from towpath_graphs.model.endings import reply_in
from towpath_graphs.model.resolve import name_of, reply_tokens, window_of
from towpath_graphs.model.tokens import message_tokens
from towpath_graphs.provider.errors import classify
from towpath_graphs.provider.limiter import NotAdmitted
from towpath_graphs.runtime.errors import RunFailed
from towpath_graphs.tables import wording
from towpath_graphs.tables.question import Schema

PROBE_SECONDS = 8.0
"""Longer than the limiter's longest pause for an outage."""
SMALL_WINDOW = 32_768
USUAL_WINDOWS = (2_048, 4_096, 8_192, 16_384, 32_768, 65_536)
_TAKE_A_SCHEMA = frozenset({"langchain_openai", "langchain_anthropic", "langchain_google_genai", "langchain_ollama"})
_OPTION_ERRORS = {
    "temperature": re.compile("temperature", re.IGNORECASE),
    "max_tokens": re.compile("max_tokens"),
    "schema": re.compile("schema|response_format|output_config|output format|grammar|structured", re.IGNORECASE),
}
_HOSTED = re.compile(r"gpt-[5-9]|\bo\d|claude|gemini")
"""These are tuned for their own temperature, or take no other."""


class TooLong(Exception):
    """The request did not fit the model's window."""


class CallFailed(Exception):
    """This request fails, and others may not."""


class ModelCalls:
    """The calls of one batch. They pass through the limiter and the budget, as every call of the graph does."""

    def __init__(self, model: BaseChatModel, retries: int) -> None:
        self.model, self._retries = model, retries
        packages = {base.__module__.partition(".")[0] for base in type(model).__mro__}
        self._chat_completions = "langchain_openai" in packages and not getattr(model, "use_responses_api", None)
        self._options = {"schema"} if packages & _TAKE_A_SCHEMA else set()
        self.window = window_of(model)
        own_server = self._chat_completions and getattr(model, "openai_api_base", None)
        if own_server and not _HOSTED.search(name_of(model) or ""):
            # Ollama takes a missing temperature as 1, at which a small model copies quotes badly.
            self._options |= {"temperature"} if getattr(model, "temperature", 0) is None else set()
            # It also lets a model that repeats itself write on past the end of its window.
            self._options |= {"max_tokens"} if self.window <= SMALL_WINDOW and not reply_tokens(model) else set()
        self._probe: asyncio.Task[bool] | None = None

    async def ask(self, messages: Sequence[BaseMessage], schema: Schema | None) -> AIMessage:
        """Raises `TooLong` or `CallFailed` for this request's own fault, and `RunFailed` if the batch must stop."""
        failures = 0
        while True:
            options = frozenset(self._options)
            try:
                reply = await self.model.ainvoke(list(messages), **self._arguments(schema, options))
            except Exception as error:
                if ending := reply_in(error):
                    return ending
                if not self._drops_an_option(error, options):
                    failures += await self._count(error, last=failures >= self._retries)
                continue
            self._check_all_was_read(messages, reply)
            return reply

    def close(self) -> None:
        if self._probe:
            self._probe.cancel()

    def _check_all_was_read(self, messages: Sequence[BaseMessage], reply: AIMessage) -> None:
        """Ollama cuts a request down to its window and does not say so. Only the count of tokens shows it."""
        read = reply.usage_metadata["input_tokens"] if reply.usage_metadata else 0
        for window in USUAL_WINDOWS if self._chat_completions else ():
            if window - 4 <= read <= window and read < 0.8 * message_tokens(messages):
                self.window = min(self.window, window)
        if read >= self.window - 4:
            raise TooLong

    def _arguments(self, schema: Schema | None, options: frozenset[str]) -> dict[str, Any]:
        arguments: dict[str, Any] = {"temperature": 0} if "temperature" in options else {}
        if "max_tokens" in options:
            arguments["max_tokens"] = self.window // 4
        if schema is not None and "schema" in options:
            bound = {"name": "row", "strict": True, "schema": schema}
            arguments["response_format"] = {"type": "json_schema", "json_schema": bound}
        if not self._chat_completions:
            return arguments
        # Sent as they are. The client would rename `max_tokens`, and raise without the usage of a cut-off reply.
        return {"extra_body": {**(getattr(self.model, "extra_body", None) or {}), **arguments}}

    def _drops_an_option(self, error: Exception, sent: frozenset[str]) -> bool:
        """Not every server takes a schema. The prompt names the fields too, and the checks stay the same."""
        if isinstance(error, RunFailed | ContextOverflowError) or classify(error).kind not in ("invalid", "other"):
            return False
        refused = {option for option in sent if _OPTION_ERRORS[option].search(str(error))}
        self._options -= refused
        return bool(refused)

    async def _count(self, error: Exception, *, last: bool) -> bool:
        """Whether the error uses one of the request's retries. It raises unless the request is to be made again."""
        if isinstance(error, ContextOverflowError):
            raise TooLong from None
        failure = failure_of(error)
        if isinstance(error, RunFailed) or classify(error).kind in ("bad_key", "quota"):
            raise RunFailed(failure) from None
        if failure.retry == "free":
            unsent = isinstance(error.__context__, NotAdmitted)
            may_be_one_row = failure.wait_reason == "outage" and (unsent or classify(error).kind == "down")
            if not (may_be_one_row and await self._provider_answers()):
                raise RunFailed(failure) from None
            if unsent:
                return False
            failure.message = f"The model call failed, while other calls were answered. {classify(error).cause}"
        if last or failure.retry == "never":
            raise CallFailed(failure.message) from None
        return True

    async def _provider_answers(self) -> bool:
        """Tells an outage from a request that breaks the provider, which the map's last row could not do otherwise."""
        if self._probe is None or self._probe.done():
            self._probe = asyncio.create_task(self._send_probe())
        return await asyncio.shield(self._probe)

    async def _send_probe(self) -> bool:
        deadline = time.monotonic() + PROBE_SECONDS
        while True:
            try:
                await self.model.ainvoke([HumanMessage(wording.PROBE)])
            except Exception as error:
                if not isinstance(error.__context__, NotAdmitted) or time.monotonic() > deadline:
                    return not isinstance(error, RunFailed) and failure_of(error).retry != "free"
                await asyncio.sleep(0.5)
            else:
                return True
