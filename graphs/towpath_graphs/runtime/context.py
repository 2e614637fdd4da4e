"""A run's place in its job: which job, which thread, and the meter that it writes."""

import asyncio
import time
from dataclasses import dataclass, field
from hmac import compare_digest
from typing import NamedTuple
from uuid import UUID
from weakref import WeakKeyDictionary, WeakValueDictionary

from langgraph.config import get_config, get_store
from langgraph.runtime import RunControl, get_runtime
from langgraph.types import StreamWriter

from towpath.models.spec import JobSpec
from towpath_graphs.runtime.store import StoreShelf
from towpath_store.job_record import BRIEF, HEAD, JOB, METERS, TASKS, Brief, Head
from towpath_store.kv import Shelf
from towpath_store.namespaces import Space
from towpath_store.run_credentials import CONFIG_KEY, Pass
from towpath_store.task_record import Entry
from towpath_store.telemetry import Meter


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


class _Attempt(NamedTuple):
    """One attempt at one run. LangGraph makes a new `control` for each, and hands it down to subgraphs."""

    control: RunControl | None
    thread_id: str
    ticket: str
    order: str


_seats: WeakValueDictionary[_Attempt, Seat] = WeakValueDictionary()
_holders: WeakKeyDictionary[StreamWriter, dict[_Attempt, Seat]] = WeakKeyDictionary()
"""Only these keep a seat alive. A stream writer lasts as long as the call of the graph that it was made for."""


async def current_seat() -> Seat | None:
    """The seat of the running graph, or None when it was started outside a job or on a remote host."""
    if (seat := known_seat()) or not (attempt := _attempt()):
        return seat
    seat = await take_seat(StoreShelf(get_store()))
    return seat and _hold(attempt, _seats.setdefault(attempt, seat))


def known_seat() -> Seat | None:
    """The seat if this attempt has taken it already. It reads nothing, so any thread may ask."""
    return _hold(attempt, seat) if (attempt := _attempt()) and (seat := _seats.get(attempt)) else None


def _hold(attempt: _Attempt, seat: Seat) -> Seat:
    _holders.setdefault(get_runtime().stream_writer, {})[attempt] = seat
    return seat


def _attempt() -> _Attempt | None:
    configurable = get_config().get("configurable", {})
    if not (given := configurable.get(CONFIG_KEY)):
        return None
    return _Attempt(get_runtime().control, str(configurable["thread_id"]), given["ticket"], given["order"])


async def _read_head(shelf: Shelf, space: Space) -> Head:
    if (stored := await shelf.get(space.part(JOB), HEAD)) is None:
        raise PermissionError("This run belongs to no job.")
    return Head.model_validate(stored)


async def take_seat(shelf: Shelf) -> Seat | None:
    """Read the running graph's seat afresh."""
    if not (attempt := _attempt()):
        return None
    thread_id, given = attempt.thread_id, Pass.model_validate(get_config()["configurable"][CONFIG_KEY])
    # A graph reaches the whole store, and anyone can write a run's config, so the pass is checked.
    space = Space(given.owner, given.job)
    head = await _read_head(shelf, space)
    stored = head.supervisor if thread_id == head.id else await shelf.get(space.part(TASKS), thread_id)
    if stored is None or not compare_digest(head.ticket.encode(), given.ticket.encode()):
        raise PermissionError("This run belongs to no job.")
    entry = Entry.model_validate(stored)
    so_far = {"usage": entry.usage, "plan": entry.plan, "compactions": entry.compactions}
    meter = Meter.model_validate(await shelf.get(space.part(METERS), thread_id) or so_far)
    meter.at = 0  # it was another runner's clock
    return Seat(shelf, space, entry, given.order, meter)
