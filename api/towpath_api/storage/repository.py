"""Reads and writes jobs' records, and tells readers when one changes. What it keeps in memory is disposable."""

import asyncio
import logging
import time
from collections import OrderedDict
from collections.abc import Callable, Sequence
from contextlib import AbstractAsyncContextManager, suppress
from dataclasses import replace
from weakref import WeakValueDictionary

from langgraph_sdk.errors import NotFoundError

from towpath_api.errors import Conflict
from towpath_api.host import thread_metadata
from towpath_api.host.local import LocalHost
from towpath_api.host.locks import NamedLocks
from towpath_api.state.snapshot import JobSnapshot, JobUpdate
from towpath_api.state.stages import in_write_order
from towpath_api.storage.usage_copies import UsageCopies
from towpath_store.files.job_files import JobFiles
from towpath_store.gate_result import GateResult
from towpath_store.job_store import JobStore
from towpath_store.namespaces import JobKey
from towpath_store.task_record import TaskRecord
from towpath_store.upgrade import NewerFormat

log = logging.getLogger(__name__)

CACHED = 256
POLL_SECONDS = 1.0


class JobRepository:
    """Every method that writes must be called with the job lock held."""

    def __init__(self, host: LocalHost) -> None:
        self.host = host
        self.observers: list[Callable[[JobSnapshot, JobSnapshot, Sequence[TaskRecord]], None]] = []
        """Each is told of every change that this replica stores: the job before, the job after, the changed tasks."""
        self._locks = NamedLocks()
        self._usage_copies = UsageCopies(host)
        self._cache: OrderedDict[JobKey, JobSnapshot] = OrderedDict()
        self._changes: WeakValueDictionary[JobKey, asyncio.Event] = WeakValueDictionary()

    async def lock(self, name: str) -> AbstractAsyncContextManager[None]:
        """The right to write a job, by its id."""
        await self.host.sync_clock()
        alone = (await self.host.features()).single_process
        return self._locks.hold(name, None if alone else self.host.client)

    def now(self, snapshot: JobSnapshot) -> float:
        """The time by the job's clock."""
        return snapshot.job.time_at(self.host.clock.now())

    def store(self, job_key: JobKey) -> JobStore:
        return JobStore(self.host.store, job_key)

    def files(self, job_key: JobKey) -> JobFiles:
        return self.store(job_key).files

    async def read(self, job_key: JobKey) -> JobSnapshot | None:
        """The job's newest revision. Only the holder of the job lock fills the cache, so it is never stale."""
        if (cached := self._cache.get(job_key)) and (await self.host.features()).single_process:
            self._cache.move_to_end(job_key)
            return cached
        if (await self.host.features()).single_process:
            async with await self.lock(job_key.job):
                return await self.load_for_update(job_key)
        return self._remember(await self._load(job_key, cached, orphans=False))

    async def load_for_update(self, job_key: JobKey) -> JobSnapshot | None:
        """The job as its writer must see it."""
        if (cached := self._cache.get(job_key)) and (await self.host.features()).single_process:
            return cached
        return self._remember(await self._load(job_key, cached, orphans=True))

    async def is_stored(self, snapshot: JobSnapshot) -> bool:
        """Whether the deletion of this job has yet to remove anything. It needs no lock."""
        stored = await self.store(snapshot.job_key).record()
        return stored is not None and stored.run_secret == snapshot.job.run_secret

    async def create(self, snapshot: JobSnapshot) -> None:
        """Store a new job that has its files and is marked active. It exists once its record, the last write, does."""
        store = self.store(snapshot.job_key)
        await store.put_request(snapshot.job_request)
        await store.put_record(snapshot.job)
        self._remember(snapshot)

    async def commit(self, update: JobUpdate) -> JobSnapshot:
        """Store an update, the task records before the job record. No run request is sent before this returns."""
        snapshot, changed = update.finish()
        before, job_key, store = update.base, snapshot.job_key, self.store(snapshot.job_key)
        if snapshot is before:
            await self._usage_copies.update(snapshot.job)
            return snapshot
        try:
            if not before.live and (snapshot.live or snapshot.job.usage != before.job.usage):
                await self.mark_active(job_key)
            if snapshot.job.status != before.job.status:
                if before.job.outcome and before.gate_result and before.gate_result.receipt:
                    await store.put_replaced_receipt(before.gate_result.receipt)
                snapshot = replace(snapshot, gate_result=None if snapshot.job.open else await self.gate_result(job_key))
                await self._copy_status_to_thread(snapshot)
            for tasks in in_write_order(changed):
                await store.put_tasks(tasks)
            await store.put_record(snapshot.job)
            await self._usage_copies.update(snapshot.job)
        except BaseException:
            self.forget(job_key)  # some of it may be stored
            raise
        self._remember(snapshot)
        self.announce(job_key)
        for observe in self.observers:
            try:
                observe(before, snapshot, changed)
            except Exception:
                log.exception("A change to job %s was stored, but not reported", job_key.job)
        return snapshot

    async def mark_active(self, job_key: JobKey) -> None:
        """Put the job where the reconciler's sweep finds it."""
        await self.store(job_key).mark_active()

    async def mark_inactive(self, snapshot: JobSnapshot) -> None:
        """Take an ended job out of the sweep. A retry that was cut short may have left another status on its thread."""
        job_key = snapshot.job_key
        for thread in await self.host.client.threads.search(ids=[job_key.job], select=["metadata"]):
            if (thread["metadata"] or {}).get(thread_metadata.STATUS) != snapshot.job.status:
                await self._copy_status_to_thread(snapshot)
        await self.store(job_key).mark_inactive()

    async def gate_result(self, job_key: JobKey) -> GateResult | None:
        return await self.store(job_key).gate_result()

    async def next_after(self, job_key: JobKey, revision: int, seconds: float) -> JobSnapshot | None:
        """Wait until the job is no longer at `revision`, or until the time is up, and return it."""
        deadline = time.monotonic() + seconds
        alone = (await self.host.features()).single_process
        while True:
            changed = self._changes.setdefault(job_key, asyncio.Event())
            snapshot, left = await self.read(job_key), deadline - time.monotonic()
            if snapshot is None or snapshot.job.revision != revision or left <= 0:
                return snapshot
            with suppress(TimeoutError):
                await asyncio.wait_for(changed.wait(), left if alone else min(left, POLL_SECONDS))

    def announce(self, job_key: JobKey) -> None:
        """Wake whoever waits for this job to change."""
        if changed := self._changes.pop(job_key, None):
            changed.set()

    def forget(self, job_key: JobKey) -> None:
        self._cache.pop(job_key, None)
        self.announce(job_key)

    async def _copy_status_to_thread(self, snapshot: JobSnapshot) -> None:
        """Lists, quotas and retention find jobs by this copy."""
        with suppress(NotFoundError):
            await self.host.client.threads.update(
                snapshot.job_key.job, metadata={thread_metadata.STATUS: snapshot.job.status}
            )

    def _remember(self, snapshot: JobSnapshot | None) -> JobSnapshot | None:
        if snapshot is not None:
            self._cache[snapshot.job_key] = snapshot
            self._cache.move_to_end(snapshot.job_key)
            if len(self._cache) > CACHED:
                self._cache.popitem(last=False)
        return snapshot

    async def _load(self, job_key: JobKey, known: JobSnapshot | None, *, orphans: bool) -> JobSnapshot | None:
        store = self.store(job_key)
        try:
            job = await store.record()
        except NewerFormat as error:
            raise Conflict(str(error)) from error
        if job is None:
            self._cache.pop(job_key, None)
            return None
        if known and known.job.run_secret != job.run_secret:  # deleted, and submitted again under the same key
            known = None
        if known and known.job.revision == job.revision and not orphans:
            return known
        since = known.job.revision if known else 0
        fresh = await store.changed_tasks(since, job.revision)
        if orphans and any(record.revision > job.revision for record in fresh):
            # A writer died between the task records and the job record. Raise its revision, so that graphs see them.
            job.revision = max(record.revision for record in fresh)
            await store.put_record(job)
        gate_result = None if job.open else await self.gate_result(job_key)
        if known and known.job.reading is None:
            return known.followed_by(job, fresh, gate_result)
        tasks = (known.tasks if known else {}) | {record.id: record for record in fresh}
        return JobSnapshot(job_key, job, await store.request(), tasks, gate_result)
