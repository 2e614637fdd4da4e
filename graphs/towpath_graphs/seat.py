"""A run's place in its job: which job, which thread, and the meter that it writes."""

import asyncio
import time
from collections import OrderedDict
from dataclasses import dataclass, field
from hmac import compare_digest
from uuid import UUID

from langgraph.config import get_config, get_store

from towpath.records.book import BRIEF, HEAD, JOB, METERS, TASKS, Brief, Entry, Head
from towpath.records.reports import CONFIG_KEY, Meter, Pass
from towpath.records.shelf import Shelf, Space
from towpath.spec import JobSpec
from towpath_graphs.shelf import StoreShelf

REMEMBERED = 8192


@dataclass
class Seat:
    """What a run may touch. `entry` is as it stood when the run first asked."""

    shelf: Shelf
    space: Space
    entry: Entry
    order: str
    meter: Meter
    calls: dict[UUID, str | None] = field(default_factory=dict)
    """The model that each call in flight asked for."""
    loop: asyncio.AbstractEventLoop = field(default_factory=asyncio.get_running_loop)
    _writing: asyncio.Lock = field(default_factory=asyncio.Lock)
    _report_due: bool = False

    @property
    def is_supervisor(self) -> bool:
        """Whether this is the job's own thread, and not one of its tasks."""
        return self.entry.parent is None

    @property
    def folder(self) -> str:
        """The one folder that this thread may write in."""
        return "outputs" if self.is_supervisor else f"tasks/{self.entry.id}"

    async def head(self) -> Head:
        """The job's head as it stands now."""
        return await _read_head(self.shelf, self.space)

    async def spec(self) -> JobSpec | None:
        """What the user asked of this thread: the job's spec for its supervisor, and None for a task."""
        if not self.is_supervisor:
            return None
        return Brief.model_validate(await self.shelf.get(self.space.part(JOB), BRIEF)).spec

    async def report(self) -> None:
        """Store the meter, which is also a sign of life."""
        async with self._writing:
            self.meter.at = time.time()
            await self.shelf.put(self.space.part(METERS), self.entry.id, self.meter.model_dump(mode="json"))

    def report_soon(self) -> None:
        """Store the meter from any thread, without waiting. A burst of calls makes few writes."""
        if not self._report_due:
            self._report_due = True
            asyncio.run_coroutine_threadsafe(self._report_when_free(), self.loop)

    async def _report_when_free(self) -> None:
        async with self._writing:
            self._report_due = False
        await self.report()


_seats: OrderedDict[tuple[str, str, str], Seat] = OrderedDict()


async def current_seat() -> Seat | None:
    """The seat of the running graph, or None when it was started outside a job or on a remote host."""
    if not (key := _seat_key()):
        return None
    if key not in _seats and (seat := await take_seat(StoreShelf(get_store()))):
        _seats.setdefault(key, seat)
        if len(_seats) > REMEMBERED:
            _seats.popitem(last=False)
    _seats.move_to_end(key)
    return _seats[key]


def known_seat() -> Seat | None:
    """The seat if the run has taken it already. It reads nothing, so any thread may ask."""
    return _seats.get(key) if (key := _seat_key()) else None


def _seat_key() -> tuple[str, str, str] | None:
    configurable = get_config().get("configurable", {})
    given = configurable.get(CONFIG_KEY)
    return (str(configurable["thread_id"]), given["ticket"], given["order"]) if given else None


async def _read_head(shelf: Shelf, space: Space) -> Head:
    if (stored := await shelf.get(space.part(JOB), HEAD)) is None:
        raise PermissionError("This run belongs to no job.")
    return Head.model_validate(stored)


async def take_seat(shelf: Shelf) -> Seat | None:
    """Read the running graph's seat afresh."""
    if not (key := _seat_key()):
        return None
    thread_id, given = key[0], Pass.model_validate(get_config()["configurable"][CONFIG_KEY])
    # A graph reaches the whole store, and anyone can write a run's config, so the pass is checked.
    space = Space(given.owner, given.job)
    head = await _read_head(shelf, space)
    stored = head.supervisor if thread_id == head.id else await shelf.get(space.part(TASKS), thread_id)
    if stored is None or not compare_digest(head.ticket.encode(), given.ticket.encode()):
        raise PermissionError("This run belongs to no job.")
    entry = Entry.model_validate(stored)
    so_far = {"usage": entry.usage, "plan": entry.plan, "compactions": entry.compactions}
    meter = Meter.model_validate(await shelf.get(space.part(METERS), thread_id) or so_far)
    return Seat(shelf, space, entry, given.order, meter)
