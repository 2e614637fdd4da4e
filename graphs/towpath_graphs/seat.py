"""A run's place in its job: which job, which thread, and the meter that it writes."""

import asyncio
import time
from collections import OrderedDict
from dataclasses import dataclass, field
from hmac import compare_digest

from langgraph.config import get_config, get_store

from towpath.records.book import HEAD, JOB, METERS, TASKS, Entry, Head
from towpath.records.reports import CONFIG_KEY, Meter, Pass
from towpath.records.shelf import Shelf, Space
from towpath_graphs.shelf import StoreShelf

REMEMBERED = 2048


@dataclass
class Seat:
    """What a run may touch. `entry` is as it stood when the run first asked."""

    shelf: Shelf
    space: Space
    entry: Entry
    order: str
    meter: Meter
    _writing: asyncio.Lock = field(default_factory=asyncio.Lock)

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

    async def report(self) -> None:
        """Store the meter, which is also a sign of life."""
        async with self._writing:
            self.meter.at = time.time()
            await self.shelf.put(self.space.part(METERS), self.entry.id, self.meter.model_dump(mode="json"))


_seats: OrderedDict[tuple[str, str, str], Seat] = OrderedDict()


async def current_seat() -> Seat | None:
    """The seat of the running graph, or None when it was started outside a job or on a remote host."""
    configurable = get_config().get("configurable", {})
    if not (given := configurable.get(CONFIG_KEY)):
        return None
    key = (str(configurable["thread_id"]), given["ticket"], given["order"])
    if key not in _seats:
        _seats.setdefault(key, await _take_seat(StoreShelf(get_store()), Pass.model_validate(given), key[0]))
        if len(_seats) > REMEMBERED:
            _seats.popitem(last=False)
    _seats.move_to_end(key)
    return _seats[key]


async def _read_head(shelf: Shelf, space: Space) -> Head:
    if (stored := await shelf.get(space.part(JOB), HEAD)) is None:
        raise PermissionError("This run belongs to no job.")
    return Head.model_validate(stored)


async def _take_seat(shelf: Shelf, given: Pass, thread_id: str) -> Seat:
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
