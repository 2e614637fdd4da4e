"""A thread's log as Redis holds it, and reading one. An event's id is the log's epoch and the event's number."""

import asyncio
from importlib.resources import files
from typing import Any

from redis import RedisError
from redis.asyncio import Redis

from towpath_server.backends.cluster.bus import PAUSE
from towpath_server.events.streams import START, StreamEvent, gap
from towpath_server.events.waiting import wait_for_event
from towpath_server.settings import ServerSettings

_PAGE = 500


class RedisStreamLog:
    """Each call raises `RedisError` while Redis is down."""

    def __init__(self, redis: Redis, prefix: str, settings: ServerSettings) -> None:
        self._redis, self._prefix = redis, prefix
        self._script = redis.register_script(files(__package__).joinpath("stream_log.lua").read_text())
        self._limits = (settings.stream_buffer_bytes, int(settings.stream_retention_seconds * 1000) + 1)

    async def append(self, thread_id: str, *events: str | bytes) -> tuple[str, int]:
        """Add events, as `stream_log.lua` takes them. Returns the log's epoch and the number of its last event."""
        epoch, last = await self._script(self._keys(thread_id), (*self._limits, *events))
        return epoch.decode(), last

    async def read(self, thread_id: str, epoch: str, first: int) -> tuple[int, list[StreamEvent]] | None:
        """The last number, and a page of the events that are left from `first` on. None if that log has expired."""
        log, facts = self._keys(thread_id)
        batch = self._redis.pipeline()
        batch.hmget(facts, ["epoch", "last"])
        batch.xrange(log, f"{epoch}-{first}", count=_PAGE)
        (found, last), entries = await batch.execute()
        return (int(last), [_event(*entry) for entry in entries]) if found == epoch.encode() else None

    async def beginning(self, thread_id: str, run_id: str | None) -> tuple[int | None, bool]:
        """The number of the oldest event, and whether events of the run were dropped before it."""
        log, facts = self._keys(thread_id)
        batch = self._redis.pipeline()
        batch.xrange(log, count=1)
        batch.hexists(facts, f"cut:{run_id}")
        oldest, cut = await batch.execute()
        return (int(oldest[0][0].partition(b"-")[2]) if oldest else None), cut

    def _keys(self, thread_id: str) -> tuple[str, str]:
        return f"{self._prefix}:log:{thread_id}", f"{self._prefix}:facts:{thread_id}"


def _event(identity: bytes, fields: dict[bytes, Any]) -> StreamEvent:
    return StreamEvent(identity.decode(), fields[b"run"].decode(), fields[b"name"].decode(), fields[b"data"])


class LogReader:
    """A `Reader`. It holds no connection while it waits: its `wakeup` is set when its log grows."""

    def __init__(self, logs: RedisStreamLog, thread_id: str, after: str | None, run_id: str | None) -> None:
        self.wakeup = asyncio.Event()
        self._logs, self._thread_id, self._after, self._run_id = logs, thread_id, after, run_id
        self._epoch: str | None = None
        self._next = 1
        self._lost: str | None = None
        self._behind = True
        self._cut_off = False

    @property
    def cursor(self) -> str | None:
        return self._epoch and f"{self._epoch}-{self._next - 1}"

    async def take(self, seconds: float) -> list[StreamEvent]:
        try:
            events = await self._page() if self._behind or self._lost else []
            if not events and not self._lost:
                await wait_for_event(self.wakeup, seconds)
                events = await self._page()
        except RedisError:
            self._lost = "unavailable"  # A second gap is sent when Redis is back.
            if not self._cut_off:
                self._cut_off = True
                return [gap("unavailable")]
            await asyncio.sleep(min(seconds, 4 * PAUSE))
            return []
        lost, self._lost, self._cut_off = self._lost, None, False
        return [gap(lost), *events] if lost else events

    async def resolve_cursor(self) -> str:
        """Turn the cursor that was asked for into a place in the log as it is now, and return its epoch."""
        epoch, last = await self._logs.append(self._thread_id)
        asked, _, number = (self._after or f"{epoch}-{last}").partition("-")
        if asked == epoch and number.isdecimal() and int(number) <= last:
            self._next = int(number) + 1
        else:
            first, cut = await self._logs.beginning(self._thread_id, self._run_id)
            self._next = first or last + 1
            if self._after != START:
                self._lost = "unknown_id"
            elif cut if self._run_id else self._next > 1:
                self._lost = "expired"
        self._epoch = epoch
        return epoch

    async def _page(self) -> list[StreamEvent]:
        self.wakeup.clear()
        self._behind = True
        epoch = self._epoch or await self.resolve_cursor()
        if (page := await self._logs.read(self._thread_id, epoch, self._next)) is None:
            self._epoch, self._after, self._lost = None, START, "unavailable"
            return []
        last, events = page
        first = int(events[0].id.partition("-")[2]) if events else last + 1
        if first > self._next:
            self._lost = self._lost or "expired"
        self._next = first + len(events)
        self._behind = self._next <= last
        return events
