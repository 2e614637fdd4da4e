"""Many calls to a host at once, but not all of them."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from typing import TypeVar

T = TypeVar("T")
R = TypeVar("R")

WIDTH = 32


async def each(items: Sequence[T], call: Callable[[T], Awaitable[R]]) -> list[R]:
    """Return `call(item)` for each item. A failure is raised only after the calls in flight have ended."""
    if len(items) == 1:
        return [await call(items[0])]
    results: list[R] = []
    for start in range(0, len(items), WIDTH):
        for result in await asyncio.gather(*map(call, items[start : start + WIDTH]), return_exceptions=True):
            if isinstance(result, BaseException):
                raise result
            results.append(result)
    return results
