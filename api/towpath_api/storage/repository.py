"""Reads and writes jobs' records, and tells readers when one changes. What it keeps in memory is disposable."""

import asyncio
import logging
import time
from collections import OrderedDict
from collections.abc import Callable, Sequence
from contextlib import AbstractAsyncContextManager, suppress
from dataclasses import replace
from weakref import WeakValueDictionary

from langgraph_sdk.errors import NotFoundError

from towpath_api.errors import Conflict
from towpath_api.host import thread_metadata
from towpath_api.host.local import Home
from towpath_api.host.locks import Turns
from towpath_api.state.snapshot import Book, Draft
from towpath_store.files.job_files import JobFiles
from towpath_store.gate_result import Verdict
from towpath_store.job_record import BRIEF, FORMAT, HEAD, JOB, TASKS, VERDICT, Brief, Head
from towpath_store.namespaces import LIVE, Space
from towpath_store.task_record import Entry
from towpath_store.task_search import changed_tasks

log = logging.getLogger(__name__)

CACHED = 256
POLL_SECONDS = 1.0


class Books:
    """Every method that writes must be called inside `turn`."""

    def __init__(self, home: Home) -> None:
        self.home = home
        self.observers: list[Callable[[Book, Book, Sequence[Entry]], None]] = []
        """Each is told of every change that this replica stores: the job before, the job after, the changed tasks."""
        self._turns = Turns()
        self._cache: OrderedDict[Space, Book] = OrderedDict()
        self._changes: WeakValueDictionary[Space, asyncio.Event] = WeakValueDictionary()

    async def turn(self, name: str) -> AbstractAsyncContextManager[None]:
        """The right to write a job, by its id."""
        await self.home.sync_clock()
        alone = (await self.home.features()).single_process
        return self._turns.hold(name, None if alone else self.home.client)

    def now(self, book: Book) -> float:
        """The time by the job's clock."""
        return book.head.time_at(self.home.clock.now())

    def files(self, space: Space) -> JobFiles:
        return JobFiles(self.home.shelf, space)

    async def read(self, space: Space) -> Book | None:
        """The job's newest revision. Only a holder of its turn fills the cache, so the cache is never behind it."""
        if (cached := self._cache.get(space)) and (await self.home.features()).single_process:
            self._cache.move_to_end(space)
            return cached
        if (await self.home.features()).single_process:
            async with await self.turn(space.job):
                return await self.open(space)
        return self._remember(await self._load(space, cached, orphans=False))

    async def open(self, space: Space) -> Book | None:
        """The job as its writer must see it."""
        if (cached := self._cache.get(space)) and (await self.home.features()).single_process:
            return cached
        return self._remember(await self._load(space, cached, orphans=True))

    async def create(self, book: Book) -> None:
        """Store a new job whose files and live entry are in place. The head goes last: it is what makes it exist."""
        head, part = book.head, book.space.part(JOB)
        await self.home.shelf.put(part, BRIEF, book.brief.model_dump(mode="json"))
        await self.home.shelf.put(part, HEAD, head.model_dump(mode="json"))
        self._remember(book)

    async def commit(self, draft: Draft) -> Book:
        """Store a draft, its tasks before its head. Nothing that it orders is carried out before this returns."""
        book, changed = draft.seal()
        before, space, shelf = draft.base, book.space, self.home.shelf
        if book is before:
            return book
        try:
            if book.live and not before.live:
                await self.keep_live(space)
            if book.head.status != before.head.status:
                book = replace(book, verdict=None if book.head.open else await self.verdict(space))
                with suppress(NotFoundError):
                    await self.home.client.threads.update(
                        space.job, metadata={thread_metadata.STATUS: book.head.status}
                    )
            entries = {task.id: task.model_dump(mode="json", exclude_defaults=True) for task in changed}
            await shelf.put_many(space.part(TASKS), entries)
            await shelf.put(space.part(JOB), HEAD, book.head.model_dump(mode="json"))
        except BaseException:
            self.forget(space)  # some of it may be stored
            raise
        self._remember(book)
        self.announce(space)
        for observe in self.observers:
            try:
                observe(before, book, changed)
            except Exception:
                log.exception("A change to job %s was stored, but not reported", space.job)
        return book

    async def keep_live(self, space: Space) -> None:
        """Put the job where the reconciler's sweep finds it."""
        await self.home.shelf.put(LIVE, space.job, {"owner": space.owner})

    async def verdict(self, space: Space) -> Verdict | None:
        stored = await self.home.shelf.get(space.part(JOB), VERDICT)
        return Verdict.model_validate(stored) if stored else None

    async def next_after(self, space: Space, revision: int, seconds: float) -> Book | None:
        """Wait until the job is no longer at `revision`, or until the time is up, and return it."""
        deadline = time.monotonic() + seconds
        alone = (await self.home.features()).single_process
        while True:
            changed = self._changes.setdefault(space, asyncio.Event())
            book, left = await self.read(space), deadline - time.monotonic()
            if book is None or book.head.revision != revision or left <= 0:
                return book
            with suppress(TimeoutError):
                await asyncio.wait_for(changed.wait(), left if alone else min(left, POLL_SECONDS))

    def announce(self, space: Space) -> None:
        """Wake whoever waits for this job to change."""
        if changed := self._changes.pop(space, None):
            changed.set()

    def forget(self, space: Space) -> None:
        self._cache.pop(space, None)
        self.announce(space)

    def _remember(self, book: Book | None) -> Book | None:
        if book is not None:
            self._cache[book.space] = book
            self._cache.move_to_end(book.space)
            if len(self._cache) > CACHED:
                self._cache.popitem(last=False)
        return book

    async def _load(self, space: Space, known: Book | None, *, orphans: bool) -> Book | None:
        shelf = self.home.shelf
        if (stored := await shelf.get(space.part(JOB), HEAD)) is None:
            self._cache.pop(space, None)
            return None
        if stored["format"] > FORMAT:
            raise Conflict("This job was stored by a newer release of Towpath. Upgrade to open it.")
        if known and known.head.ticket != stored["ticket"]:  # deleted, and submitted again under the same key
            known = None
        if known and known.head.revision == stored["revision"] and not orphans:
            return known
        head, since = Head.model_validate(stored), known.head.revision if known else 0
        fresh = await changed_tasks(shelf, space, since, head.revision)
        tasks = (known.tasks if known else {}) | {entry.id: entry for entry in fresh}
        if orphans and any(entry.stamp > head.revision for entry in fresh):
            # A writer died between its tasks and its head. They stand, under a head that graphs can see them by.
            head.revision = max(entry.stamp for entry in fresh)
            await shelf.put(space.part(JOB), HEAD, head.model_dump(mode="json"))
        brief = known.brief if known else Brief.model_validate(await shelf.get(space.part(JOB), BRIEF))
        return Book(space, head, brief, tasks, None if head.open else await self.verdict(space))
