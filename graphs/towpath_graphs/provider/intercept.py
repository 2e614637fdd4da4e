"""Sends each chat model call that is made under `Metering` through `ModelCall`.

LangChain has no public hook around a model's request: middleware misses summaries, graders and tools, and a callback
can neither repeat nor time out. So `BaseChatModel` is wrapped. Calls without the callback pass untouched.
"""

import asyncio
from collections.abc import AsyncIterator, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from functools import cache, partial, reduce
from operator import add
from typing import Any, cast
from uuid import UUID

from langchain_core.callbacks import AsyncCallbackHandler, BaseCallbackManager
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessageChunk, BaseMessage
from langchain_core.outputs import ChatResult
from langchain_core.runnables import RunnableConfig, ensure_config
from langchain_core.runnables.config import var_child_runnable_config

from towpath.settings import ModelSettings
from towpath_graphs._compat import input_messages, stock_agenerate, stock_astream, stock_generate, wrap_chat_models
from towpath_graphs.provider.calls import ModelCall, current_call
from towpath_graphs.provider.endpoints import without_sdk_retries
from towpath_graphs.runtime.context import RunContext, current_run, in_event_loop, known_run


class LimitCalls(AsyncCallbackHandler):
    """The model calls that inherit this callback go through the limiter, and in a job through its budget."""

    raise_error = True
    run_inline = True
    ignore_chain = True
    ignore_agent = True

    def __init__(self, settings: ModelSettings) -> None:
        self.settings = settings
        self.answered_at: dict[UUID, str] = {}
        """The URL of each call that has been answered, until `on_llm_end` prices it."""
        _install()

    async def on_llm_new_token(self, *args: Any, **kwargs: Any) -> None:
        if call := current_call.get():
            call.note_output()

    on_stream_event = on_llm_new_token


def loaded_run() -> RunContext | None:
    """The run's context if it has been loaded. Unlike `known_run`, this may be called outside any graph."""
    return known_run() if var_child_runnable_config.get() else None


@cache
def _install() -> None:
    wrap_chat_models(_limited_agenerate, _limited_generate, _limited_astream)


def _callback_in(handlers: Iterable[Any]) -> LimitCalls | None:
    return next((each for each in handlers if isinstance(each, LimitCalls)), None)


async def _new_call(
    model: BaseChatModel, messages: list[BaseMessage], arguments: dict[str, Any], settings: ModelSettings
) -> ModelCall:
    run = await current_run() if var_child_runnable_config.get() else None
    return ModelCall(model, messages, arguments, settings, run)


async def _limited_agenerate(
    model: BaseChatModel, messages: list[BaseMessage], stop: Any = None, run_manager: Any = None, **kwargs: Any
) -> ChatResult:
    if (callback := _callback_in(run_manager.handlers if run_manager else ())) is None:
        return await stock_agenerate(model, messages, stop, run_manager, **kwargs)
    if current_call.get():  # a model that wraps another: the outer one has been admitted
        return await stock_agenerate(without_sdk_retries(model), messages, stop, run_manager, **kwargs)
    results: list[ChatResult] = []

    async def send(copy: BaseChatModel) -> Sequence[BaseMessage]:
        results.append(await stock_agenerate(copy, messages, stop, run_manager, **kwargs))
        return [each.message for each in results[-1].generations[:1]]

    call = await _new_call(model, messages, kwargs, callback.settings)
    await call.run(send)
    callback.answered_at[run_manager.run_id] = call.endpoint.url
    return results[-1]


def _limited_generate(
    model: BaseChatModel, messages: list[BaseMessage], stop: Any = None, run_manager: Any = None, **kwargs: Any
) -> ChatResult:
    """A synchronous call, from a tool's thread, is admitted on the run's loop. One that blocks that loop cannot be."""
    callback = _callback_in(run_manager.handlers if run_manager else ())
    if not callback or current_call.get() or in_event_loop() or not (run_context := loaded_run()):
        return stock_generate(model, messages, stop, run_manager, **kwargs)
    results: list[ChatResult] = []

    async def send(copy: BaseChatModel) -> Sequence[BaseMessage]:
        request = partial(stock_generate, copy, messages, stop, run_manager, **kwargs)
        thread = ThreadPoolExecutor(1)  # the loop's own threads may all be tools that wait here
        try:
            results.append(await asyncio.wrap_future(thread.submit(copy_context().run, request)))
        finally:
            thread.shutdown(wait=False)
        return [each.message for each in results[-1].generations[:1]]

    async def run() -> None:
        call = ModelCall(model, messages, kwargs, callback.settings, run_context)
        await call.run(send)
        callback.answered_at[run_manager.run_id] = call.endpoint.url

    asyncio.run_coroutine_threadsafe(run(), run_context.loop).result()
    return results[-1]


async def _limited_astream(
    model: BaseChatModel,
    input: Any,  # noqa: A002
    config: RunnableConfig | None = None,
    **kwargs: Any,
) -> AsyncIterator[AIMessageChunk]:
    callbacks = ensure_config(config).get("callbacks")
    callback = _callback_in(callbacks.handlers if isinstance(callbacks, BaseCallbackManager) else callbacks or ())
    if not callback or current_call.get():
        async for chunk in stock_astream(model, input, config, **kwargs):
            yield chunk
        return
    call = await _new_call(model, input_messages(model, input), kwargs, callback.settings)
    queue: asyncio.Queue[AIMessageChunk | None] = asyncio.Queue()

    async def send(copy: BaseChatModel) -> Sequence[BaseMessage]:
        chunks = []
        async for chunk in stock_astream(copy, input, config, **kwargs):
            call.tries = 1  # what the caller has read cannot be taken back
            chunks.append(chunk)
            queue.put_nowait(chunk)
        return [cast(BaseMessage, reduce(add, chunks))]

    task = asyncio.create_task(call.run(send))
    task.add_done_callback(lambda _: queue.put_nowait(None))
    try:
        while (part := await queue.get()) is not None:
            yield part
        await task
    finally:
        task.cancel()
