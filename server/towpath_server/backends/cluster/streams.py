"""Stream events through Redis. A run never waits for it: what cannot be passed on becomes a gap."""

import asyncio
import contextlib
import math
from collections import defaultdict
from collections.abc import AsyncIterator

from cachetools import TTLCache
from redis import RedisError

from towpath_server.backends.cluster.bus import PAUSE, Bus
from towpath_server.backends.cluster.stream_log import LogReader, RedisStreamLog
from towpath_server.events.changes import Change
from towpath_server.events.streams import RUN_DONE, gap, gap_if_too_large
from towpath_server.events.waiting import wait_for_event
from towpath_server.settings import ServerSettings

_Entry = tuple[str, str, bytes, str, str]
"""An event as `stream_log.lua` takes it."""
_BATCH = 500


class RedisStreams:
    """`Streams` for a cluster. Each process announces the threads that its clients follow, at intervals."""

    def __init__(self, logs: RedisStreamLog, bus: Bus, settings: ServerSettings) -> None:
        self._logs, self._bus = logs, bus
        self._retention, self._thread_bytes = settings.stream_retention_seconds, settings.stream_buffer_bytes
        self._readers: dict[str, set[LogReader]] = {}
        self._followed: TTLCache[str, None] = TTLCache(math.inf, self._retention)
        self._open_runs: dict[str, set[str]] = {}
        self._outbox: defaultdict[str, list[_Entry]] = defaultdict(list)
        self._room = 8 * self._thread_bytes
        self._filled, self._renew_now = asyncio.Event(), asyncio.Event()
        self._sending = asyncio.Lock()
        bus.handlers |= {
            "follow": self._mark_followed,
            "grew": self._wake_readers,
            "hello": lambda _: self._renew_now.set(),
        }
        bus.on_loss.append(self._resync)

    def wanted(self, thread_id: str) -> bool:
        return thread_id in self._open_runs or thread_id in self._readers or thread_id in self._followed

    def publish(self, thread_id: str, run_id: str, name: str, data: bytes, token: str | None = None) -> None:
        name, data = gap_if_too_large(self._thread_bytes, name, data)
        continues = run_id in self._open_runs.get(thread_id, ())
        if token and not continues:
            self._open_runs.setdefault(thread_id, set()).add(run_id)
        entry = (run_id, name, data, token or "", "1" if continues else "0")
        if self._room < len(data):
            self._outbox[thread_id] = _gaps([*self._outbox[thread_id], entry])
        else:
            self._room -= len(data) + 250
            self._outbox[thread_id].append(entry)
        self._filled.set()

    def on_change(self, change: Change) -> None:
        """Forget a run that is no longer going."""
        if change.kind == "run" and change.status != "running" and (runs := self._open_runs.get(change.thread_id)):
            runs.discard(change.run_id)
            if not runs:
                del self._open_runs[change.thread_id]

    @contextlib.asynccontextmanager
    async def follow(self, thread_id: str, after: str | None, run_id: str | None = None) -> AsyncIterator[LogReader]:
        reader = LogReader(self._logs, thread_id, after, run_id)
        self._readers.setdefault(thread_id, set()).add(reader)
        try:
            self._mark_followed([thread_id])
            self._bus.send("follow", [thread_id])
            with contextlib.suppress(RedisError):
                await reader.resolve_cursor()
            yield reader
        finally:
            self._readers[thread_id].remove(reader)
            if not self._readers[thread_id]:
                del self._readers[thread_id]

    async def keep_sending(self) -> None:
        while True:
            await wait_for_event(self._filled, None)
            if not await self.flush():
                await asyncio.sleep(PAUSE)
                self._filled.set()

    async def flush(self) -> bool:
        """Append what is waiting, and say whether Redis took it all."""
        async with self._sending:
            outbox, self._outbox, self._room = self._outbox, defaultdict(list), 8 * self._thread_bytes
            sent = await asyncio.gather(*(self._send(*each) for each in outbox.items()))
            return all(sent)

    async def keep_renewing(self) -> None:
        """Announce the threads that are followed here, and keep their logs from expiring."""
        while True:
            await wait_for_event(self._renew_now, self._retention / 3)
            if followed := list(self._readers):
                self._mark_followed(followed)
                self._bus.send("follow", followed)
            with contextlib.suppress(RedisError):
                for thread_id in followed:
                    await self._logs.append(thread_id)

    async def _send(self, thread_id: str, entries: list[_Entry]) -> bool:
        for start in range(0, len(entries), _BATCH):
            try:
                await self._logs.append(thread_id, *(part for each in entries[start : start + _BATCH] for part in each))
            except RedisError:
                self._outbox[thread_id][:0] = _gaps(entries[start:])
                return False
            self._wake_readers(thread_id)
            self._bus.send("grew", thread_id)
        return True

    def _mark_followed(self, thread_ids: list[str]) -> None:
        self._followed.update(dict.fromkeys(thread_ids))

    def _wake_readers(self, thread_id: str) -> None:
        for reader in self._readers.get(thread_id, ()):
            reader.wakeup.set()

    def _resync(self) -> None:
        self._bus.send("hello", None)
        for thread_id in self._readers:
            self._wake_readers(thread_id)


def _gaps(entries: list[_Entry]) -> list[_Entry]:
    """One gap for each run in the place of its events. The end of a run is kept."""
    lost = gap("unavailable")
    kept = (each if each[1] == RUN_DONE else (each[0], lost.name, lost.data, each[3], "1") for each in entries)
    return list(dict.fromkeys(kept))
