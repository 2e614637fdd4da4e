"""The embedded run queue: a fixed number of slots, shared fairly between lanes."""

import asyncio
import contextvars
from collections import Counter, OrderedDict, deque
from collections.abc import Awaitable, Callable
from functools import partial
from itertools import islice

from towpath_server.db import Tx
from towpath_server.encoding import new_id
from towpath_server.runs.dispatch import QueuedRun

_LANES_COMPARED = 16


class Slots:
    """A `Dispatcher` whose queue is only a copy: at start it is rebuilt from the run rows."""

    def __init__(self, size: int) -> None:
        self._size = size
        self._execute: Callable[[str, str], Awaitable[None]] | None = None
        self._lanes: OrderedDict[str, deque[QueuedRun]] = OrderedDict()
        self._suspects: deque[QueuedRun] = deque()
        self._on_probation: QueuedRun | None = None
        self._running: Counter[str] = Counter()
        self._tasks: set[asyncio.Task[None]] = set()

    def offer(self, tx: Tx, queued: QueuedRun) -> None:
        tx.after(partial(self._add, queued))

    def is_current(self, tx: Tx, token: str) -> bool:
        return True

    def start(self, execute: Callable[[str, str], Awaitable[None]]) -> None:
        """Begin to fill the slots."""
        self._execute = execute
        self._fill()

    def stop(self) -> None:
        """Start nothing more."""
        self._execute = None

    def _add(self, queued: QueuedRun) -> None:
        if queued.wait:
            asyncio.get_running_loop().call_later(queued.wait, self._add, queued._replace(wait=0))
            return
        (self._suspects if queued.probation else self._lanes.setdefault(queued.lane, deque())).append(queued)
        self._fill()

    def _fill(self) -> None:
        while self._execute and len(self._tasks) < self._size and (queued := self._next()):
            self._running[queued.lane] += 1
            task = asyncio.create_task(self._run(self._execute, queued), context=contextvars.Context())
            self._tasks.add(task)
            task.add_done_callback(partial(self._free, queued))

    def _next(self) -> QueuedRun | None:
        if self._suspects and self._on_probation is None:
            self._on_probation = queued = self._suspects.popleft()
            asyncio.get_running_loop().call_later(queued.probation, self._end_probation, queued)
            return queued
        if not self._lanes:
            return None
        lane = min(islice(self._lanes, _LANES_COMPARED), key=self._running.__getitem__)
        waiting = self._lanes.pop(lane)
        queued = waiting.popleft()
        if waiting:
            self._lanes[lane] = waiting
        return queued

    async def _run(self, execute: Callable[[str, str], Awaitable[None]], queued: QueuedRun) -> None:
        await execute(queued.run_id, new_id())

    def _free(self, queued: QueuedRun, task: asyncio.Task[None]) -> None:
        self._tasks.discard(task)
        self._running[queued.lane] -= 1
        if not self._running[queued.lane]:
            del self._running[queued.lane]
        self._end_probation(queued)

    def _end_probation(self, queued: QueuedRun) -> None:
        if self._on_probation is queued:
            self._on_probation = None
        self._fill()
