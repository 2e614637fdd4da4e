"""Removes everything that a job owned. It can be cut short and run again."""

from contextlib import suppress

from langgraph_sdk.errors import NotFoundError

from towpath_api.concurrency import each
from towpath_api.host import thread_metadata
from towpath_api.state.snapshot import Book
from towpath_api.storage.repository import Books
from towpath_store.job_record import BRIEF, BUDGET, HEAD, JOB, MAIL, METERS, TASKS, VERDICT
from towpath_store.namespaces import LIVE, Space, owner_label

PAGE = 500
REMOTE_PATIENCE = 600.0
SHARES = "shares"


def can_erase(book: Book, now: float) -> bool:
    """Whether a deleted job's runs have stopped. A remote host that stays down is not waited for without end."""
    given_up = now - (book.head.finished_at or now) > REMOTE_PATIENCE
    return book.head.deleting and not any(entry.halt and not (entry.url and given_up) for entry in book.entries)


async def erase(books: Books, space: Space) -> None:
    """The live entry goes last, so a sweep finishes what a crash interrupts. Call it inside the job's turn."""
    client, shelf = books.home.client, books.home.shelf

    async def delete_thread(thread_id: str) -> None:
        with suppress(NotFoundError):
            await client.threads.delete(thread_id)

    await shelf.delete(space.part(JOB), [HEAD, BRIEF, VERDICT])
    books.forget(space)
    while found := await client.threads.search(
        metadata={thread_metadata.JOB: space.job}, limit=PAGE, select=["thread_id", "metadata"]
    ):
        owners = {owner_label(str((thread["metadata"] or {}).get(thread_metadata.OWNER))) for thread in found}
        if owners != {space.owner}:
            return  # the id is another owner's job
        await each([thread["thread_id"] for thread in found], delete_thread)
    await books.files(space).erase()
    for part in (TASKS, MAIL, METERS, BUDGET, SHARES, JOB):
        await shelf.delete(space.part(part), list(await shelf.search(space.part(part))))
    await shelf.delete(LIVE, [space.job])
