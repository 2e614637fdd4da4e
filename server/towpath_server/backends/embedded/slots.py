"""Dispatch within one process: a fixed number of slots, shared fairly between lanes."""

import asyncio
import contextvars
from collections import Counter, OrderedDict, deque
from collections.abc import Awaitable, Callable
from functools import partial
from itertools import islice

from towpath_server.db import Tx
from towpath_server.encoding import new_id
from towpath_server.runs.dispatch import Ticket

_LANES_COMPARED = 16


class Slots:
    """A `Dispatcher` whose queue is only a copy: at start it is rebuilt from the run rows."""

    def __init__(self, size: int) -> None:
        self._size = size
        self._execute: Callable[[str, str], Awaitable[None]] | None = None
        self._lanes: OrderedDict[str, deque[Ticket]] = OrderedDict()
        self._suspects: deque[Ticket] = deque()
        self._on_probation: Ticket | None = None
        self._running: Counter[str] = Counter()
        self._tasks: set[asyncio.Task[None]] = set()

    def offer(self, tx: Tx, ticket: Ticket) -> None:
        tx.after(partial(self._add, ticket))

    def stands(self, tx: Tx, token: str) -> bool:
        return True

    def start(self, execute: Callable[[str, str], Awaitable[None]]) -> None:
        """Begin to fill the slots."""
        self._execute = execute
        self._fill()

    def stop(self) -> None:
        """Start nothing more."""
        self._execute = None

    def _add(self, ticket: Ticket) -> None:
        if ticket.wait:
            asyncio.get_running_loop().call_later(ticket.wait, self._add, ticket._replace(wait=0))
            return
        (self._suspects if ticket.probation else self._lanes.setdefault(ticket.lane, deque())).append(ticket)
        self._fill()

    def _fill(self) -> None:
        while self._execute and len(self._tasks) < self._size and (ticket := self._next()):
            self._running[ticket.lane] += 1
            task = asyncio.create_task(self._run(self._execute, ticket), context=contextvars.Context())
            self._tasks.add(task)
            task.add_done_callback(partial(self._free, ticket))

    def _next(self) -> Ticket | None:
        if self._suspects and self._on_probation is None:
            self._on_probation = ticket = self._suspects.popleft()
            asyncio.get_running_loop().call_later(ticket.probation, self._end_probation, ticket)
            return ticket
        if not self._lanes:
            return None
        lane = min(islice(self._lanes, _LANES_COMPARED), key=self._running.__getitem__)
        waiting = self._lanes.pop(lane)
        ticket = waiting.popleft()
        if waiting:
            self._lanes[lane] = waiting
        return ticket

    async def _run(self, execute: Callable[[str, str], Awaitable[None]], ticket: Ticket) -> None:
        await execute(ticket.run_id, new_id())

    def _free(self, ticket: Ticket, task: asyncio.Task[None]) -> None:
        self._tasks.discard(task)
        self._running[ticket.lane] -= 1
        if not self._running[ticket.lane]:
            del self._running[ticket.lane]
        self._end_probation(ticket)

    def _end_probation(self, ticket: Ticket) -> None:
        if self._on_probation is ticket:
            self._on_probation = None
        self._fill()
