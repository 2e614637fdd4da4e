"""Sends the webhooks that a job owes, outside the job's turn, so that a slow receiver holds nothing up."""

import asyncio
import logging
from collections.abc import Sequence
from datetime import UTC, datetime
from http import HTTPStatus

from pydantic_core import to_json

from towpath.models.job import JobSummary, WebhookAttempt
from towpath.settings import ApiSettings
from towpath_api.background import BackgroundTasks
from towpath_api.reconciler.reconciler import AFTER_ERROR, Reconciler
from towpath_api.state.snapshot import JobSnapshot, JobUpdate
from towpath_api.state.views import job_of
from towpath_api.storage.repository import JobRepository
from towpath_api.webhooks.sending import Sender, WebhookResponse
from towpath_store.job_record import PendingWebhook
from towpath_store.namespaces import JobKey

log = logging.getLogger(__name__)

AT_ONCE = 128
KEPT_ATTEMPTS = 50
LONGEST_RETRY_AFTER = 3_600
SENT_FIELDS = {*JobSummary.model_fields, "requests", "result"}


class WebhookOutbox:
    """What is owed, and when to try it next, is in the job's head. So any replica can go on after a crash."""

    def __init__(
        self,
        repository: JobRepository,
        reconciler: Reconciler,
        background: BackgroundTasks,
        sender: Sender,
        settings: ApiSettings,
    ) -> None:
        self._repository = repository
        self._reconciler = reconciler
        self._background = background
        self._sender = sender
        self._settings = settings
        self._sending: set[JobKey] = set()
        self._slots = asyncio.Semaphore(AT_ONCE)

    def follow(self, snapshot: JobSnapshot) -> None:
        if not snapshot.job.pending_webhooks or snapshot.job_key in self._sending:
            return
        if (
            wait := min(owed.not_before for owed in snapshot.job.pending_webhooks) - self._repository.now(snapshot)
        ) > 0:
            self._reconciler.schedule(snapshot.job_key, after=wait)
        else:
            self._sending.add(snapshot.job_key)
            self._background.spawn(self._announce(snapshot.job_key))

    async def _announce(self, job_key: JobKey) -> None:
        try:
            async with self._slots, await self._repository.lock(f"{job_key.job} webhook"):
                await self._try_next(job_key)
        except Exception as error:
            log.warning("Job %s will try its webhook again: %r", job_key.job, error, extra={"job_id": job_key.job})
            await asyncio.sleep(AFTER_ERROR)
        self._sending.discard(job_key)
        self._reconciler.schedule(job_key)

    async def _try_next(self, job_key: JobKey) -> None:
        if (snapshot := await self._repository.read(job_key)) is None or snapshot.job.webhook is None:
            return
        now = self._repository.now(snapshot)
        if (owed := next((each for each in snapshot.job.pending_webhooks if each.not_before <= now), None)) is None:
            return  # another replica has just tried it
        reply = await self._sender.send(snapshot.job.webhook, owed.id, self._payload(snapshot, owed))
        if reply.error:
            log.warning(
                "Job %s could not deliver the webhook %s. %s",
                job_key.job,
                owed.id,
                reply.error,
                extra={"job_id": job_key.job},
            )
        async with await self._repository.lock(job_key.job):
            if snapshot := await self._repository.load_for_update(job_key):
                update = JobUpdate(snapshot, self._repository.host.clock.now())
                note_try(update, owed.id, reply, self._settings.webhook_retry_seconds)
                await self._repository.commit(update)

    def _payload(self, snapshot: JobSnapshot, owed: PendingWebhook) -> bytes:
        job = job_of(snapshot, self._settings.request_seconds, tasks=()).model_dump(mode="json", include=SENT_FIELDS)
        return to_json({"type": f"job.{owed.status}", "timestamp": datetime.fromtimestamp(owed.at, UTC), "data": job})


def note_try(update: JobUpdate, message_id: str, reply: WebhookResponse, pauses: Sequence[float]) -> None:
    """Record a try, and then strike the webhook off or set the time of its next one."""
    job, error = update.job, reply.error
    if (owed := next((each for each in job.pending_webhooks if each.id == message_id), None)) is None:
        return
    if error and owed.tries < len(pauses) and reply.status_code != HTTPStatus.GONE:
        owed.not_before = update.now + max(pauses[owed.tries], min(reply.retry_after, LONGEST_RETRY_AFTER))
        owed.tries += 1
    else:
        job.pending_webhooks.remove(owed)
        error = error and f"{error} It will not be tried again."
    at = datetime.fromtimestamp(update.now, UTC)
    attempt = WebhookAttempt(id=owed.id, event=f"job.{owed.status}", at=at, status_code=reply.status_code, error=error)
    job.webhook_attempts = [*job.webhook_attempts, attempt][-KEPT_ATTEMPTS:]
