"""Reads a job's inputs after it is accepted, outside the job lock, and then makes its plan.

A crash loses little: each reading is stored with its content as it ends, and whoever takes the job over finds it.
"""

import asyncio
import logging
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from dataclasses import replace

from towpath.models.job import JobError
from towpath.settings import ApiSettings
from towpath_api.background import BackgroundTasks
from towpath_api.errors import Invalid, TooLarge
from towpath_api.host.graph_info import GraphInfos
from towpath_api.jobs.folders import take_folders
from towpath_api.jobs.replanning import replan
from towpath_api.reconciler.reconciler import AFTER_ERROR, Reconciler
from towpath_api.state import reading
from towpath_api.state.job import settle
from towpath_api.state.snapshot import JobSnapshot, JobUpdate
from towpath_api.storage.repository import JobRepository
from towpath_store.files.input_reader import InputReader
from towpath_store.files.job_path import JobPath
from towpath_store.files.reading_cache import ReadingCache
from towpath_store.namespaces import JobKey
from towpath_store.reading import shared_pool

log = logging.getLogger(__name__)

PROGRESS_SECONDS = 1.0


class Stopped(Exception):
    """The job has been cancelled or deleted, or another replica has read its inputs."""


class ReadingStage:
    """One replica at a time reads a job's inputs, under a lock that another takes over if it dies."""

    def __init__(
        self,
        repository: JobRepository,
        reconciler: Reconciler,
        background: BackgroundTasks,
        graph_infos: GraphInfos,
        settings: ApiSettings,
    ) -> None:
        self._repository = repository
        self._reconciler = reconciler
        self._background = background
        self._graph_infos = graph_infos
        self._settings = settings
        self._cache = ReadingCache(shared_pool())
        self._running: set[JobKey] = set()

    def follow(self, snapshot: JobSnapshot) -> None:
        if reading.is_due(snapshot.job) and snapshot.job_key not in self._running:
            self._running.add(snapshot.job_key)
            self._background.spawn(self._run(snapshot))

    async def _run(self, seen: JobSnapshot) -> None:
        job_id = seen.job.id
        try:
            async with await self._repository.lock(f"{job_id} reading"):
                with suppress(Stopped):
                    async with self._updating(seen, even_if_ended=True) as update:
                        reading.note(update, active=update.job.open)
                    if update.job.open:
                        await self._read_with_progress(update.snapshot)
        except Exception as error:
            log.warning("Job %s will try to read its inputs again: %r", job_id, error, extra={"job_id": job_id})
            await asyncio.sleep(AFTER_ERROR)
        self._running.discard(seen.job_key)
        self._reconciler.schedule(seen.job_key)

    async def _read_with_progress(self, snapshot: JobSnapshot) -> None:
        blobs, settings = self._repository.files(snapshot.job_key).blobs, self._settings
        reader = InputReader(self._cache, blobs, most_files=settings.max_files, most_bytes=settings.max_upload_bytes)
        work = asyncio.create_task(self._read(snapshot, reader))
        try:
            while not (await asyncio.wait([work], timeout=PROGRESS_SECONDS))[0]:
                async with self._updating(snapshot) as update:
                    reading.note(update, done=reader.done, total=reader.total)
            work.result()
        finally:
            work.cancel()
            await asyncio.gather(work, return_exceptions=True)

    async def _read(self, snapshot: JobSnapshot, reader: InputReader) -> None:
        index = self._repository.files(snapshot.job_key).inputs
        try:
            notes = await self._take_folders(snapshot)
        except (Invalid, TooLarge) as problem:
            async with self._updating(snapshot) as update:
                reading.finish(update, JobError(code=reading.UNREADABLE, message=problem.detail))
            return
        listed = await index.all()
        unread, kept = reading.files_to_read(listed, retried=snapshot.job.retry_count > 0)
        read = await reader.read(unread, kept)
        request, error = await replan(snapshot, [*kept, *read], notes, self._graph_infos)
        async with self._updating(snapshot) as update:
            await index.remove({file.path for file in listed} - {file.path for file in (*kept, *read)})
            await index.put_read(read)
            await self._repository.store(snapshot.job_key).put_request(request)
            update.base = replace(update.base, job_request=request)
            reading.finish(update, error)

    async def _take_folders(self, snapshot: JobSnapshot) -> list[str]:
        """Take them once, so that after a crash the job goes on with the files as they were. Return the warnings."""
        folders, state = snapshot.job_request.spec.folders, snapshot.job.reading
        if not folders or state is None or state.folder_warnings is not None:
            return (state and state.folder_warnings) or []
        files = self._repository.files(snapshot.job_key)
        listed = await files.inputs.all()
        stale = {file.path for file in listed if JobPath.input_name(file.path).partition("/")[0] in folders}
        others = [file for file in listed if file.path not in stale]
        taken, warnings = await take_folders(files.blobs, folders, others, self._settings)
        async with self._updating(snapshot) as update:
            await files.inputs.remove(stale)
            await files.inputs.put(taken)
            reading.note(update, folder_warnings=warnings)
        return warnings

    @asynccontextmanager
    async def _updating(self, seen: JobSnapshot, *, even_if_ended: bool = False) -> AsyncIterator[JobUpdate]:
        """The job's next revision, under its lock. Raises `Stopped` unless its inputs still have to be read."""
        async with await self._repository.lock(seen.job.id):
            now = await self._repository.load_for_update(seen.job_key)
            if now is None or now.job.run_secret != seen.job.run_secret or now.job.reading is None:
                raise Stopped
            if not (now.job.open or even_if_ended):
                raise Stopped
            update = JobUpdate(now, self._repository.host.clock.now())
            yield update
            settle(update)
            await self._repository.commit(update)
