"""Sends a job's pending webhooks and notifications, outside the job lock, so that a slow receiver holds nothing up."""

import asyncio
import logging
from collections.abc import Sequence
from datetime import UTC, datetime
from http import HTTPStatus

from pydantic_core import to_json

from towpath.models.job import JobSummary, WebhookAttempt
from towpath.settings import ApiSettings
from towpath_api.background import BackgroundTasks
from towpath_api.notifications.channels import Channels, NotDelivered
from towpath_api.notifications.wording import notification_of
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
SENT_FIELDS = {*JobSummary.model_fields, "requests", "result", "gaps"}


class WebhookOutbox:
    """The job record holds each pending webhook and the time of its next try, so any replica can send it."""

    def __init__(
        self,
        repository: JobRepository,
        reconciler: Reconciler,
        background: BackgroundTasks,
        sender: Sender,
        channels: Channels,
        settings: ApiSettings,
    ) -> None:
        self._repository = repository
        self._reconciler = reconciler
        self._background = background
        self._sender = sender
        self._channels = channels
        self._settings = settings
        self._sending: set[JobKey] = set()
        self._slots = asyncio.Semaphore(AT_ONCE)

    def follow(self, snapshot: JobSnapshot) -> None:
        if not snapshot.job.pending_webhooks or snapshot.job_key in self._sending:
            return
        if (
            wait := min(pending.not_before for pending in snapshot.job.pending_webhooks)
            - self._repository.now(snapshot)
        ) > 0:
            self._reconciler.schedule(snapshot.job_key, after=wait)
        else:
            self._sending.add(snapshot.job_key)
            self._background.spawn(self._deliver(snapshot.job_key))

    async def _deliver(self, job_key: JobKey) -> None:
        try:
            async with self._slots, await self._repository.lock(f"{job_key.job} webhook"):
                await self._try_next(job_key)
        except Exception as error:
            log.warning("Job %s will try its webhook again: %r", job_key.job, error, extra={"job_id": job_key.job})
            await asyncio.sleep(AFTER_ERROR)
        self._sending.discard(job_key)
        self._reconciler.schedule(job_key)

    async def _try_next(self, job_key: JobKey) -> None:
        if (snapshot := await self._repository.read(job_key)) is None:
            return
        now = self._repository.now(snapshot)
        if (pending := next((each for each in snapshot.job.pending_webhooks if each.not_before <= now), None)) is None:
            return  # another replica has just tried it
        reply = await self._send(snapshot, pending)
        if reply.error:
            log.warning(
                "Job %s could not deliver the %s %s. %s",
                job_key.job,
                f"notification to {pending.channel}" if pending.channel else "webhook",
                pending.id,
                reply.error,
                extra={"job_id": job_key.job},
            )
        async with await self._repository.lock(job_key.job):
            if snapshot := await self._repository.load_for_update(job_key):
                update = JobUpdate(snapshot, self._repository.host.clock.now())
                record_attempt(update, pending.id, reply, self._settings.webhook_retry_seconds)
                await self._repository.commit(update)

    async def _send(self, snapshot: JobSnapshot, pending: PendingWebhook) -> WebhookResponse:
        if pending.channel is None:
            return await self._sender.send(snapshot.job.webhook or "", pending.id, self._payload(snapshot, pending))
        job = job_of(snapshot, self._settings.request_seconds, tasks=())
        try:
            await self._channels.send(pending.channel, notification_of(job, pending.status))
        except NotDelivered as error:
            return WebhookResponse(error.status_code, str(error))
        return WebhookResponse()

    def _payload(self, snapshot: JobSnapshot, pending: PendingWebhook) -> bytes:
        job = job_of(snapshot, self._settings.request_seconds, tasks=()).model_dump(mode="json", include=SENT_FIELDS)
        return to_json(
            {"type": f"job.{pending.status}", "timestamp": datetime.fromtimestamp(pending.at, UTC), "data": job}
        )


def record_attempt(update: JobUpdate, message_id: str, reply: WebhookResponse, pauses: Sequence[float]) -> None:
    """Record a try, and then remove the pending webhook or set the time of its next one."""
    job, error = update.job, reply.error
    if (pending := next((each for each in job.pending_webhooks if each.id == message_id), None)) is None:
        return
    if error and pending.tries < len(pauses) and reply.status_code != HTTPStatus.GONE:
        pending.not_before = update.now + max(pauses[pending.tries], min(reply.retry_after, LONGEST_RETRY_AFTER))
        pending.tries += 1
    else:
        job.pending_webhooks.remove(pending)
        error = error and f"{error} It will not be tried again."
    at = datetime.fromtimestamp(update.now, UTC)
    attempt = WebhookAttempt(
        id=pending.id,
        event=f"job.{pending.status}",
        at=at,
        status_code=reply.status_code,
        error=error,
        channel=pending.channel,
    )
    job.webhook_attempts = [*job.webhook_attempts, attempt][-KEPT_ATTEMPTS:]
