"""One writer for each job at a time, across every replica of the API.

The store has no atomic update, but creating a thread under a given id succeeds once, on any host. So the holder
of a job lock has a lease: a thread that it renews and then deletes. A host that is one process needs no lease.
"""

import asyncio
import logging
import time
import uuid
from collections import Counter
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass
from weakref import WeakValueDictionary

import httpx
from langgraph_sdk.client import LangGraphClient
from langgraph_sdk.errors import ConflictError, NotFoundError

from towpath_api.errors import Unavailable

log = logging.getLogger(__name__)

LEASE_SECONDS = 6.0
RENEW_SECONDS = 1.5
LEASE_NAMESPACE = uuid.UUID("5c1d3f0e-7a57-4d0c-9a55-746f77706174")
LEASE_PREFIX = "746f7770-6174-"
FENCE_HEADER = "Towpath-Fence"


@dataclass
class Lease:
    thread_id: str
    holder: str
    good_until: float


_held: ContextVar[Lease | None] = ContextVar("towpath_lease", default=None)


def lease_id(name: str) -> str:
    """Leases have a range of thread ids to themselves, so that callers of the protocol can be kept out of it."""
    return LEASE_PREFIX + str(uuid.uuid5(LEASE_NAMESPACE, name))[len(LEASE_PREFIX) :]


def is_lease(thread_id: str) -> bool:
    return thread_id.lower().replace("-", "").startswith(LEASE_PREFIX.replace("-", ""))


async def fence(request: httpx.Request) -> None:
    """Keeps a holder that was paused past its lease from writing. Our server checks the header as it commits."""
    if lease := _held.get():
        if time.monotonic() > lease.good_until:
            raise Unavailable("This replica was held up, and another has taken the job over. Try again.")
        request.headers.setdefault(FENCE_HEADER, f"{lease.thread_id}/{lease.holder}")


class NamedLocks:
    """One lock for each name, such as a job's id."""

    def __init__(self) -> None:
        self._locks: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()

    @asynccontextmanager
    async def hold(self, name: str, client: LangGraphClient | None) -> AsyncIterator[None]:
        """Wait for the lock. `client` is the host that other replicas share, or None when there can be none."""
        async with self._locks.setdefault(name, asyncio.Lock()):
            if client is None:
                yield
                return
            lease = await _acquire(client, lease_id(name))
            token = _held.set(lease)
            renewal = asyncio.create_task(_renew(client, lease))
            try:
                yield
            finally:
                renewal.cancel()
                try:
                    with suppress(httpx.HTTPError, Unavailable):  # then it expires
                        await client.threads.delete(lease.thread_id)
                finally:
                    _held.reset(token)


async def _acquire(client: LangGraphClient, thread_id: str) -> Lease:
    holder = uuid.uuid4().hex
    seen, seen_at, pause = None, 0.0, 0.005
    tries: Counter[str] = Counter()
    while True:
        asked_at = time.monotonic()
        with suppress(ConflictError):
            metadata = {"towpath_claim": holder, "towpath_beat": 0}
            await client.threads.create(thread_id=thread_id, metadata=metadata, if_exists="raise")
            return Lease(thread_id, holder, asked_at + LEASE_SECONDS - RENEW_SECONDS)
        await asyncio.sleep(pause)
        pause = min(pause * 2, 0.25)
        with suppress(NotFoundError):
            # Only this process's clock is trusted: a lease has expired if it stays unchanged for its length.
            current = (await client.threads.get(thread_id))["metadata"] or {}
            if current != seen:
                seen, seen_at = current, time.monotonic()
            elif time.monotonic() - seen_at > LEASE_SECONDS:
                expired = current["towpath_claim"]
                tries[expired] += 1
                await _delete_expired(client, thread_id, expired, tries[expired])
                seen = None


async def _delete_expired(client: LangGraphClient, thread_id: str, holder: str, attempt: int) -> None:
    """Delete an expired lease. That takes a lease too, or a slow second replica would delete the next holder's.

    Each attempt has a lease of its own, so a replica that died here blocks only one attempt.
    """
    log.warning("Taking a job over from a replica that has stopped answering.")
    permit = lease_id(f"{holder}:{attempt}")
    with suppress(ConflictError):
        await client.threads.create(thread_id=permit, metadata={"towpath_claim": holder}, if_exists="raise")
        try:
            if ((await client.threads.get(thread_id))["metadata"] or {}).get("towpath_claim") == holder:
                await client.threads.delete(thread_id, headers={FENCE_HEADER: f"{thread_id}/{holder}"})
        finally:
            await client.threads.delete(permit)


async def _renew(client: LangGraphClient, lease: Lease) -> None:
    beat = 0
    while time.monotonic() < lease.good_until:
        await asyncio.sleep(RENEW_SECONDS)
        beat, asked_at = beat + 1, time.monotonic()
        with suppress(httpx.HTTPError, Unavailable):
            await client.threads.update(lease.thread_id, metadata={"towpath_beat": beat})
            lease.good_until = asked_at + LEASE_SECONDS - RENEW_SECONDS
