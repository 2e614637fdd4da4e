"""A database whose writes pass a fence: a check, in the write's own transaction, that the writer may still write."""

import asyncio
from collections.abc import Awaitable, Callable, Coroutine
from dataclasses import dataclass, replace
from typing import Any, Concatenate, Self

from towpath_server.db import Database, P, T, Tx, retry_until_available


@dataclass(frozen=True)
class FencedDatabase:
    """A `Database`. `fence` runs first in each write's transaction, and raises to refuse it.

    With a `run_id`, calls wait out a database outage, so that a step that has been done is not lost.
    """

    db: Database
    loop: asyncio.AbstractEventLoop
    fence: Callable[[Tx], None] | None = None
    run_id: str | None = None

    async def write(self, work: Callable[Concatenate[Tx, P], T], /, *args: P.args, **kwargs: P.kwargs) -> T:
        def fenced(tx: Tx) -> T:
            if self.fence:
                self.fence(tx)
            return work(tx, *args, **kwargs)

        return await self._call(self.db.write, fenced)

    async def read(self, work: Callable[Concatenate[Tx, P], T], /, *args: P.args, **kwargs: P.kwargs) -> T:
        return await self._call(self.db.read, lambda tx: work(tx, *args, **kwargs))

    async def read_small(self, work: Callable[Concatenate[Tx, P], T], /, *args: P.args, **kwargs: P.kwargs) -> T:
        return await self._call(self.db.read_small, lambda tx: work(tx, *args, **kwargs))

    def now(self) -> float:
        return self.db.now()

    def ordered(self) -> Self:
        return replace(self, db=self.db.ordered())

    def blocking(self, call: Coroutine[Any, Any, T]) -> T:
        """Wait for `call` from a sync node, which runs on a thread of its own."""
        try:
            on_the_loop = asyncio.get_running_loop() is self.loop
        except RuntimeError:
            on_the_loop = False
        if on_the_loop:
            call.close()
            raise asyncio.InvalidStateError("In async code, use the async method: `await store.aget(...)` and so on.")
        return asyncio.run_coroutine_threadsafe(call, self.loop).result()

    def _call(self, operation: Callable[[Callable[[Tx], T]], Awaitable[T]], work: Callable[[Tx], T]) -> Awaitable[T]:
        return retry_until_available(operation, work) if self.run_id else operation(work)
