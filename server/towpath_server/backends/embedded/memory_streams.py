"""Stream events in this process's memory."""

import asyncio
import contextlib
import itertools
import time
from collections.abc import AsyncIterator

from towpath_server.events.streams import RUN_DONE, START, StreamEvent, gap, gap_if_too_large
from towpath_server.events.waiting import wait_for_event

_OVERHEAD = 250
"""Roughly what an event costs beyond its data, in bytes."""
_BATCH_BYTES = 256 * 1024


class _Log:
    """Events `first` up to `end`, by number."""

    def __init__(self, epoch: int) -> None:
        self.epoch = epoch
        self.events: dict[int, StreamEvent] = {}
        self.first = self.end = 1
        self.size = 0
        self.open_runs: set[str] = set()
        self.cut_runs: set[str] = set()
        self.wakeups: set[asyncio.Event] = set()
        self.timers = 0

    def drop_oldest(self) -> int:
        event = self.events.pop(self.first)
        self.first += 1
        if event.name == RUN_DONE:
            self.cut_runs.discard(event.run_id)
        else:
            self.cut_runs.add(event.run_id)
        self.size -= (size := len(event.data) + _OVERHEAD)
        return size


class _Reader:
    def __init__(self, log: _Log, after: str | None, run_id: str | None) -> None:
        self.wakeup = asyncio.Event()
        self._log = log
        self._next = log.end if after is None else log.first
        self._lost = None
        if after == START:
            self._lost = "expired" if (run_id in log.cut_runs if run_id else log.first > 1) else None
        elif after is not None:
            epoch, _, number = after.partition("-")
            if epoch == str(log.epoch) and number.isdecimal() and int(number) < log.end:
                self._next = int(number) + 1
            else:
                self._lost = "unknown_id"

    @property
    def cursor(self) -> str:
        return f"{self._log.epoch}-{self._next - 1}"

    async def take(self, seconds: float) -> list[StreamEvent]:
        log = self._log
        if self._next == log.end and not self._lost and seconds:
            self.wakeup.clear()
            await wait_for_event(self.wakeup, seconds)
        if self._next < log.first:
            self._next, self._lost = log.first, self._lost or "expired"
        events, size = [gap(self._lost)] if self._lost else [], 0
        self._lost = None
        while self._next < log.end and size < _BATCH_BYTES:
            events.append(log.events[self._next])
            size += len(events[-1].data) + _OVERHEAD
            self._next += 1
        return events


class MemoryStreams:
    """`Streams` for one process. A reader holds only a number, so a slow one costs nothing."""

    def __init__(self, retention_seconds: float, thread_bytes: int) -> None:
        self._retention = retention_seconds
        self._thread_bytes = thread_bytes
        self._room = 8 * thread_bytes
        self._logs: dict[str, _Log] = {}
        self._filled: dict[_Log, None] = {}
        self._epochs = itertools.count(time.time_ns() // 1000)

    def wanted(self, thread_id: str) -> bool:
        return thread_id in self._logs

    def publish(self, thread_id: str, run_id: str, name: str, data: bytes, token: str | None = None) -> None:
        log = self._log(thread_id)
        name, data = gap_if_too_large(self._thread_bytes, name, data)
        size = len(data) + _OVERHEAD
        while log.events and log.size + size > self._thread_bytes:
            self._drop_oldest(log)
        while self._filled and self._room < size:
            self._drop_oldest(next(iter(self._filled)))
        log.events[log.end] = StreamEvent(f"{log.epoch}-{log.end}", run_id, name, data)
        log.end += 1
        log.size += size
        self._room -= size
        self._filled[log] = None
        if name == RUN_DONE or not run_id:
            log.open_runs.discard(run_id)
            self._expire_later(thread_id, log, log.end)
        else:
            log.open_runs.add(run_id)
        for wakeup in log.wakeups:
            wakeup.set()

    @contextlib.asynccontextmanager
    async def follow(self, thread_id: str, after: str | None, run_id: str | None = None) -> AsyncIterator[_Reader]:
        log = self._log(thread_id)
        reader = _Reader(log, after, run_id)
        log.wakeups.add(reader.wakeup)
        try:
            yield reader
        finally:
            log.wakeups.discard(reader.wakeup)
            self._expire_later(thread_id, log, 0)

    def _log(self, thread_id: str) -> _Log:
        if thread_id not in self._logs:
            self._logs[thread_id] = _Log(next(self._epochs))
        return self._logs[thread_id]

    def _drop_oldest(self, log: _Log) -> None:
        self._room += log.drop_oldest()
        if not log.events:
            del self._filled[log]

    def _expire_later(self, thread_id: str, log: _Log, end: int) -> None:
        log.timers += 1
        asyncio.get_running_loop().call_later(self._retention, self._expire, thread_id, log, end)

    def _expire(self, thread_id: str, log: _Log, end: int) -> None:
        log.timers -= 1
        while log.first < end and log.events[log.first].run_id not in log.open_runs:
            self._drop_oldest(log)
        if not (log.timers or log.wakeups or log.open_runs):
            while log.events:
                self._drop_oldest(log)
            del self._logs[thread_id]
