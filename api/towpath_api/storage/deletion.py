"""Removes everything that a job owned. It can be cut short and run again."""

from contextlib import suppress

from langgraph_sdk.errors import NotFoundError

from towpath_api.concurrency import each
from towpath_api.host import thread_metadata
from towpath_api.state.snapshot import JobSnapshot
from towpath_api.storage.repository import JobRepository
from towpath_store.namespaces import JobKey, owner_label

PAGE = 500
REMOTE_PATIENCE = 600.0


def can_delete(snapshot: JobSnapshot, now: float) -> bool:
    """Whether a deleted job's work has stopped. A remote host that stays down is not waited for without end."""
    if snapshot.job.reading and snapshot.job.reading.active:
        return False
    given_up = now - (snapshot.job.finished_at or now) > REMOTE_PATIENCE
    return snapshot.job.deleting and not any(
        record.cancel_requested and not (record.url and given_up) for record in snapshot.records
    )


async def delete_job(repository: JobRepository, job_key: JobKey) -> None:
    """The job stays in `ACTIVE_JOBS` to the end, so a sweep finishes what a crash interrupts. Hold the job lock."""
    client, store = repository.host.client, repository.store(job_key)

    async def delete_thread(thread_id: str) -> None:
        with suppress(NotFoundError):
            await client.threads.delete(thread_id)

    await store.delete_record()
    repository.forget(job_key)
    while found := await client.threads.search(
        metadata={thread_metadata.JOB: job_key.job}, limit=PAGE, select=["thread_id", "metadata"]
    ):
        owners = {owner_label(str((thread["metadata"] or {}).get(thread_metadata.OWNER))) for thread in found}
        if owners != {job_key.owner}:
            return  # the id is another owner's job
        await each([thread["thread_id"] for thread in found], delete_thread)
    await store.erase()
