"""The time that every replica of the API agrees on, whatever its own clock says."""

import asyncio
import time
from contextlib import suppress
from datetime import datetime
from uuid import uuid4

import httpx
from langgraph_sdk.client import LangGraphClient

from towpath_store.namespaces import CLOCK_PROBES

SYNC_SECONDS = 60.0


class Clock:
    """Follows the clock with which the host's store stamps its items. Until `sync` is called, it is this machine's."""

    def __init__(self) -> None:
        self._offset: float | None = None
        """From this process's monotonic clock, which no change of the date moves."""
        self._sync_at = 0.0
        self._syncing = asyncio.Lock()

    def now(self) -> float:
        return time.time() if self._offset is None else time.monotonic() + self._offset

    async def sync(self, client: LangGraphClient) -> None:
        """Compare with the store, if that has not been done lately. Only the first comparison must succeed."""
        if self._offset is None:
            async with self._syncing:
                if self._offset is None:
                    await self._compare(client)
        elif time.monotonic() >= self._sync_at:
            with suppress(httpx.HTTPError):
                await self._compare(client)

    async def _compare(self, client: LangGraphClient) -> None:
        key, before = uuid4().hex, time.monotonic()
        self._sync_at = before + SYNC_SECONDS
        await client.store.put_item(CLOCK_PROBES, key, {"probe": True}, index=False)
        after = time.monotonic()
        stamped = datetime.fromisoformat(
            str((await client.store.get_item(CLOCK_PROBES, key))["updated_at"])
        ).timestamp()
        await client.store.delete_item(CLOCK_PROBES, key)
        # The item was stamped at some moment of the put, so the clock moves only as far as that proves it wrong.
        self._offset = min(max(self.now() - time.monotonic(), stamped - after), stamped - before)
