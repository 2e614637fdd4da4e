"""Run webhooks: which targets are allowed, and delivery from a stored outbox."""

import asyncio
import ipaddress
import logging
import socket
from collections.abc import Awaitable, Callable, Sequence

import httpx

from towpath_server.db import Database, Row, Tx
from towpath_server.errors import Invalid
from towpath_server.live.changes import Change

logger = logging.getLogger(__name__)
Resolver = Callable[[str, int], Awaitable[Sequence[str]]]

PAUSES = (1, 5, 30, 120, 600, 3600)
"""Seconds before each further try."""
_TIMEOUT = 15
_LEASE = 2 * _TIMEOUT
_TRANSLATED = [ipaddress.ip_network(block) for block in ("64:ff9b::/96", "64:ff9b:1::/48", "2002::/16", "::/96")]


async def resolve(host: str, port: int) -> list[str]:
    """The system's addresses for a host."""
    found = await asyncio.get_running_loop().getaddrinfo(host, port, type=socket.SOCK_STREAM)
    return [str(entry[4][0]) for entry in found]


class WebhookGuard:
    """Lets through HTTPS to public addresses, and anything to a host that is allowed by name."""

    def __init__(self, allow_hosts: str, resolver: Resolver = resolve) -> None:
        self._allowed = {host.strip().lower() for host in allow_hosts.split(",")} - {""}
        self._resolve = resolver

    def check(self, address: str) -> httpx.URL:
        """Refuse what can be told from the URL alone. Names are checked when they are resolved, at delivery."""
        try:
            url = httpx.URL(address)
            host = url.host
        except (httpx.InvalidURL, UnicodeError) as error:
            raise Invalid("webhook: not a valid URL") from error
        if url.scheme not in ("http", "https") or not host:
            raise Invalid("webhook: must be an absolute http or https URL")
        if not self._is_allowed(url):
            if url.scheme != "https" or f".{host.rstrip('.')}".endswith(".localhost"):
                raise _refusal(url)
            try:
                ipaddress.ip_address(host)
            except ValueError:
                return url
            if not _is_public(host):
                raise _refusal(url)
        return url

    async def post(self, address: str, body: bytes) -> int:
        """Send to an address that was checked, whatever the name resolves to later. Redirects are not followed."""
        url = self.check(address)
        name = url.raw_host.decode()
        addresses = await self._resolve(name, url.port or (443 if url.scheme == "https" else 80))
        if not self._is_allowed(url) and not all(map(_is_public, addresses)):
            raise _refusal(url)
        headers = {"host": url.netloc.decode(), "content-type": "application/json"}
        failure: Exception = OSError(f"{name} has no address")
        async with await asyncio.to_thread(httpx.AsyncClient, trust_env=False, timeout=_TIMEOUT) as client:
            for pinned in addresses:
                target = url.copy_with(host=pinned)
                try:
                    async with client.stream(
                        "POST", target, content=body, headers=headers, extensions={"sni_hostname": name}
                    ) as response:
                        return response.status_code
                except httpx.ConnectError as error:
                    failure = error
        raise failure

    def _is_allowed(self, url: httpx.URL) -> bool:
        return not self._allowed.isdisjoint((url.host, url.netloc.decode()))


def take_due(tx: Tx, now: float, limit: int) -> Sequence[Row]:
    """Lease webhooks that are due. If this process dies, they fall due again."""
    rows = tx.all(f"SELECT * FROM webhooks WHERE due_at <= ? ORDER BY due_at LIMIT ? {tx.for_update}", now, limit)
    tx.many("UPDATE webhooks SET due_at = ? WHERE run_id = ?", [(now + _LEASE, row["run_id"]) for row in rows])
    return rows


async def deliver(db: Database, guard: WebhookGuard, hook: Row) -> None:
    """Try once, and then drop the webhook or set its next try. The URL may hold a secret, so it is not logged."""
    try:
        async with asyncio.timeout(_TIMEOUT):
            status = await guard.post(hook["url"], hook["body"])
        problem, again = None if status < 300 else f"status {status}", status >= 500 or status in (408, 429)
    except Invalid as error:
        problem, again = str(error), False
    except (httpx.HTTPError, OSError, UnicodeError, OverflowError) as error:
        problem, again = type(error).__name__, True
    if problem:
        logger.warning("The webhook of run %s was not delivered: %s", hook["run_id"], problem)

    def record(tx: Tx, now: float) -> None:
        if again and hook["tries"] < len(PAUSES):
            due_at = now + PAUSES[hook["tries"]]
            tx.run("UPDATE webhooks SET due_at = ?, tries = tries + 1 WHERE run_id = ?", due_at, hook["run_id"])
            tx.emit(Change("timer", at=due_at))
        else:
            tx.run("DELETE FROM webhooks WHERE run_id = ?", hook["run_id"])

    await db.write(record, db.now())


def _is_public(address: str) -> bool:
    parsed = ipaddress.ip_address(address)
    parsed = getattr(parsed, "ipv4_mapped", None) or parsed
    return parsed.is_global and not parsed.is_multicast and not any(parsed in block for block in _TRANSLATED)


def _refusal(url: httpx.URL) -> Invalid:
    return Invalid(f"webhook: {url.host} is private or not HTTPS. To allow it, add it to TOWPATH_WEBHOOK_ALLOW_HOSTS.")
