"""Deletes jobs that ended longer ago than they are kept, jobs whose threads were deleted, and expired sessions."""

import asyncio
import logging
from contextlib import suppress
from datetime import datetime

from towpath.models.job import FINAL
from towpath_api.auth.sessions import Sessions
from towpath_api.errors import Conflict, NotFound
from towpath_api.host import thread_metadata
from towpath_api.jobs.jobs import Jobs
from towpath_store.namespaces import DELETED_THREADS

log = logging.getLogger(__name__)

PAGE = 500
LONGEST_PAUSE = 60.0


async def run_retention(jobs: Jobs) -> None:
    """Runs for as long as the API does. Any number of replicas may."""
    kept = jobs.settings.retention_days * 86_400 if jobs.settings.retention_days else None
    while True:
        await asyncio.sleep(min(max(kept / 10, 1), LONGEST_PAUSE) if kept else LONGEST_PAUSE)
        try:
            await _delete_orphans(jobs)
            if kept:
                await _delete_old(jobs, jobs.host.clock.now() - kept)
            await Sessions(jobs.host).delete_expired()
        except Exception as error:
            log.warning("Old jobs or sessions could not be deleted, and will be later: %r", error)


async def _delete_orphans(jobs: Jobs) -> None:
    for job_id, record in (await jobs.host.store.search(DELETED_THREADS)).items():
        await asyncio.sleep(1)  # the entry is written just before the thread is deleted
        if not await jobs.host.client.threads.search(ids=[job_id], limit=1, select=["thread_id"]):
            with suppress(NotFound):
                await jobs.delete(record["owner"], job_id)
        await jobs.host.store.delete(DELETED_THREADS, [job_id])


async def _delete_old(jobs: Jobs, cutoff: float) -> None:
    for status in FINAL:
        for owner, job_id in await _created_before(jobs, status, cutoff):
            with suppress(NotFound, Conflict):
                await jobs.delete(owner, job_id, ended_before=cutoff)


async def _created_before(jobs: Jobs, status: str, cutoff: float) -> list[tuple[str, str]]:
    found: list[tuple[str, str]] = []
    while True:
        page = await jobs.host.client.threads.search(
            metadata={thread_metadata.KIND: "job", thread_metadata.STATUS: status},
            limit=PAGE,
            offset=len(found),
            sort_by="created_at",
            sort_order="asc",
            select=["thread_id", "created_at", "metadata"],
        )
        old = [each for each in page if datetime.fromisoformat(str(each["created_at"])).timestamp() < cutoff]
        found += [((each["metadata"] or {})[thread_metadata.OWNER], each["thread_id"]) for each in old]
        if len(old) < PAGE:
            return found
