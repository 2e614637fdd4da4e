"""Everything that an owner can do with jobs. The routes, the pages and the MCP endpoint all go through here."""

import asyncio
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager, nullcontext, suppress
from typing import Any

import httpx

from towpath.models.job import Job, JobList, TaskDetail, Worker
from towpath.models.result import Receipt
from towpath.models.spec import JobSpec, Limits
from towpath.settings import Settings
from towpath_api.errors import Invalid, Missing
from towpath_api.host.graph_info import Catalogs
from towpath_api.host.local import Home
from towpath_api.host.messages import transcript_of
from towpath_api.jobs.listing import JobQuery, search_jobs
from towpath_api.jobs.submission import Submission, accept, rehearse
from towpath_api.jobs.validation import check_prices
from towpath_api.quotas.active_jobs import LiveJobs
from towpath_api.quotas.sizes import check_job, check_value
from towpath_api.reconciler.reconciler import Reconciler
from towpath_api.reconciler.remote import Couriers, Remotes
from towpath_api.reconciler.triggers import Wakeups
from towpath_api.state import user_actions
from towpath_api.state.answers import check_answer
from towpath_api.state.job import settle
from towpath_api.state.snapshot import Book, Draft
from towpath_api.state.views import job_of, task_of
from towpath_api.storage.repository import Books
from towpath_api.telemetry.logs import log_changes
from towpath_api.telemetry.metrics import Metrics
from towpath_api.webhooks import Herald, Sender
from towpath_store.files.job_files import JobFiles, Upload
from towpath_store.namespaces import Space, owner_label

UUID_LENGTH = 36
TRANSCRIPT_SECONDS = 5
WATCH_PAUSE = 0.1


class Jobs:
    """Each method takes the caller's owner. Another owner's job raises `Missing`, as one that does not exist does."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.home = Home()
        self.books = Books(self.home)
        self._live = LiveJobs(self.home, settings.max_live_jobs)
        self.catalogs = Catalogs(self.home)
        self.reconciler = Reconciler(self.books, settings.request_seconds, settings.outage_seconds)
        self._remotes = Remotes(self.catalogs)
        self.reconciler.followers.append(Couriers(self.books, self.reconciler, self._remotes).follow)
        self._webhooks = Sender(settings)
        self.reconciler.followers.append(Herald(self.books, self.reconciler, self._webhooks, settings).follow)
        self.metrics = Metrics(self.books, settings.metrics_owners)
        self.reconciler.followers.append(self.metrics.follow)
        self.books.observers += [self.metrics.observe, log_changes]

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        """Keep the reconciler going."""
        wakeups = Wakeups(self.books, self.reconciler)
        self.reconciler.spawn(wakeups.follow_feed())
        self.reconciler.spawn(wakeups.sweep())
        try:
            yield
        finally:
            await self.reconciler.close()
            await self._remotes.close()

    # Reading

    async def book(self, owner: str, job_id: str) -> Book:
        return _found(await self.books.read(_space(owner, job_id)), job_id)

    def view(self, book: Book) -> Job:
        return job_of(book, self.settings.request_seconds)

    async def get(self, owner: str, job_id: str) -> Job:
        return self.view(await self.book(owner, job_id))

    async def next_after(self, owner: str, job_id: str, revision: int, seconds: float) -> Book:
        """The job once it has left `revision`, or as it stands when the time is up."""
        return _found(await self.books.next_after(_space(owner, job_id), revision, seconds), job_id)

    async def changes(self, owner: str, job_id: str, after: int = 0) -> AsyncIterator[Book]:
        """The job each time it changes, until it has ended or is deleted. A slow reader skips to the newest."""
        with suppress(Missing):
            book = await self.book(owner, job_id)
            while True:
                if book.head.revision != after:
                    after = book.head.revision
                    yield book
                if not book.head.open:
                    return
                await asyncio.sleep(WATCH_PAUSE + len(book.tasks) / 1000)  # rendering a large job is not free
                book = await self.next_after(owner, job_id, after, 60)

    async def search(self, owner: str, query: JobQuery) -> JobList:
        return await search_jobs(self.home, owner, query)

    async def task(self, owner: str, job_id: str, task_id: str) -> TaskDetail:
        """One task in full. The job's own id gives the supervisor."""
        book = await self.book(owner, job_id)
        if (entry := book.find(task_id)) is None:
            raise Missing(f"The job has no task {task_id[:100]!r}.")
        detail = TaskDetail(**dict(task_of(entry, book.head)))
        if entry.result_file and entry.result_chars > len(entry.result or ""):
            detail.result = await self.books.files(book.space).text(entry.result_file)
        if client := await self._remotes.client(book, entry) if entry.url else self.home.client:
            with suppress(httpx.HTTPError, TimeoutError):  # not begun, deleted, or on a host that is down
                state = await asyncio.wait_for(client.threads.get_state(entry.id), TRANSCRIPT_SECONDS)
                detail.transcript = transcript_of(state["values"])
        return detail

    async def files(self, owner: str, job_id: str) -> JobFiles:
        return self.books.files((await self.book(owner, job_id)).space)

    async def receipt(self, owner: str, job_id: str) -> Receipt:
        book = await self.book(owner, job_id)
        if book.head.status != "succeeded" or not book.verdict or not book.verdict.receipt:
            raise Missing(f"Only a job that has succeeded has a receipt, and this one is {book.head.status}.")
        return book.verdict.receipt

    async def workers(self) -> list[Worker]:
        found = []
        for offer in (await self.catalogs.supervisor()).workers:
            worker = Worker(name=offer.name, description=offer.description, graph_id=offer.graph_id, host=offer.url)
            with suppress(Invalid):
                if not offer.url and (catalog := await self.catalogs.of(offer.graph_id)):
                    worker.model, worker.tools = catalog.model, catalog.tools
            found.append(worker)
        return found

    # Changing. Each change is stored before it returns.

    async def submit(
        self,
        owner: str,
        spec: JobSpec,
        uploads: Sequence[Upload] = (),
        *,
        idempotency_key: str | None = None,
        base_url: str = "",
    ) -> Book:
        """`Upload.open` may be called more than once, and must start from the beginning each time."""
        await asyncio.to_thread(check_job, spec, uploads, self.settings)
        await self._webhooks.check(spec.webhook)
        earlier = await self._earlier(owner, spec)
        submission = Submission(owner, spec, uploads, idempotency_key, base_url, earlier)
        space = submission.space
        book = await accept(self.books, self.catalogs, submission, space, self._live.place(owner))
        self.reconciler.poke(space)
        return book

    async def rehearse(self, owner: str, spec: JobSpec) -> None:
        """Refuse what `submit` would refuse, and store nothing."""
        await asyncio.to_thread(check_job, spec, (), self.settings)
        await self._webhooks.check(spec.webhook)
        await rehearse(self.books, self.catalogs, Submission(owner, spec, earlier=await self._earlier(owner, spec)))

    async def cancel(self, owner: str, job_id: str, task_id: str | None = None) -> Book:
        if task_id is None:
            return await self._change(owner, job_id, user_actions.cancel)
        return await self._change(owner, job_id, lambda draft: user_actions.cancel_task(draft, task_id))

    async def retry(self, owner: str, job_id: str, task_id: str | None = None, limits: Limits | None = None) -> Book:
        """Only the limits that were set explicitly replace the job's."""
        if limits:
            check_value(limits.model_dump(), "limits", self.settings)
            await check_prices((await self.book(owner, job_id)).brief.spec, limits, self.catalogs)
        async with nullcontext() if (await self.book(owner, job_id)).head.open else self._live.place(owner):
            if task_id is None:
                return await self._change(owner, job_id, lambda draft: user_actions.retry(draft, limits))
            return await self._change(owner, job_id, lambda draft: user_actions.retry_task(draft, task_id, limits))

    async def send(self, owner: str, job_id: str, text: str) -> Book:
        return await self._change(owner, job_id, lambda draft: user_actions.leave_note(draft, "message", text))

    async def compact(self, owner: str, job_id: str) -> Book:
        return await self._change(owner, job_id, lambda draft: user_actions.leave_note(draft, "compact"))

    async def answer(self, owner: str, job_id: str, request_id: str, value: Any) -> Book:
        check_value(value, "The answer", self.settings)
        for entry in (await self.book(owner, job_id)).entries:  # outside the job's turn, since a check can be slow
            for question in entry.questions:
                if question.id == request_id and request_id not in entry.answered:
                    await check_answer(question, value)
        return await self._change(owner, job_id, lambda draft: user_actions.answer(draft, request_id, value))

    async def delete(self, owner: str, job_id: str, *, ended_before: float | None = None) -> None:
        """With `ended_before`, a job that is live or ended later raises `Conflict`."""
        space = (await self._change(owner, job_id, lambda draft: user_actions.delete(draft, ended_before))).space
        await self.reconciler.reconcile(space)  # stops its runs
        await self.reconciler.reconcile(space)  # sees that they have stopped, and erases it

    async def _earlier(self, owner: str, spec: JobSpec) -> Book | None:
        try:
            return await self.book(owner, spec.after) if spec.after else None
        except Missing as error:
            raise Invalid(f"`after` names no job. {error.detail}") from error

    async def _change(self, owner: str, job_id: str, change: Callable[[Draft], None]) -> Book:
        space = _space(owner, job_id)
        async with await self.books.turn(job_id):
            draft = Draft(_found(await self.books.open(space), job_id), self.home.clock.now())
            change(draft)
            settle(draft)
            try:
                return await self.books.commit(draft)
            finally:
                self.reconciler.poke(space)


def _space(owner: str, job_id: str) -> Space:
    if len(job_id) != UUID_LENGTH or job_id.strip("0123456789abcdef-"):
        raise _no_job(job_id)
    return Space(owner_label(owner), job_id)


def _found(book: Book | None, job_id: str) -> Book:
    if book is None or book.head.deleting:
        raise _no_job(job_id)
    return book


def _no_job(job_id: str) -> Missing:
    return Missing(f"There is no job {job_id[:100]!r}.")
