"""Schedules reconciler passes. It reacts to the host's feed of changes, and also polls in case it missed one."""

import asyncio
import logging
import secrets
import time
import zlib
from collections.abc import AsyncIterator
from typing import Any

from towpath_api.background import BackgroundTasks
from towpath_api.host import thread_metadata
from towpath_api.host.locks import LEASE_SECONDS
from towpath_api.reconciler.adoption import adopt
from towpath_api.reconciler.changed_threads import ChangedThreads
from towpath_api.reconciler.reconciler import Reconciler
from towpath_api.storage.repository import JobRepository
from towpath_store.namespaces import ACTIVE_JOBS, ROOT, UNADOPTED_THREADS, JobItem, JobKey, Part, job_part_of
from towpath_store.tables.map_store import ANSWERS

log = logging.getLogger(__name__)

SWEEP_SECONDS = 2.0
"""Between sweeps while there is no feed, and between looks at what has just changed during a longer one."""
SAFETY_SWEEP_SECONDS = 60.0
SAFETY_SWEEP_PACE = 1.0
"""While the feed works, a sweep is only a safety net. It waits this long after each job, whatever their number."""
REPORT_DELAY = 0.4
FEED_WAIT = 25
BUSY_FEED_PAUSE = 0.2
"""While a map stores its answers, the feed would otherwise be read once for each of them."""
BACKLOG = 16


class Triggers:
    """Two loops, which run for as long as the API does."""

    def __init__(self, repository: JobRepository, reconciler: Reconciler, background: BackgroundTasks) -> None:
        self._repository = repository
        self._reconciler = reconciler
        self._background = background
        self._feed_works = False
        self._single_process = False
        self._share = (0, 1)
        self._missed = asyncio.Event()
        self._adopting: set[str] = set()
        self._recent = ChangedThreads()
        self._order_seed = secrets.randbits(32)

    async def follow_feed(self) -> None:
        cursor = None
        while True:
            try:
                features = await self._repository.host.features()
                self._single_process = features.single_process
                if not (path := features.transitions):
                    return
                query = {"wait": str(FEED_WAIT), "namespace": ROOT} | ({"cursor": cursor} if cursor else {})
                page = await self._repository.host.client.http.get(path, params=query)
            except Exception as error:
                if self._feed_works:
                    log.warning("The host's feed failed, so jobs are swept until it is back: %r", error)
                self._feed_works, cursor = False, None
                self._missed.set()
                await asyncio.sleep(SWEEP_SECONDS)
                continue
            if page["gap"] or not cursor:
                self._missed.set()
            self._feed_works, self._share, cursor = True, page["share"], page["cursor"]
            for item in page["items"]:
                self._on_change(item)
            if any(item["kind"] == "store" and ANSWERS in item["namespace"] for item in page["items"]):
                await asyncio.sleep(BUSY_FEED_PAUSE)

    async def sweep(self) -> None:
        while True:
            urgent = self._missed.is_set()
            self._missed.clear()
            began = time.monotonic()
            try:
                await self._sweep_once(urgent=urgent)
            except Exception as error:
                log.warning("A sweep of the active jobs failed, and will be repeated: %r", error)
                await asyncio.sleep(SWEEP_SECONDS)
                self._missed.set()
            await self._sleep(
                (SAFETY_SWEEP_SECONDS if self._feed_works else SWEEP_SECONDS) - (time.monotonic() - began)
            )

    async def _sweep_once(self, *, urgent: bool) -> None:
        store = self._repository.host.store
        for thread_id in await store.search(UNADOPTED_THREADS):
            self._start_adoption(thread_id)
        active, feed_worked = await store.search(ACTIVE_JOBS), self._feed_works
        job_keys = [JobKey(record["owner"], job_id) for job_id, record in active.items() if self._owns(job_id)]
        async for job_key in self._in_order(job_keys, hurried=urgent or not feed_worked):
            if self._feed_works and not feed_worked:  # a thorough sweep is due
                return
            self._reconciler.schedule(job_key, thorough=urgent and self._feed_works)
            if self._feed_works and not urgent and await self._sleep(SAFETY_SWEEP_PACE):
                return
            while self._reconciler.backlog > BACKLOG:  # noqa: ASYNC110
                await asyncio.sleep(0.02)

    async def _in_order(self, job_keys: list[JobKey], *, hurried: bool) -> AsyncIterator[JobKey]:
        """Each job, in an order of this process's own, so that restarts during sweeps do not always delay the same.

        With `hurried`, jobs that have just changed go first, so a long sweep delays no wake.
        """
        look_at = time.monotonic() + SWEEP_SECONDS
        for job_key in sorted(job_keys, key=lambda each: zlib.crc32(each.job.encode(), self._order_seed)):
            if hurried and time.monotonic() >= look_at:
                for changed in await self._recent.changed(self._repository.host.client):
                    if self._owns(changed.job):
                        yield changed
                look_at = time.monotonic() + SWEEP_SECONDS
            yield job_key

    def _owns(self, job_id: str) -> bool:
        """While the feed works, the replicas divide the jobs. It reports a gap whenever their shares change."""
        place, replicas = self._share
        return not self._feed_works or zlib.crc32(job_id.encode()) % replicas == place

    async def _sleep(self, seconds: float) -> bool:
        """Wait, and return early with True if something may have been missed."""
        try:
            return await asyncio.wait_for(self._missed.wait(), max(seconds, 0.1))
        except TimeoutError:
            return False

    def _start_adoption(self, thread_id: str) -> None:
        if thread_id not in self._adopting:
            self._adopting.add(thread_id)
            self._background.spawn(self._adopt(thread_id))

    async def _adopt(self, thread_id: str) -> None:
        try:
            if job_key := await adopt(self._repository, thread_id):
                self._reconciler.schedule(job_key, thorough=True)
        except Exception as error:
            log.warning("Thread %s will be made a job at the next sweep: %r", thread_id, error)
        finally:
            self._adopting.discard(thread_id)

    def _on_change(self, item: dict[str, Any]) -> None:
        if item["kind"] != "store":
            job_key = thread_metadata.job_key_of(item.get("metadata") or {})
            if job_key and item["status"] != "pending" and self._owns(job_key.job):
                delay = REPORT_DELAY if item["status"] == "running" else 0
                self._reconciler.schedule(job_key, after=delay, changed_thread=item["thread_id"])
            return
        match job_part_of(item["namespace"]):
            case (job_key, Part.COMMANDS) if self._owns(job_key.job):
                self._reconciler.schedule(job_key)
            case (job_key, Part.REPORTS) if self._owns(job_key.job):
                self._reconciler.schedule(job_key, after=REPORT_DELAY)
            case (job_key, Part.JOB) if item["key"] == JobItem.RECORD:
                self._repository.announce(job_key)
                if not self._single_process and self._owns(job_key.job):  # in case its writer dies before it acts
                    self._reconciler.schedule(job_key, after=LEASE_SECONDS)
            case None if tuple(item["namespace"]) == UNADOPTED_THREADS:
                self._start_adoption(item["key"])
