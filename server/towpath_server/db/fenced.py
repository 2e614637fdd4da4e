"""The database as a graph reaches it: behind a fence, and from any thread."""

import asyncio
from collections.abc import Callable, Coroutine
from dataclasses import dataclass
from typing import Any

from towpath_server.db import Database, T, Tx, retry_until_available


@dataclass(frozen=True)
class FencedDatabase:
    """`fence` runs first in each write's transaction, and raises to refuse it.

    With a `run_id`, calls wait out a database outage, so that a step that has been done is not lost.
    """

    db: Database
    loop: asyncio.AbstractEventLoop
    fence: Callable[[Tx], None] | None = None
    run_id: str | None = None

    async def write(self, work: Callable[..., T], *args: Any) -> T:
        def fenced(tx: Tx) -> T:
            if self.fence:
                self.fence(tx)
            return work(tx, *args)

        return await (retry_until_available(self.db.write, fenced) if self.run_id else self.db.write(fenced))

    async def read(self, work: Callable[..., T], *args: Any) -> T:
        return await (retry_until_available(self.db.read, work, *args) if self.run_id else self.db.read(work, *args))

    async def read_small(self, work: Callable[..., T], *args: Any) -> T:
        return await (
            retry_until_available(self.db.read_small, work, *args) if self.run_id else self.db.read_small(work, *args)
        )

    def blocking(self, call: Coroutine[Any, Any, T]) -> T:
        """Serve a sync node, which runs on a thread of its own."""
        try:
            on_the_loop = asyncio.get_running_loop() is self.loop
        except RuntimeError:
            on_the_loop = False
        if on_the_loop:
            call.close()
            raise asyncio.InvalidStateError("In async code, use the async method: `await store.aget(...)` and so on.")
        return asyncio.run_coroutine_threadsafe(call, self.loop).result()
