"""Looks after a job's tasks on remote hosts, outside the job's turn, so that a slow host holds nothing else up."""

import asyncio
import logging
import time
from contextlib import suppress
from functools import partial

import httpx
from langgraph_sdk.client import LangGraphClient
from langgraph_sdk.errors import NotFoundError

from towpath_api.concurrency import each
from towpath_api.errors import Invalid
from towpath_api.host.graph_info import Catalogs
from towpath_api.reconciler.containment import contained
from towpath_api.reconciler.dispatch import Errands, has_errand
from towpath_api.reconciler.observe import Lookout
from towpath_api.reconciler.reconciler import Reconciler
from towpath_api.state.observations import Ack, Sighting
from towpath_api.state.snapshot import Book
from towpath_api.storage.deletion import can_erase
from towpath_api.storage.repository import Books
from towpath_store.namespaces import Space
from towpath_store.remote_credentials import KEYRING
from towpath_store.task_record import Entry
from towpath_store.telemetry import Fault

log = logging.getLogger(__name__)

TIMEOUT = httpx.Timeout(60, connect=5, pool=None)
SLOW = 3.0
QUICKEST, SLOWEST, LONGEST_BACKOFF = 0.25, 5.0, 15.0


class Remotes:
    """One connection pool for each remote worker. Its headers come from this process's graphs, never the store."""

    def __init__(self, catalogs: Catalogs) -> None:
        self._catalogs = catalogs
        self._clients: dict[tuple[str, str], LangGraphClient] = {}

    async def client(self, book: Book, entry: Entry) -> LangGraphClient | None:
        """None when the project no longer has that worker."""
        key = (entry.worker, entry.url or "")
        if key not in KEYRING and (parent := book.find(entry.parent or "")):
            with suppress(Invalid):
                await self._catalogs.of(parent.graph_id)  # a graph factory fills the keyring when it is called
        if key not in self._clients and (known := KEYRING.get(key)):
            headers = {"x-auth-scheme": "langsmith", **known.headers}
            http = await asyncio.to_thread(httpx.AsyncClient, base_url=known.url, headers=headers, timeout=TIMEOUT)
            self._clients.setdefault(key, LangGraphClient(http))
        return self._clients.get(key)

    async def close(self) -> None:
        for client in self._clients.values():
            await client.aclose()


class Couriers:
    """One loop for each job and host, which lasts while the job has business there."""

    def __init__(self, books: Books, reconciler: Reconciler, remotes: Remotes) -> None:
        self._books = books
        self._reconciler = reconciler
        self._remotes = remotes
        self._bells: dict[tuple[Space, str], asyncio.Event] = {}

    def follow(self, book: Book) -> None:
        if can_erase(book, self._books.now(book)):
            self._reconciler.spawn(self._erase_threads(book))
            return
        for entry in book.tasks.values():
            if entry.url and _has_business(entry):
                if (key := (book.space, entry.url)) not in self._bells:
                    self._bells[key] = asyncio.Event()
                    self._reconciler.spawn(self._shuttle(*key))
                if has_errand(entry):
                    self._bells[key].set()

    async def _erase_threads(self, book: Book) -> None:
        """Ask each remote host, once, to delete the threads of a job that has been erased here."""

        async def erase_thread(entry: Entry) -> None:
            try:
                if client := await self._remotes.client(book, entry):
                    with suppress(NotFoundError):
                        await client.threads.delete(entry.id)
            except httpx.HTTPError as error:
                log.warning("Thread %s of a deleted job stays at %s: %s", entry.id, entry.url, type(error).__name__)

        await each([entry for entry in book.tasks.values() if entry.url], erase_thread)

    async def _shuttle(self, space: Space, url: str) -> None:
        bell, began, failures = self._bells[space, url], time.monotonic(), 0
        while True:
            bell.clear()
            try:
                if (reports := await self._round(space, url)) is None and not bell.is_set():
                    del self._bells[space, url]
                    return
                self._reconciler.hand_in(space, reports or [], SLOWEST)
                await self._reconciler.reconcile(space)  # so that the next round starts from what this one found
                troubled = any(isinstance(each, Sighting) and each.state == "unreachable" for each in reports or [])
            except Exception as error:
                log.warning("Job %s will try %s again: %s", space.job, url, type(error).__name__)
                troubled = True
            failures = failures + 1 if troubled else 0
            if failures:
                await asyncio.sleep(min(QUICKEST * 2 ** min(failures, 10), LONGEST_BACKOFF))
                continue
            with suppress(TimeoutError):
                await asyncio.wait_for(bell.wait(), min(QUICKEST + (time.monotonic() - began) / 20, SLOWEST))

    async def _round(self, space: Space, url: str) -> list[Ack | Sighting] | None:
        async with await self._books.turn(f"{space.job} {url}"):
            book = await self._books.read(space)
            entries = [each for each in book.tasks.values() if each.url == url and _has_business(each)] if book else []
            if book is None or not entries:
                return None
            slow = [_unreachable(entry, f"{url} is slow to answer") for entry in entries]
            warning = self._reconciler.spawn(self._warn(space, slow))
            try:
                return list(filter(None, await each(entries, contained(partial(self._visit, book), "refused"))))
            finally:
                warning.cancel()

    async def _warn(self, space: Space, slow: list[Sighting]) -> None:
        await asyncio.sleep(SLOW)
        self._reconciler.hand_in(space, slow)

    async def _visit(self, book: Book, entry: Entry) -> Ack | Sighting | None:
        if (client := await self._remotes.client(book, entry)) is None:
            fault = Fault(
                code="unknown_worker", message=f"The worker {entry.worker!r} at {entry.url} no longer exists."
            )
            return Ack(entry.id, entry.turn) if entry.halt else Sighting(entry.id, entry.turn, "refused", fault=fault)
        files = self._books.files(book.space)
        try:
            if has_errand(entry):
                return await Errands(client, book, files).run(entry)
            return await Lookout(client, files).look(entry)
        except (httpx.HTTPError, ValueError, KeyError, TypeError) as error:  # the last three: not the protocol at all
            response = getattr(error, "response", None)
            cause = f"it answers {response.status_code}" if response is not None else type(error).__name__
            return _unreachable(entry, f"{entry.url} is unreachable ({cause}); retrying")


def _has_business(entry: Entry) -> bool:
    return entry.halt or entry.phase in ("running", "parked", "asking")


def _unreachable(entry: Entry, trouble: str) -> Sighting:
    return Sighting(entry.id, entry.turn, "unreachable", trouble=f"The host {trouble}")
