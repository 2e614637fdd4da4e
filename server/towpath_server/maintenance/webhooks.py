"""Run webhooks: delivery from a stored outbox."""

import asyncio
import logging
from collections.abc import Sequence

import httpx

from towpath_common.url_policy import UrlPolicy, UrlRefused, parse_url
from towpath_server.db import Database, Row, Tx
from towpath_server.events.changes import Change

logger = logging.getLogger(__name__)

PAUSES = (1, 5, 30, 120, 600, 3600)
"""Seconds before each further try."""
_TIMEOUT = 15
_LEASE = 2 * _TIMEOUT


async def post(policy: UrlPolicy, target: str, body: bytes) -> int:
    """Send to an address that the policy has checked. Redirects are not followed."""
    url = parse_url(target)
    addresses, name = await policy.addresses(url), url.raw_host.decode()
    headers = {"host": url.netloc.decode(), "content-type": "application/json"}
    failure: Exception = OSError(f"{name} has no address")
    async with await asyncio.to_thread(httpx.AsyncClient, trust_env=False, timeout=_TIMEOUT) as client:
        for address in addresses:
            pinned = url.copy_with(host=address)
            try:
                async with client.stream(
                    "POST", pinned, content=body, headers=headers, extensions={"sni_hostname": name}
                ) as response:
                    return response.status_code
            except httpx.ConnectError as error:
                failure = error
    raise failure


def take_due(tx: Tx, now: float, limit: int) -> Sequence[Row]:
    """Lease webhooks that are due. If this process dies, they fall due again."""
    rows = tx.all(f"SELECT * FROM webhooks WHERE due_at <= ? ORDER BY due_at LIMIT ? {tx.for_update}", now, limit)
    tx.many("UPDATE webhooks SET due_at = ? WHERE run_id = ?", [(now + _LEASE, row["run_id"]) for row in rows])
    return rows


async def deliver(db: Database, policy: UrlPolicy, hook: Row) -> None:
    """Try once, and then drop the webhook or set its next try. The URL may hold a secret, so it is not logged."""
    try:
        async with asyncio.timeout(_TIMEOUT):
            status = await post(policy, hook["url"], hook["body"])
        problem, retryable = None if status < 300 else f"status {status}", status >= 500 or status in (408, 429)
    except UrlRefused as error:
        problem, retryable = str(error), False
    except (httpx.HTTPError, OSError, UnicodeError, OverflowError) as error:
        problem, retryable = type(error).__name__, True
    if problem:
        logger.warning("The webhook of run %s was not delivered: %s", hook["run_id"], problem)

    def record(tx: Tx, now: float) -> None:
        if retryable and hook["tries"] < len(PAUSES):
            due_at = now + PAUSES[hook["tries"]]
            tx.run("UPDATE webhooks SET due_at = ?, tries = tries + 1 WHERE run_id = ?", due_at, hook["run_id"])
            tx.emit(Change("timer", at=due_at))
        else:
            tx.run("DELETE FROM webhooks WHERE run_id = ?", hook["run_id"])

    await db.write(record, db.now())
