"""Tells a job's webhook and its channels when the job needs input, and when it ends."""

from towpath_api.webhooks.outbox import WebhookOutbox
from towpath_api.webhooks.sending import Sender

__all__ = ["Sender", "WebhookOutbox"]
