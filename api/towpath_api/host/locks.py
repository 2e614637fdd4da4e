"""One writer for each job at a time, across every replica of the API.

The store has no atomic update, but creating a thread under a given id succeeds once, on any host. So a turn is
a claim thread, which its holder renews and then deletes. A host that is one process needs only a lock.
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

LEASE = 6.0
RENEW = 1.5
CLAIMS = uuid.UUID("5c1d3f0e-7a57-4d0c-9a55-746f77706174")
CLAIM_PREFIX = "746f7770-6174-"
FENCE_HEADER = "Towpath-Fence"


@dataclass
class Lease:
    thread_id: str
    holder: str
    good_until: float


_held: ContextVar[Lease | None] = ContextVar("towpath_claim", default=None)


def claim_id(name: str) -> str:
    """Claims have a range of thread ids to themselves, so that callers of the protocol can be kept out of it."""
    return CLAIM_PREFIX + str(uuid.uuid5(CLAIMS, name))[len(CLAIM_PREFIX) :]


def is_claim(thread_id: str) -> bool:
    return thread_id.lower().replace("-", "").startswith(CLAIM_PREFIX.replace("-", ""))


async def fence(request: httpx.Request) -> None:
    """Keeps a holder that was paused past its lease from writing. Our server checks the header as it commits."""
    if claim := _held.get():
        if time.monotonic() > claim.good_until:
            raise Unavailable("This replica was held up, and another has taken the job over. Try again.")
        request.headers.setdefault(FENCE_HEADER, f"{claim.thread_id}/{claim.holder}")


class JobLocks:
    """Hands out turns by name."""

    def __init__(self) -> None:
        self._locks: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()

    @asynccontextmanager
    async def hold(self, name: str, client: LangGraphClient | None) -> AsyncIterator[None]:
        """Wait for the turn. `client` is the host that other replicas share, or None when there can be none."""
        async with self._locks.setdefault(name, asyncio.Lock()):
            if client is None:
                yield
                return
            claim = await _claim(client, claim_id(name))
            token = _held.set(claim)
            renewal = asyncio.create_task(_renew(client, claim))
            try:
                yield
            finally:
                renewal.cancel()
                try:
                    with suppress(httpx.HTTPError, Unavailable):  # then it lapses
                        await client.threads.delete(claim.thread_id)
                finally:
                    _held.reset(token)


async def _claim(client: LangGraphClient, thread_id: str) -> Lease:
    holder = uuid.uuid4().hex
    seen, seen_at, pause = None, 0.0, 0.005
    tries: Counter[str] = Counter()
    while True:
        asked_at = time.monotonic()
        with suppress(ConflictError):
            metadata = {"towpath_claim": holder, "towpath_beat": 0}
            await client.threads.create(thread_id=thread_id, metadata=metadata, if_exists="raise")
            return Lease(thread_id, holder, asked_at + LEASE - RENEW)
        await asyncio.sleep(pause)
        pause = min(pause * 2, 0.25)
        with suppress(NotFoundError):
            # Only this process's clock is trusted: a claim has lapsed when it has not changed for a lease.
            standing = (await client.threads.get(thread_id))["metadata"] or {}
            if standing != seen:
                seen, seen_at = standing, time.monotonic()
            elif time.monotonic() - seen_at > LEASE:
                lapsed = standing["towpath_claim"]
                tries[lapsed] += 1
                await _break(client, thread_id, lapsed, tries[lapsed])
                seen = None


async def _break(client: LangGraphClient, thread_id: str, holder: str, attempt: int) -> None:
    """Delete a lapsed claim. Doing so is claimed too, or a slow second breaker would delete the next holder's.

    Each attempt has a claim of its own, a lease after the last, so a breaker that died blocks only one.
    """
    log.warning("Taking a job over from a replica that has stopped answering.")
    right = claim_id(f"{holder}:{attempt}")
    with suppress(ConflictError):
        await client.threads.create(thread_id=right, metadata={"towpath_claim": holder}, if_exists="raise")
        try:
            if ((await client.threads.get(thread_id))["metadata"] or {}).get("towpath_claim") == holder:
                await client.threads.delete(thread_id, headers={FENCE_HEADER: f"{thread_id}/{holder}"})
        finally:
            await client.threads.delete(right)


async def _renew(client: LangGraphClient, claim: Lease) -> None:
    beat = 0
    while time.monotonic() < claim.good_until:
        await asyncio.sleep(RENEW)
        beat, asked_at = beat + 1, time.monotonic()
        with suppress(httpx.HTTPError, Unavailable):
            await client.threads.update(claim.thread_id, metadata={"towpath_beat": beat})
            claim.good_until = asked_at + LEASE - RENEW
