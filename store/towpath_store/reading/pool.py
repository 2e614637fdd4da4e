"""Runs readers in processes of their own, for callers on an event loop."""

import asyncio
import os
import threading
from concurrent.futures import Future, InvalidStateError
from contextlib import suppress
from functools import cache
from queue import Empty, SimpleQueue
from typing import Any, Self, cast

from towpath_store.reading.process import ReaderProcess, Request
from towpath_store.reading.result import Reading, Unreadable
from towpath_store.reading.settings import DEFAULTS, ReaderSettings
from towpath_store.reading.text import check_size

PROCESSES = max(2, min(4, os.cpu_count() or 1)) + 1
"""One job uses all but one of them."""


class ReaderPool:
    """Processes that start when they are needed, and end when idle, closed or orphaned.

    Any event loop may use the pool, and no call blocks one. Cancelling a call ends the work on that file.
    """

    def __init__(
        self, settings: ReaderSettings = DEFAULTS, *, processes: int = PROCESSES, idle_seconds: float = 30
    ) -> None:
        self.settings = settings
        self.processes = processes
        self._readers = _Workers(settings, processes, idle_seconds)
        # A page that someone waits to see does not queue behind a long scan.
        self._renderers = _Workers(settings, 1, idle_seconds)

    async def read(self, path: str, content: bytes) -> Reading:
        """Read a file of any format. Only the suffix of `path` matters. A bad file gives a warning, not an error."""
        try:
            check_size(content, self.settings)
            return cast(Reading, await self._readers.run(Request("read", (path, content))))
        except Unreadable as refusal:
            return refusal.reading

    async def render(self, content: bytes, page: int = 1, *, pixels: int = 1568) -> bytes:
        """One page of a PDF or an image as a PNG, at most `pixels` on its longer side. Raises `Unreadable`."""
        check_size(content, self.settings)
        return cast(bytes, await self._renderers.run(Request("render", (content, page, pixels))))

    async def close(self) -> None:
        """Cancel the calls in flight and wait for the processes to end."""
        await asyncio.gather(self._readers.close(), self._renderers.close())

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()


@cache
def shared_pool() -> ReaderPool:
    """The pool of this process. It is never closed: its processes end when they are idle."""
    from towpath.settings import OcrSettings  # slow to import, and the reader processes import this package too

    return ReaderPool(ReaderSettings(ocr_languages=OcrSettings().ocr_languages))


class _Workers:
    """A queue of requests, and threads that each start one process and wait on it."""

    def __init__(self, settings: ReaderSettings, size: int, idle_seconds: float) -> None:
        self._settings = settings
        self._idle_seconds = idle_seconds
        self._queue: SimpleQueue[tuple[Request, Future[Any]] | None] = SimpleQueue()
        self._unstarted = [threading.Thread(target=self._serve, name="reader", daemon=True) for _ in range(size)]
        self._threads: list[threading.Thread] = []
        self._calls: set[Future[Any]] = set()
        self._closed = False

    async def run(self, request: Request) -> Any:
        if self._closed:
            raise RuntimeError("the reader pool is closed")
        call: Future[Any] = Future()
        self._calls.add(call)
        call.add_done_callback(self._calls.discard)
        if len(self._calls) > len(self._threads):
            with suppress(IndexError):
                thread = self._unstarted.pop()
                thread.start()
                self._threads.append(thread)
        self._queue.put((request, call))
        return await asyncio.wrap_future(call)

    async def close(self) -> None:
        self._closed = True
        for call in self._calls.copy():
            call.cancel()
        for _ in self._threads:
            self._queue.put(None)
        for thread in self._threads:
            await asyncio.to_thread(thread.join)

    def _serve(self) -> None:
        process = ReaderProcess(self._settings)
        while True:
            try:
                item = self._queue.get(timeout=self._idle_seconds if process.started else None)
            except Empty:
                process.stop()
                continue
            if item is None:
                process.stop()
                return
            _answer(process, *item)
            del item  # It holds a file's content.


def _answer(process: ReaderProcess, request: Request, call: Future[Any]) -> None:
    # The future is never marked as running, so that it can still be cancelled.
    with suppress(InvalidStateError):
        try:
            if not call.cancelled():
                call.set_result(process.ask(request, call.cancelled))
        except Exception as error:
            call.set_exception(error)
