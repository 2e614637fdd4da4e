"""Sends the webhooks that a job owes, outside the job's turn, so that a slow receiver holds nothing up."""

import asyncio
import logging
from collections.abc import Sequence
from datetime import UTC, datetime
from http import HTTPStatus

from pydantic_core import to_json

from towpath.models.job import JobSummary, WebhookAttempt
from towpath.settings import Settings
from towpath_api.reconciler.reconciler import AFTER_ERROR, Reconciler
from towpath_api.state.snapshot import Book, Draft
from towpath_api.state.views import job_of
from towpath_api.storage.repository import Books
from towpath_api.webhooks.sending import Reply, Sender
from towpath_store.job_record import Announcement
from towpath_store.namespaces import Space

log = logging.getLogger(__name__)

AT_ONCE = 128
KEPT_ATTEMPTS = 50
LONGEST_RETRY_AFTER = 3_600
SENT_FIELDS = {*JobSummary.model_fields, "requests", "result"}


class Herald:
    """What is owed, and when to try it next, is in the job's head. So any replica can go on after a crash."""

    def __init__(self, books: Books, reconciler: Reconciler, sender: Sender, settings: Settings) -> None:
        self._books = books
        self._reconciler = reconciler
        self._sender = sender
        self._settings = settings
        self._sending: set[Space] = set()
        self._slots = asyncio.Semaphore(AT_ONCE)

    def follow(self, book: Book) -> None:
        if not book.head.announcements or book.space in self._sending:
            return
        if (wait := min(owed.not_before for owed in book.head.announcements) - self._books.now(book)) > 0:
            self._reconciler.poke_in(book.space, wait)
        else:
            self._sending.add(book.space)
            self._reconciler.spawn(self._announce(book.space))

    async def _announce(self, space: Space) -> None:
        try:
            async with self._slots, await self._books.turn(f"{space.job} webhook"):
                await self._try_next(space)
        except Exception as error:
            log.warning("Job %s will try its webhook again: %r", space.job, error, extra={"job_id": space.job})
            await asyncio.sleep(AFTER_ERROR)
        self._sending.discard(space)
        self._reconciler.poke(space)

    async def _try_next(self, space: Space) -> None:
        if (book := await self._books.read(space)) is None or book.head.webhook is None:
            return
        now = self._books.now(book)
        if (owed := next((each for each in book.head.announcements if each.not_before <= now), None)) is None:
            return  # another replica has just tried it
        reply = await self._sender.send(book.head.webhook, owed.id, self._payload(book, owed))
        if reply.error:
            log.warning(
                "Job %s could not deliver the webhook %s. %s",
                space.job,
                owed.id,
                reply.error,
                extra={"job_id": space.job},
            )
        async with await self._books.turn(space.job):
            if book := await self._books.open(space):
                draft = Draft(book, self._books.home.clock.now())
                note_try(draft, owed.id, reply, self._settings.webhook_retry_seconds)
                await self._books.commit(draft)

    def _payload(self, book: Book, owed: Announcement) -> bytes:
        job = job_of(book, self._settings.request_seconds).model_dump(mode="json", include=SENT_FIELDS)
        return to_json({"type": f"job.{owed.status}", "timestamp": datetime.fromtimestamp(owed.at, UTC), "data": job})


def note_try(draft: Draft, message_id: str, reply: Reply, pauses: Sequence[float]) -> None:
    """Record a try, and then strike the webhook off or set the time of its next one."""
    head, error = draft.head, reply.error
    if (owed := next((each for each in head.announcements if each.id == message_id), None)) is None:
        return
    if error and owed.tries < len(pauses) and reply.status_code != HTTPStatus.GONE:
        owed.not_before = draft.now + max(pauses[owed.tries], min(reply.retry_after, LONGEST_RETRY_AFTER))
        owed.tries += 1
    else:
        head.announcements.remove(owed)
        error = error and f"{error} It will not be tried again."
    at = datetime.fromtimestamp(draft.now, UTC)
    attempt = WebhookAttempt(id=owed.id, event=f"job.{owed.status}", at=at, status_code=reply.status_code, error=error)
    head.webhook_attempts = [*head.webhook_attempts, attempt][-KEPT_ATTEMPTS:]
