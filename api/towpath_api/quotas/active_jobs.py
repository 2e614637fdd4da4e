"""Holds each owner to a number of live jobs, without counting them all at every submission."""

import asyncio
import time
from collections import defaultdict
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass, field

from towpath_api.errors import RateLimited
from towpath_api.host import thread_metadata
from towpath_api.host.local import LocalHost

LIVE_STATUSES = ("queued", "running", "needs_input")
TRUSTED_SECONDS = 30.0


@dataclass
class JobCount:
    """An owner's live jobs. Until the next count, `stored` misses jobs that end or that other replicas accept."""

    stored: int = 0
    arriving: int = 0
    good_until: float = 0
    counting: asyncio.Lock = field(default_factory=asyncio.Lock)


class ActiveJobLimit:
    def __init__(self, host: LocalHost, most: int) -> None:
        self._host = host
        self._most = most
        self._counts: defaultdict[str, JobCount] = defaultdict(JobCount)

    @asynccontextmanager
    async def place(self, owner: str) -> AsyncIterator[None]:
        """Count a job that the block creates or retries, or raise `RateLimited`."""
        count = self._counts[owner]
        async with count.counting:
            if time.monotonic() > count.good_until or count.stored + count.arriving >= self._most:
                before = count.stored
                counted = await self._count(owner)
                count.stored += counted - before  # keeps the jobs that were stored during the count
                count.good_until = time.monotonic() + TRUSTED_SECONDS
            if count.stored + count.arriving >= self._most:
                raise RateLimited(f"You have {self._most:,} live jobs (TOWPATH_MAX_LIVE_JOBS). Cancel one, or wait.")
            count.arriving += 1
        try:
            yield
            count.stored += 1
        finally:
            count.arriving -= 1

    async def _count(self, owner: str) -> int:
        wanted, threads = {thread_metadata.OWNER: owner, thread_metadata.KIND: "job"}, self._host.client.threads
        return sum(
            [await threads.count(metadata=wanted | {thread_metadata.STATUS: status}) for status in LIVE_STATUSES]
        )
