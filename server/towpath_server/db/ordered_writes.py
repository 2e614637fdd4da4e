"""Writes in the order of their calls, on a database whose writers run side by side."""

import asyncio
from collections.abc import Callable, Sequence
from typing import Any, Concatenate, Self

from towpath_server.db import Database, P, T, Tx
from towpath_server.errors import Unavailable

_Write = tuple[Callable[[Tx], Any], asyncio.Future[Any]]
_MAX_GROUP_SIZE = 64


class OrderedWrites:
    """A `Database` for one writer. What has piled up behind one commit shares the next."""

    def __init__(self, db: Database) -> None:
        self.read, self.read_small, self.now = db.read, db.read_small, db.now
        self._db = db
        self._waiting: list[_Write] = []
        self._draining: asyncio.Task[None] | None = None

    def ordered(self) -> Self:
        return self

    async def write(self, work: Callable[Concatenate[Tx, P], T], /, *args: P.args, **kwargs: P.kwargs) -> T:
        future: asyncio.Future[T] = asyncio.get_running_loop().create_future()
        self._waiting.append((lambda tx: work(tx, *args, **kwargs), future))
        self._draining = self._draining or asyncio.create_task(self._drain())
        return await future

    async def _drain(self) -> None:
        while self._waiting:
            group, self._waiting = self._waiting[:_MAX_GROUP_SIZE], self._waiting[_MAX_GROUP_SIZE:]
            await self._commit(group)
        self._draining = None

    async def _commit(self, group: Sequence[_Write]) -> None:
        try:
            results = await self._db.write(lambda tx: [work(tx) for work, _ in group])
        except Exception as error:
            for work, future in group:
                if len(group) > 1 and not isinstance(error, Unavailable):
                    await self._commit([(work, future)])
                elif not future.cancelled():
                    future.set_exception(error)
            return
        for (_, future), result in zip(group, results, strict=True):
            if not future.cancelled():
                future.set_result(result)
