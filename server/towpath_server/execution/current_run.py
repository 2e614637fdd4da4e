"""Telling which run a task or a thread works for, from outside it: for a crash report, or when the loop is blocked."""

import asyncio
from collections.abc import Callable, Coroutine
from concurrent.futures import Future, ThreadPoolExecutor
from contextvars import Context, ContextVar
from types import FunctionType
from typing import Any, TypeVar
from weakref import WeakKeyDictionary

T = TypeVar("T")
FRAME_PREFIX = "attempt:"


class TrackedAttempt:
    """If it is `watched`, its code runs under a frame named after its token, which the dump of a fatal signal shows."""

    def __init__(self, run_id: str, token: str, *, watched: bool) -> None:
        self.run_id, self.token = run_id, token
        self.async_frame = _renamed(_await, FRAME_PREFIX + token) if watched else None
        self.sync_frame = _renamed(_call, FRAME_PREFIX + token) if watched else None


current_attempt: ContextVar[TrackedAttempt] = ContextVar("towpath_attempt")


class TrackedTasks:
    """A task factory that remembers each task's run. Before Python 3.12 a task does not show its context."""

    def __init__(self) -> None:
        self.run_ids: WeakKeyDictionary[asyncio.Task[Any], str] = WeakKeyDictionary()

    def __call__(
        self, loop: asyncio.AbstractEventLoop, work: Any, context: Context | None = None, **options: Any
    ) -> asyncio.Task[Any]:
        attempt = current_attempt.get(None) if context is None else context.get(current_attempt)
        options.pop("eager_start", None)
        if attempt and attempt.async_frame and isinstance(work, Coroutine):
            task = asyncio.Task(attempt.async_frame(work), loop=loop, context=context, **options)
            task.add_done_callback(lambda _: work.close())  # It never began, if the task was cancelled at once.
        else:
            task = asyncio.Task(work, loop=loop, context=context, **options)
        if attempt:
            self.run_ids[task] = attempt.run_id
        return task


class TrackedThreads(ThreadPoolExecutor):
    """The loop's default executor, where sync nodes and tools run."""

    def submit(self, fn: Callable[..., T], /, *args: Any, **kwargs: Any) -> Future[T]:
        if (attempt := current_attempt.get(None)) and attempt.sync_frame:
            return super().submit(attempt.sync_frame, fn, *args, **kwargs)
        return super().submit(fn, *args, **kwargs)


async def _await(work: Coroutine[Any, Any, T]) -> T:
    return await work


def _call(function: Callable[..., T], /, *args: Any, **kwargs: Any) -> T:
    return function(*args, **kwargs)


def _renamed(function: Callable[..., Any], name: str) -> Callable[..., Any]:
    return FunctionType(function.__code__.replace(co_name=name), function.__globals__)
