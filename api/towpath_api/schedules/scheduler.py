"""Starts each schedule's job when it falls due: once, whichever replicas are awake and whenever they crash."""

import asyncio
import logging
from contextlib import suppress

from towpath.models.schedule import ScheduleRun
from towpath_api.concurrency import each
from towpath_api.errors import Problem, Unavailable
from towpath_api.jobs.jobs import Jobs
from towpath_api.schedules.files import erase_schedule
from towpath_api.schedules.record import NEVER, Record, moment
from towpath_api.schedules.starting import Overlapping, start_job
from towpath_api.schedules.times import next_time
from towpath_store.kv import Value
from towpath_store.namespaces import SCHEDULES, schedules_of

log = logging.getLogger(__name__)

LOOK_SECONDS = 30.0
"""The longest sleep, and so the longest that a schedule waits when the replica that created it has died."""
AFTER_ERROR = 5.0


class Scheduler:
    """Sleeps until a schedule is due. While none is, it costs one search of the store in each `LOOK_SECONDS`."""

    def __init__(self, jobs: Jobs) -> None:
        self._jobs = jobs
        self._now = jobs.host.clock.now
        self._wake_at = 0.0
        self._bell = asyncio.Event()

    def expect(self, at: float) -> None:
        """Look at the schedules no later than that."""
        if at < self._wake_at:
            self._wake_at = at
            self._bell.set()

    async def keep_time(self) -> None:
        while True:
            try:
                await self._jobs.host.sync_clock()
                self._wake_at = self._now() + LOOK_SECONDS
                soon = await self._jobs.host.store.search(SCHEDULES, {"next_at": {"$lte": self._wake_at}})
                await each(list(soon.values()), self._attend)
            except Exception as error:
                log.warning("The schedules could not be read, and will be read again: %r", error)
                self._wake_at = self._now() + AFTER_ERROR
            while (left := min(self._wake_at - self._now(), LOOK_SECONDS)) > 0:
                self._bell.clear()
                with suppress(TimeoutError):
                    await asyncio.wait_for(self._bell.wait(), left)

    async def _attend(self, stored: Value) -> None:
        try:
            due = stored["next_at"] <= self._now()
            self.expect(await self._fire(stored["owner"], stored["id"]) if due else stored["next_at"])
        except Exception as error:
            log.warning("Schedule %s will be tried again: %r", stored["id"], error)
            self.expect(self._now() + AFTER_ERROR)

    async def _fire(self, owner: str, schedule_id: str) -> float:
        """Return when it is next due. Times that were missed are passed over, so they make one job between them."""
        store, namespace = self._jobs.host.store, schedules_of(owner)
        async with await self._jobs.repository.lock(f"schedule {schedule_id}"):
            if (stored := await store.get(namespace, schedule_id)) is None:
                return NEVER
            if (record := Record.load(stored)).discarded:
                await erase_schedule(store, owner, schedule_id)
                return NEVER
            if (now := self._now()) >= record.next_at:
                record.last_run = await self._run(record, now)
                record.latest_job = record.last_run.job_id or record.latest_job
                following = await asyncio.to_thread(next_time, record.spec.cron, record.spec.timezone, now)
                record.next_at = following or NEVER
                await store.put(namespace, schedule_id, record.dump())
            return record.next_at

    async def _run(self, record: Record, now: float) -> ScheduleRun:
        # A crash before the record is stored leaves `next_at` as it is, so the next try finds this job by its key.
        key, at = f"schedule:{record.id}:{record.next_at:.0f}", moment(now)
        try:
            snapshot = await start_job(self._jobs, record, key, by=record.created_by)
        except Overlapping:
            return ScheduleRun(at=at, outcome="skipped", job_id=record.latest_job)
        except Unavailable:
            raise
        except Problem as problem:
            log.warning("Schedule %s could not start its job: %s", record.id, problem.detail)
            return ScheduleRun(at=at, outcome="refused", error=problem.detail)
        return ScheduleRun(at=at, outcome="started", job_id=snapshot.job.id)
