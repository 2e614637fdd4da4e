"""Tells the reconciler which jobs to look at: at once from the host's feed, and in any case by a sweep."""

import asyncio
import logging
import time
import zlib
from collections.abc import AsyncIterator
from typing import Any

from towpath_api.host import thread_metadata
from towpath_api.host.locks import LEASE
from towpath_api.reconciler.adoption import adopt
from towpath_api.reconciler.changed_threads import Recent
from towpath_api.reconciler.reconciler import Reconciler
from towpath_api.storage.repository import Books
from towpath_store.job_record import HEAD, JOB, MAIL, METERS
from towpath_store.namespaces import LIVE, ROOT, STRAYS, Space

log = logging.getLogger(__name__)

SWEEP_SECONDS = 2.0
"""Between sweeps while there is no feed, and between looks at what has just changed during a longer one."""
STROLL_SECONDS = 60.0
STROLL_PACE = 1.0
"""While the feed works, a sweep is only a safety net. It waits this long after each job, whatever their number."""
METER_DELAY = 0.4
FEED_WAIT = 25
BACKLOG = 16


class Wakeups:
    """Two loops, which run for as long as the API does."""

    def __init__(self, books: Books, reconciler: Reconciler) -> None:
        self._books = books
        self._reconciler = reconciler
        self._fed = False
        self._alone = False
        self._share = (0, 1)
        self._missed = asyncio.Event()
        self._adopting: set[str] = set()
        self._recent = Recent()

    async def follow_feed(self) -> None:
        cursor = None
        while True:
            try:
                features = await self._books.home.features()
                self._alone = features.single_process
                if not (path := features.transitions):
                    return
                query = {"wait": str(FEED_WAIT), "namespace": ROOT} | ({"cursor": cursor} if cursor else {})
                page = await self._books.home.client.http.get(path, params=query)
            except Exception as error:
                if self._fed:
                    log.warning("The host's feed failed, so jobs are swept until it is back: %r", error)
                self._fed, cursor = False, None
                self._missed.set()
                await asyncio.sleep(SWEEP_SECONDS)
                continue
            if page["gap"] or not cursor:
                self._missed.set()
            self._fed, self._share, cursor = True, page["share"], page["cursor"]
            for item in page["items"]:
                self._hear(item)

    async def sweep(self) -> None:
        while True:
            urgent = self._missed.is_set()
            self._missed.clear()
            began = time.monotonic()
            try:
                await self._sweep_once(urgent=urgent)
            except Exception as error:
                log.warning("A sweep of the live jobs failed, and will be repeated: %r", error)
                await asyncio.sleep(SWEEP_SECONDS)
                self._missed.set()
            await self._rest((STROLL_SECONDS if self._fed else SWEEP_SECONDS) - (time.monotonic() - began))

    async def _sweep_once(self, *, urgent: bool) -> None:
        shelf = self._books.home.shelf
        for thread_id in await shelf.search(STRAYS):
            self._take_in(thread_id)
        live, fed = await shelf.search(LIVE), self._fed
        spaces = [Space(entry["owner"], job_id) for job_id, entry in live.items() if self._minds(job_id)]
        async for space in self._in_turn(spaces, hurried=urgent or not fed):
            if self._fed and not fed:  # a thorough sweep is due
                return
            self._reconciler.poke(space, thorough=urgent and self._fed)
            if self._fed and not urgent and await self._rest(STROLL_PACE):
                return
            while self._reconciler.backlog > BACKLOG:  # noqa: ASYNC110
                await asyncio.sleep(0.02)

    async def _in_turn(self, spaces: list[Space], *, hurried: bool) -> AsyncIterator[Space]:
        """Each job in order. In a hurry, those that have just changed go ahead, so a long sweep holds up no wake."""
        look_at = time.monotonic() + SWEEP_SECONDS
        for space in spaces:
            if hurried and time.monotonic() >= look_at:
                for changed in await self._recent.changed(self._books.home.client):
                    if self._minds(changed.job):
                        yield changed
                look_at = time.monotonic() + SWEEP_SECONDS
            yield space

    def _minds(self, job_id: str) -> bool:
        """While the feed works, the replicas divide the jobs. It reports a gap whenever their shares change."""
        place, replicas = self._share
        return not self._fed or zlib.crc32(job_id.encode()) % replicas == place

    async def _rest(self, seconds: float) -> bool:
        """Wait, and return early with True if something may have been missed."""
        try:
            return await asyncio.wait_for(self._missed.wait(), max(seconds, 0.1))
        except TimeoutError:
            return False

    def _take_in(self, thread_id: str) -> None:
        if thread_id not in self._adopting:
            self._adopting.add(thread_id)
            self._reconciler.spawn(self._adopt(thread_id))

    async def _adopt(self, thread_id: str) -> None:
        try:
            if space := await adopt(self._books, thread_id):
                self._reconciler.poke(space, thorough=True)
        except Exception as error:
            log.warning("Thread %s will be made a job at the next sweep: %r", thread_id, error)
        finally:
            self._adopting.discard(thread_id)

    def _hear(self, item: dict[str, Any]) -> None:
        if item["kind"] != "store":
            space = thread_metadata.space_of(item.get("metadata") or {})
            if space and item["status"] != "pending" and self._minds(space.job):
                self._reconciler.stir(space, item["thread_id"], METER_DELAY if item["status"] == "running" else 0)
            return
        match item["namespace"]:
            case [_, "jobs", owner, job, part] if part == MAIL and self._minds(job):
                self._reconciler.poke(Space(owner, job))
            case [_, "jobs", owner, job, part] if part == METERS and self._minds(job):
                self._reconciler.poke_in(Space(owner, job), METER_DELAY)
            case [_, "jobs", owner, job, part] if (part, item["key"]) == (JOB, HEAD):
                self._books.announce(Space(owner, job))
                if not self._alone and self._minds(job):  # in case the replica that wrote it dies before it acts
                    self._reconciler.poke_in(Space(owner, job), LEASE)
            case namespace if tuple(namespace) == STRAYS:
                self._take_in(item["key"])
