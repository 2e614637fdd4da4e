"""Brings one job up to date: gather the facts, decide, store the decision, and only then act on it."""

import asyncio
import contextvars
import logging
import time
from collections.abc import Callable, Coroutine, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeVar

from pydantic import ValidationError

from towpath_api.concurrency import each
from towpath_api.reconciler.containment import contained
from towpath_api.reconciler.dispatch import Errands, has_errand
from towpath_api.reconciler.observe import Lookout, gone
from towpath_api.state.job import advance, keep_deadlines, settle
from towpath_api.state.observations import Ack, Facts, Sighting
from towpath_api.state.snapshot import Book, Draft
from towpath_api.state.task import acknowledge
from towpath_api.storage.deletion import can_erase, erase
from towpath_api.storage.repository import Books
from towpath_store.commands import Mail
from towpath_store.job_record import MAIL, METERS
from towpath_store.kv import Value
from towpath_store.namespaces import LIVE, Space
from towpath_store.task_record import Entry
from towpath_store.telemetry import Meter

log = logging.getLogger(__name__)

Report = TypeVar("Report", Mail, Meter)

AT_ONCE = 64
SEARCH_WIDTH = 500
FIRST_LOOK = 1.0
"""A run younger than this is not asked about: most have ended by then, and the rest are taken to be running."""
LOOK_AGAIN = 5.0
"""At a run that waits for a slot, and ever more rarely: a long queue must not cost a pass for each job in it."""
AFTER_ERROR = 2.0


@dataclass
class Pending:
    """What has come in for a job since its last pass."""

    reports: list[Ack | Sighting] = field(default_factory=list)
    stirred: set[str] = field(default_factory=set)
    thorough: bool = False


class Reconciler:
    """Runs passes. A job has one at a time, and any number of pokes during it make one more."""

    def __init__(self, books: Books, request_seconds: float, outage_seconds: float) -> None:
        self.followers: list[Callable[[Book], None]] = []
        """Each is called with the job after every pass, to start slow work of its own outside the job's turn."""
        self._books = books
        self._request_seconds = request_seconds
        self._outage_seconds = outage_seconds
        self._pending: dict[Space, Pending] = {}
        self._due: set[Space] = set()
        self._passes: dict[Space, asyncio.Task[None]] = {}
        self._timers: dict[Space, tuple[float, asyncio.TimerHandle]] = {}
        self._tasks: set[asyncio.Task[None]] = set()
        self._slots = asyncio.Semaphore(AT_ONCE)
        self._closed = False

    @property
    def backlog(self) -> int:
        return len(self._passes)

    def stir(self, space: Space, thread_id: str, within: float) -> None:
        """Ask for a pass because a thread's run has changed."""
        self._pending.setdefault(space, Pending()).stirred.add(thread_id)
        self.poke_in(space, within)

    def poke(self, space: Space, *, thorough: bool = False) -> None:
        """Ask for a pass now. A `thorough` one asks the host about every run."""
        self._pending.setdefault(space, Pending()).thorough |= thorough
        self._due.add(space)
        if space not in self._passes and not self._closed:
            self._passes[space] = self.spawn(self._work(space))

    def poke_in(self, space: Space, seconds: float) -> None:
        """Ask for a pass no later than that."""
        if seconds <= 0:
            self.poke(space)
            return
        at = time.monotonic() + seconds
        if timer := self._timers.get(space):
            if timer[0] <= at:
                return
            timer[1].cancel()
        loop = asyncio.get_running_loop()
        self._timers[space] = at, loop.call_later(seconds, self._ring, space, context=contextvars.Context())

    def hand_in(self, space: Space, reports: Sequence[Ack | Sighting], within: float = 0) -> None:
        """Keep what a host did or showed for the job's next pass. If it is lost, it is merely found out again."""
        self._pending.setdefault(space, Pending()).reports += reports
        self.poke_in(space, within)

    def spawn(self, work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        """Run something until shutdown, free of the caller's turn and request."""
        task = asyncio.create_task(work, context=contextvars.Context())
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        return task

    async def close(self) -> None:
        self._closed = True
        for _, timer in self._timers.values():
            timer.cancel()
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)

    async def reconcile(self, space: Space) -> None:
        """One pass. It is safe at any time, on any replica, and after a crash at any point of an earlier one."""
        async with await self._books.turn(space.job):
            pending = self._pending.pop(space, None) or Pending()
            if (before := await self._books.open(space)) is None:  # an upload or a removal that was cut short
                await erase(self._books, space)
                return
            try:
                draft = self._draft(before, pending)
                facts = await self._gather(draft.book, pending)
                draft.set_time(self._books.home.clock.now())
                advance(draft, facts, self._request_seconds, self._outage_seconds)
                book = await self._books.commit(draft)
            except Exception:
                await self._keep_deadlines(space, pending)
                raise
            await self._act(book)
            await self._tidy(book, facts)
        for follow in self.followers:
            follow(book)
        self._plan_next(book, draft.next_look)

    def _draft(self, book: Book, pending: Pending) -> Draft:
        draft = Draft(book, self._books.home.clock.now())
        for ack in pending.reports:
            if isinstance(ack, Ack):
                acknowledge(draft, ack)
        return draft

    async def _keep_deadlines(self, space: Space, pending: Pending) -> None:
        """The part of a pass that needs no facts. With it, a job whose passes fail still ends, and its runs stop."""
        if before := await self._books.open(space):
            draft = self._draft(before, pending)
            keep_deadlines(draft, self._request_seconds)
            settle(draft)
            book = await self._books.commit(draft)
            await self._act(book, pause=AFTER_ERROR)
            for follow in self.followers:
                follow(book)

    def _ring(self, space: Space) -> None:
        del self._timers[space]
        self.poke(space)

    async def _work(self, space: Space) -> None:
        try:
            while space in self._due:
                async with self._slots:
                    self._due.discard(space)
                    await self.reconcile(space)
        except Exception as error:
            log.warning(
                "Job %s will be looked at again: %r",
                space.job,
                error,
                exc_info=log.isEnabledFor(logging.DEBUG),
                extra={"job_id": space.job},
            )
            self._pending.setdefault(space, Pending()).thorough = True
            self.poke_in(space, AFTER_ERROR)
        finally:
            del self._passes[space]

    async def _gather(self, book: Book, pending: Pending) -> Facts:
        shelf, space = self._books.home.shelf, book.space
        sightings = [seen for seen in pending.reports if isinstance(seen, Sighting)] + await self._look(book, pending)
        mail, meters = await each([MAIL, METERS], lambda part: shelf.search(space.part(part)))
        if not book.head.open:  # so mail that cannot be read stops neither its last steps nor its deletion
            mail = {key: value for key, value in mail.items() if _parsed(Mail, value)}
        done = any(seen.thread_id == space.job and seen.state == "done" for seen in sightings)
        return Facts(
            sightings,
            [Mail.model_validate(value) for value in mail.values()],
            {key: meter for key, value in meters.items() if (meter := _parsed(Meter, value))},
            await self._books.verdict(space) if done else None,
        )

    async def _look(self, book: Book, pending: Pending) -> list[Sighting]:
        """One search shows which of the job's threads on this host have changed. Only those are read."""
        client = self._books.home.client
        watched = [entry for entry in book.entries if _watched(entry)]
        statuses: dict[str, str] = {}
        for start in range(0, len(watched), SEARCH_WIDTH):
            ids = [entry.id for entry in watched[start : start + SEARCH_WIDTH]]
            found = await client.threads.search(ids=ids, limit=len(ids), select=["thread_id", "status"])
            statuses |= {thread["thread_id"]: thread["status"] for thread in found}
        now = self._books.now(book)
        changed = [
            entry
            for entry in watched
            if entry.id in statuses and _worth_a_look(entry, statuses[entry.id], pending, now)
        ]
        seen = await each(changed, contained(Lookout(client, self._books.files(book.space)).look, "failed"))
        for sighting in filter(_is_unreachable, filter(None, seen)):
            self.stir(book.space, sighting.thread_id, AFTER_ERROR)
        return [gone(entry) for entry in watched if entry.id not in statuses] + list(filter(None, seen))

    async def _act(self, book: Book, pause: float = 0) -> None:
        home = self._books.home
        errands = Errands(home.client, book, self._books.files(book.space), (await home.features()).idempotent_runs)
        wanted = [entry for entry in book.entries if not entry.url and has_errand(entry)]
        if done := await each(wanted, contained(errands.run, "refused")):
            self.hand_in(book.space, done, max(pause, min(map(_pause_after, done))))

    async def _tidy(self, book: Book, facts: Facts) -> None:
        shelf, space = self._books.home.shelf, book.space
        if can_erase(book, self._books.now(book)):
            await erase(self._books, space)
            return
        # Launches past max_tasks stay in the mail, for a retry with a higher limit.
        read = [mail.id for mail in facts.mail if all(launch.id in book.tasks for launch in mail.launches)]
        await shelf.delete(space.part(MAIL), read)
        closed = [entry.id for key in facts.meters if (entry := book.find(key)) and not (entry.open or entry.halt)]
        await shelf.delete(space.part(METERS), closed)
        if not book.live:
            await shelf.delete(LIVE, [space.job])

    def _plan_next(self, book: Book, next_look: float | None) -> None:
        now = self._books.now(book)
        moments = [] if next_look is None else [next_look]
        for entry in book.entries:
            if _watched(entry) and entry.phase == "running" and not entry.run_attempts:
                again = now + max(LOOK_AGAIN, (now - entry.since) / 2)
                moments.append(again if entry.pending else max(entry.since + FIRST_LOOK, now + 0.1))
        if moments:
            self.poke_in(book.space, max(min(moments) - now, 0))
        elif not book.live and book.space not in self._pending and (timer := self._timers.pop(book.space, None)):
            timer[1].cancel()


def _parsed(model: type[Report], value: Value) -> Report | None:
    """A graph can write anything into the store."""
    try:
        return model.model_validate(value)
    except ValidationError:
        return None


def _is_unreachable(report: Ack | Sighting) -> bool:
    return isinstance(report, Sighting) and report.state == "unreachable"


def _pause_after(report: Ack | Sighting) -> float:
    """How long the report can wait for a pass. A start can share a write with what follows it."""
    if _is_unreachable(report):
        return AFTER_ERROR
    return 0.1 if isinstance(report, Ack) and report.sent else 0


def _watched(entry: Entry) -> bool:
    return entry.phase in ("running", "parked", "asking") and not entry.url and not entry.orders


def _worth_a_look(entry: Entry, status: str, pending: Pending, now: float) -> bool:
    stirred = pending.thorough or entry.id in pending.stirred
    if entry.phase != "running":
        return stirred or status != "interrupted"
    if status != "busy":
        return True
    if entry.pending:
        return stirred or not pending.stirred  # in a pass that no run asked for, which is rare in a busy job
    return now - entry.since >= FIRST_LOOK and (stirred or not entry.run_attempts)
