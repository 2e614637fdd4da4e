"""Decides which messages go into a job's outbox. They are stored with the change that they tell of."""

import uuid

from towpath.models.job import Status
from towpath_api.state.snapshot import JobUpdate
from towpath_store.job_record import PendingWebhook


def add_messages(update: JobUpdate, status: Status) -> None:
    """One for the webhook, and one for each channel. Requests that come while a channel's message waits share it."""
    job, pending = update.job, update.job.pending_webhooks
    waiting = {each.channel for each in pending if each.status == status == "needs_input"}
    channels = [] if job.deleting else [name for name in update.snapshot.job_request.spec.notify if name not in waiting]
    for channel in [*([None] if job.webhook else []), *dict.fromkeys(channels)]:
        seed = f"{job.run_secret}:{update.revision}" + (f":{channel}" if channel else "")
        unique = uuid.uuid5(uuid.UUID(job.id), seed)
        pending.append(PendingWebhook(id=f"msg_{unique.hex}", status=status, at=update.now, channel=channel))
