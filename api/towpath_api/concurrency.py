"""Many calls to a host at once, but not all of them."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from typing import TypeVar

T = TypeVar("T")
R = TypeVar("R")

WIDTH = 32


async def each(items: Sequence[T], call: Callable[[T], Awaitable[R]]) -> list[R]:
    """Return `call(item)` for each item, `WIDTH` at a time.

    After a failure no new call starts. It is raised once the calls in flight have ended, so none is cut short.
    """
    if len(items) == 1:
        return [await call(items[0])]
    slots = asyncio.Semaphore(WIDTH)
    results: dict[int, R] = {}
    failures: list[BaseException] = []

    async def run(place: int, item: T) -> None:
        try:
            results[place] = await call(item)
        except (Exception, asyncio.CancelledError) as failure:
            failures.append(failure)
        slots.release()

    async with asyncio.TaskGroup() as group:
        for place, item in enumerate(items):
            await slots.acquire()
            if failures:
                break
            group.create_task(run(place, item))
    if failures:
        raise failures[0]
    return [results[place] for place in range(len(items))]
