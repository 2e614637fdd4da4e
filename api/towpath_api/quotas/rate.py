"""How much of one process a caller may use: requests in a second, and connections held open."""

import math
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager

from cachetools import LRUCache

from towpath_api.errors import RateLimited

BURST_SECONDS = 2.0
REMEMBERED = 100_000


class RateLimiter:
    """Admits `per_second` requests for each caller, and two seconds' worth at once."""

    def __init__(self, per_second: float) -> None:
        self._per_second = per_second
        self._paid_until: LRUCache[str, float] = LRUCache(REMEMBERED)

    def spend(self, caller: str, now: float) -> None:
        paid_until = max(self._paid_until.get(caller, now), now)
        if (early := paid_until - now - BURST_SECONDS) >= 0:
            raise RateLimited(
                f"More than {self._per_second:g} requests a second (TOWPATH_MAX_REQUESTS_PER_SECOND).",
                math.floor(early) + 1,
            )
        self._paid_until[caller] = paid_until + 1 / self._per_second


class ConnectionLimiter:
    """Counts each caller's open streams, downloads and long polls."""

    def __init__(self, most: int) -> None:
        self._most = most
        self._open: Counter[str] = Counter()

    @contextmanager
    def hold(self, caller: str) -> Iterator[None]:
        if self._open[caller] >= self._most:
            raise RateLimited(f"{self._most:,} streams and long polls are open already (TOWPATH_MAX_OWNER_STREAMS).")
        self._open[caller] += 1
        try:
            yield
        finally:
            self._open[caller] -= 1
            if not self._open[caller]:
                del self._open[caller]
