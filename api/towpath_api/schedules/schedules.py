"""Everything that an owner can do with schedules."""

import asyncio
import uuid
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, suppress

from towpath.models.schedule import Schedule, ScheduleList, ScheduleRun, ScheduleSpec
from towpath_api.errors import Invalid, KeyUsed, NotFound
from towpath_api.jobs.jobs import Jobs
from towpath_api.jobs.submission import Submission, clean_uploads
from towpath_api.schedules.files import blobs_of, erase_schedule, short_texts
from towpath_api.schedules.record import NEVER, Record, moment
from towpath_api.schedules.scheduler import Scheduler
from towpath_api.schedules.starting import start_job
from towpath_api.schedules.times import in_words, next_time
from towpath_api.state.snapshot import JobSnapshot
from towpath_common.cron import zone
from towpath_store.files.blobs import Content
from towpath_store.files.job_files import Upload, scan_uploads
from towpath_store.namespaces import schedules_of

MOST_METADATA = 64
HALF_MADE_SECONDS = 3_600


class Schedules:
    """Each method takes the caller's owner. Another owner's schedule raises `NotFound`."""

    def __init__(self, jobs: Jobs) -> None:
        self._jobs = jobs
        self._timekeeper = Scheduler(jobs)

    def start(self) -> None:
        """Fire schedules until `Jobs.running` ends."""
        self._jobs.background.spawn(self._timekeeper.keep_time())

    async def create(
        self,
        owner: str,
        spec: ScheduleSpec,
        uploads: Sequence[Upload] = (),
        *,
        idempotency_key: str | None = None,
        base_url: str = "",
        by: str | None,
    ) -> Schedule:
        """Refuse what `Jobs.submit` would refuse. A key that has been used gives the first schedule again."""
        await self._jobs.host.sync_clock()
        store, namespace, now = self._jobs.host.store, schedules_of(owner), self._jobs.host.clock.now()
        keyed = idempotency_key and uuid.uuid5(uuid.NAMESPACE_OID, f"{'/'.join(namespace)}:{idempotency_key}")
        if (first := await asyncio.to_thread(next_time, spec.cron, spec.timezone, now)) is None:
            raise Invalid(f"cron: {spec.cron!r} never falls due.", "cron")
        record = Record(
            id=str(keyed or uuid.uuid4()),
            owner=owner,
            created_by=by,
            spec=spec.model_copy(update={"timezone": (await asyncio.to_thread(zone, spec.timezone)).key}),
            description=in_words(spec.cron),
            base_url=base_url,
            created_at=now,
            next_at=first,
        )
        if len(record.job.metadata) > MOST_METADATA:
            raise Invalid(f"job.metadata: it may have {MOST_METADATA - 1} keys, because schedule_id is added.")
        await self._jobs.dry_run(owner, record.job, uploads)
        contents = await asyncio.to_thread(_take_uploads, record, uploads)
        async with await self._jobs.repository.lock(f"schedules of {owner}"):
            held = {
                key: stored for key, stored in (await store.search(namespace)).items() if not stored.get("discarded")
            }
            if record.id in held:
                if not _is_repeat(known := Record.load(held[record.id]), record, contents):
                    raise KeyUsed("schedule", record.id)
                return await asyncio.to_thread(known.view)
            if len(held) >= (most := self._jobs.settings.max_schedules):
                raise Invalid(f"You have {len(held)} schedules, and the limit TOWPATH_MAX_SCHEDULES is {most}.")
            await self._store(record, contents)
        self._timekeeper.expect(record.next_at)
        return await asyncio.to_thread(record.view)

    async def _store(self, record: Record, contents: dict[str, Content]) -> None:
        """A discarded record comes before the files, so that after a crash the scheduler finds and releases them."""
        store, namespace = self._jobs.host.store, schedules_of(record.owner)
        async with await self._jobs.repository.lock(f"schedule {record.id}"):
            if contents:
                marks = {"discarded": True, "next_at": record.created_at + HALF_MADE_SECONDS}
                await store.put(namespace, record.id, record.dump() | marks)
                blobs = await blobs_of(store, record.owner, record.id).put(list(contents.values()))
                record.files = dict(zip(contents, blobs, strict=True))
            await store.put(namespace, record.id, record.dump())

    async def dry_run(self, owner: str, spec: ScheduleSpec, uploads: Sequence[Upload] = ()) -> None:
        """Refuse a timing or a job that `create` would refuse, and store nothing."""
        await asyncio.to_thread(next_time, spec.cron, spec.timezone, self._jobs.host.clock.now())
        await self._jobs.dry_run(owner, spec.job, uploads)

    async def search(self, owner: str) -> ScheduleList:
        """All of the owner's schedules, oldest first."""
        records = map(Record.load, (await self._jobs.host.store.search(schedules_of(owner))).values())
        in_order = sorted(records, key=lambda each: each.created_at)
        return await asyncio.to_thread(
            lambda: ScheduleList(items=[record.view() for record in in_order if not record.discarded])
        )

    async def get(self, owner: str, schedule_id: str) -> Schedule:
        return await asyncio.to_thread((await self._record(owner, schedule_id)).view)

    async def pause(self, owner: str, schedule_id: str) -> Schedule:
        """It starts no job by itself after this returns. Its live jobs go on."""
        async with self._editing(owner, schedule_id) as record:
            record.paused, record.next_at = True, NEVER
        return await asyncio.to_thread(record.view)

    async def resume(self, owner: str, schedule_id: str) -> Schedule:
        """The times that passed while it was paused are not made up."""
        async with self._editing(owner, schedule_id) as record:
            if record.paused:
                now = self._jobs.host.clock.now()
                following = await asyncio.to_thread(next_time, record.spec.cron, record.spec.timezone, now)
                record.paused, record.next_at = False, following or NEVER
        self._timekeeper.expect(record.next_at)
        return await asyncio.to_thread(record.view)

    async def run(
        self, owner: str, schedule_id: str, idempotency_key: str | None = None, *, by: str | None
    ) -> JobSnapshot:
        """Start its job now, paused or not. Its times stay as they are. A used key gives its job again."""
        key = f"schedule:{schedule_id}:run:{idempotency_key or uuid.uuid4()}"
        async with self._editing(owner, schedule_id) as record:
            with suppress(NotFound):  # before the rule for overlap, which would refuse or cancel this very job
                return await self._jobs.snapshot(owner, Submission(owner, record.job, idempotency_key=key).job_key.job)
            snapshot = await start_job(self._jobs, record, key, by=by)
            record.latest_job = snapshot.job.id
            record.last_run = ScheduleRun(at=moment(snapshot.job.created_at), outcome="started", job_id=snapshot.job.id)
        return snapshot

    async def delete(self, owner: str, schedule_id: str) -> None:
        """It starts no job after this returns. The jobs that it has started stay."""
        await self._record(owner, schedule_id)
        async with await self._jobs.repository.lock(f"schedule {schedule_id}"):
            store, namespace = self._jobs.host.store, schedules_of(owner)
            if stored := await store.get(namespace, schedule_id):
                await store.put(namespace, schedule_id, stored | {"discarded": True, "next_at": 0})
                await erase_schedule(store, owner, schedule_id)

    async def _record(self, owner: str, schedule_id: str) -> Record:
        stored = _is_id(schedule_id) and await self._jobs.host.store.get(schedules_of(owner), schedule_id)
        if not stored or stored.get("discarded"):
            raise NotFound(f"There is no schedule {schedule_id[:100]!r}.")
        return Record.load(stored)

    @asynccontextmanager
    async def _editing(self, owner: str, schedule_id: str) -> AsyncIterator[Record]:
        """Holds the schedule's lock, and stores the record at the end."""
        await self._record(owner, schedule_id)  # another owner takes no lock
        await self._jobs.host.sync_clock()
        async with await self._jobs.repository.lock(f"schedule {schedule_id}"):
            record = await self._record(owner, schedule_id)
            yield record
            await self._jobs.host.store.put(schedules_of(owner), schedule_id, record.dump())


def _take_uploads(record: Record, uploads: Sequence[Upload]) -> dict[str, Content]:
    """Put the short texts into the record's job, and return every file that is not exactly its text. This blocks."""
    job = record.spec.job
    contents = scan_uploads(clean_uploads(job.model_copy(update={"inputs": {}}), uploads))
    if texts := short_texts(contents):
        record.spec = record.spec.model_copy(update={"job": job.model_copy(update={"inputs": job.inputs | texts})})
    exact = {name: Content.of(text.encode()).sha256 for name, text in texts.items()}
    return {name: content for name, content in contents if exact.get(name) != content.sha256}


def _is_repeat(known: Record, new: Record, contents: dict[str, Content]) -> bool:
    hashes = [{name: each.sha256 for name, each in files.items()} for files in (known.files, contents)]
    return known.spec.model_dump() == new.spec.model_dump() and hashes[0] == hashes[1]


def _is_id(text: str) -> bool:
    return len(text) == 36 and not text.strip("0123456789abcdef-")
