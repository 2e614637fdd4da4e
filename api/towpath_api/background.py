"""Work that is done outside the context of the request that began it."""

import asyncio
import contextvars
from collections.abc import Coroutine
from typing import Any, TypeVar

T = TypeVar("T")

_detached_tasks: set[asyncio.Task[Any]] = set()


def detached(call: Coroutine[Any, Any, T]) -> asyncio.Task[T]:
    """Make a loopback call as the API itself, outside the context of the request that is being authorised."""
    task = asyncio.create_task(call, context=contextvars.Context())
    _detached_tasks.add(task)
    task.add_done_callback(_detached_tasks.discard)
    return task


class BackgroundTasks:
    """Keeps its tasks alive, and cancels them all at shutdown."""

    def __init__(self) -> None:
        self._tasks: set[asyncio.Task[None]] = set()

    def spawn(self, work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        """Start the work in an empty context, so that it inherits neither the caller's job lock nor its request."""
        task = asyncio.create_task(work, context=contextvars.Context())
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        return task

    async def close(self) -> None:
        """Cancel every task, and wait until each has ended."""
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)
