"""Work that goes on after the request that began it, until the API shuts down."""

import asyncio
import contextvars
from collections.abc import Coroutine
from typing import Any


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
