"""Everything that an owner can do with jobs. The routes, the pages and the MCP endpoint all go through here."""

import asyncio
from collections.abc import AsyncIterator, Callable, Iterable, Sequence
from contextlib import asynccontextmanager, nullcontext, suppress
from typing import Any

import httpx

from towpath.models.job import InputRequest, Job, JobList, TaskDetail, Worker
from towpath.models.result import Receipt
from towpath.models.spec import JobSpec, Limits
from towpath.settings import ApiSettings
from towpath_api.background import BackgroundTasks
from towpath_api.errors import Invalid, NotFound
from towpath_api.host.graph_info import GraphInfos
from towpath_api.host.local import LocalHost
from towpath_api.host.messages import transcript_of
from towpath_api.jobs.folders import check_folders
from towpath_api.jobs.listing import JobQuery, search_jobs
from towpath_api.jobs.map_validation import check_columns
from towpath_api.jobs.reading import ReadingStage
from towpath_api.jobs.submission import ScheduledFiles, Submission, accept, clean_uploads, dry_run
from towpath_api.jobs.tables import Tables
from towpath_api.jobs.validation import check_prices
from towpath_api.notifications.channels import Channels
from towpath_api.quotas.active_jobs import ActiveJobLimit
from towpath_api.quotas.sizes import check_job, check_value
from towpath_api.reconciler.reconciler import Reconciler
from towpath_api.reconciler.remote import RemoteClients, RemotePoller
from towpath_api.reconciler.triggers import Triggers
from towpath_api.state import user_actions
from towpath_api.state.answers import check_answer
from towpath_api.state.job import settle
from towpath_api.state.snapshot import JobSnapshot, JobUpdate
from towpath_api.state.views import job_of, task_of
from towpath_api.storage.owners_month import require_room
from towpath_api.storage.repository import JobRepository
from towpath_api.telemetry.logs import log_changes
from towpath_api.telemetry.metrics import Metrics
from towpath_api.webhooks import Sender, WebhookOutbox
from towpath_store.files.job_files import JobFiles, Upload
from towpath_store.namespaces import JobKey, owner_label
from towpath_store.task_record import TaskRecord

UUID_LENGTH = 36
TRANSCRIPT_SECONDS = 5
WATCH_PAUSE = 0.1


class Jobs:
    """Each method takes the caller's owner. Another owner's job raises `NotFound`, as one that does not exist does."""

    def __init__(self, settings: ApiSettings) -> None:
        self.settings = settings
        self.host = LocalHost()
        self.repository = JobRepository(self.host)
        self._live = ActiveJobLimit(self.host, settings.max_live_jobs)
        self.graph_infos = GraphInfos(self.host)
        self.tables = Tables(self.host)
        self.background = BackgroundTasks()
        self.reconciler = Reconciler(
            self.repository, self.graph_infos, self.background, settings.request_seconds, settings.outage_seconds
        )
        self._remotes = RemoteClients(self.graph_infos)
        self.reconciler.followers.append(
            RemotePoller(self.repository, self.reconciler, self.background, self._remotes).follow
        )
        self.reconciler.followers.append(
            ReadingStage(self.repository, self.reconciler, self.background, self.graph_infos, settings).follow
        )
        self._webhooks, self._channels = Sender(settings), Channels(settings)
        self.reconciler.followers.append(
            WebhookOutbox(
                self.repository, self.reconciler, self.background, self._webhooks, self._channels, settings
            ).follow
        )
        self.metrics = Metrics(self.repository, settings.metrics_owners)
        self.reconciler.followers.append(self.metrics.follow)
        self.repository.observers += [self.metrics.observe, log_changes]

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        """Keep the reconciler going."""
        triggers = Triggers(self.repository, self.reconciler, self.background)
        self.background.spawn(triggers.follow_feed())
        self.background.spawn(triggers.sweep())
        try:
            yield
        finally:
            self.reconciler.close()
            await self.background.close()
            await self._remotes.close()

    # Reading

    async def snapshot(self, owner: str, job_id: str) -> JobSnapshot:
        return _found(await self.repository.read(_job_key(owner, job_id)), job_id)

    def view(self, snapshot: JobSnapshot, tasks: Iterable[TaskRecord]) -> Job:
        """The job as the API shows it, with only these of its tasks."""
        return job_of(snapshot, self.settings.request_seconds, tasks)

    async def requests(self, owner: str, job_id: str) -> list[InputRequest]:
        """The questions and approvals that wait for an answer."""
        return self.view(await self.snapshot(owner, job_id), tasks=()).requests

    async def next_after(self, owner: str, job_id: str, revision: int, seconds: float) -> JobSnapshot:
        """The job once it is past `revision`, or as it stands when the time is up."""
        return _found(await self.repository.next_after(_job_key(owner, job_id), revision, seconds), job_id)

    async def changes(self, owner: str, job_id: str, after: int = 0) -> AsyncIterator[JobSnapshot]:
        """The job each time it changes, until it has ended or is deleted. A slow reader skips to the newest."""
        with suppress(NotFound):
            snapshot = await self.snapshot(owner, job_id)
            while True:
                if snapshot.job.revision != after:
                    after = snapshot.job.revision
                    yield snapshot
                if not snapshot.job.open:
                    return
                await asyncio.sleep(WATCH_PAUSE)
                snapshot = await self.next_after(owner, job_id, after, 60)

    async def search(self, owner: str, query: JobQuery) -> JobList:
        return await search_jobs(self.host, owner, query)

    async def task(self, owner: str, job_id: str, task_id: str) -> TaskDetail:
        """One task in full. The job's own id gives the supervisor."""
        snapshot = await self.snapshot(owner, job_id)
        if (record := snapshot.find(task_id)) is None:
            raise NotFound(f"The job has no task {task_id[:100]!r}.")
        detail = TaskDetail(**dict(task_of(record, snapshot.job)))
        if record.result_file and record.result_chars > len(record.result or ""):
            detail.result = await self.repository.files(snapshot.job_key).text(record.result_file)
        if client := await self._remotes.client(snapshot, record) if record.url else self.host.client:
            with suppress(httpx.HTTPError, TimeoutError):  # not begun, deleted, or on a host that is down
                state = await asyncio.wait_for(client.threads.get_state(record.id), TRANSCRIPT_SECONDS)
                detail.transcript = transcript_of(state["values"], record.decisions, snapshot.job.inbox)
        return detail

    async def files(self, owner: str, job_id: str) -> JobFiles:
        return self.repository.files((await self.snapshot(owner, job_id)).job_key)

    async def receipt(self, owner: str, job_id: str, digest: str | None = None) -> Receipt:
        """`digest` names one that a retry has replaced."""
        snapshot = await self.snapshot(owner, job_id)
        if digest:
            if replaced := await self.repository.store(snapshot.job_key).replaced_receipt(digest):
                return replaced
            raise NotFound("No retry of this job has replaced a receipt with that digest.")
        if snapshot.job.status != "succeeded" or not snapshot.gate_result or not snapshot.gate_result.receipt:
            raise NotFound(f"Only a job that has succeeded has a receipt, and this one is {snapshot.job.status}.")
        return snapshot.gate_result.receipt

    async def workers(self) -> list[Worker]:
        found = []
        for worker_spec in (await self.graph_infos.supervisor()).workers:
            worker = Worker(
                name=worker_spec.name,
                description=worker_spec.description,
                graph_id=worker_spec.graph_id,
                host=worker_spec.url,
            )
            with suppress(Invalid):
                if not worker_spec.url and (graph_info := await self.graph_infos.of(worker_spec.graph_id)):
                    worker.model, worker.tools = graph_info.model, graph_info.tools
            found.append(worker)
        return found

    # Changing. Each change is stored before it returns. `by` is the name of the caller's key.

    async def submit(
        self,
        owner: str,
        spec: JobSpec,
        uploads: Sequence[Upload] = (),
        *,
        idempotency_key: str | None = None,
        base_url: str = "",
        scheduled: ScheduledFiles | None = None,
        by: str | None,
    ) -> JobSnapshot:
        """`Upload.open` may be called more than once, and must start from the beginning each time."""
        await self._check(spec, uploads)
        earlier = await self._earlier(owner, spec)
        base_url = self.settings.public_url or base_url  # a schedule may be older than the setting
        submission = Submission(owner, spec, uploads, idempotency_key, base_url, earlier, scheduled, by)
        job_key = submission.job_key
        snapshot = await accept(self.repository, self.graph_infos, submission, job_key, self._live.place(owner))
        self.reconciler.schedule(job_key)
        return snapshot

    async def dry_run(self, owner: str, spec: JobSpec, uploads: Sequence[Upload] = ()) -> None:
        """Refuse what `submit` would refuse, and store nothing."""
        await self._check(spec, uploads)
        submission = Submission(owner, spec, uploads, earlier=await self._earlier(owner, spec))
        await dry_run(self.repository, self.graph_infos, submission)

    async def cancel(
        self, owner: str, job_id: str, task_id: str | None = None, *, by: str | None = None
    ) -> JobSnapshot:
        if task_id is None:
            return await self._change(owner, job_id, lambda update: user_actions.cancel(update, by))
        return await self._change(owner, job_id, lambda update: user_actions.cancel_task(update, task_id, by))

    async def retry(
        self,
        owner: str,
        job_id: str,
        task_id: str | None = None,
        limits: Limits | None = None,
        *,
        by: str | None = None,
    ) -> JobSnapshot:
        """Only the limits that were set explicitly replace the job's."""
        if limits:
            check_value(limits.model_dump(), "limits", self.settings)
            await check_prices((await self.snapshot(owner, job_id)).job_request.spec, limits, self.graph_infos)
        job = (await self.snapshot(owner, job_id)).job
        await require_room(self.host, job)
        async with nullcontext() if job.open else self._live.place(owner):
            if task_id is None:
                return await self._change(owner, job_id, lambda update: user_actions.retry(update, limits, by))
            return await self._change(
                owner, job_id, lambda update: user_actions.retry_task(update, task_id, limits, by)
            )

    async def send(self, owner: str, job_id: str, text: str, *, by: str | None = None) -> JobSnapshot:
        return await self._change(owner, job_id, lambda update: user_actions.add_message(update, "message", text, by))

    async def compact(self, owner: str, job_id: str) -> JobSnapshot:
        return await self._change(owner, job_id, lambda update: user_actions.add_message(update, "compact"))

    async def answer(
        self, owner: str, job_id: str, request_id: str, value: Any, *, by: str | None = None
    ) -> JobSnapshot:
        check_value(value, "The answer", self.settings)
        for record in (await self.snapshot(owner, job_id)).active:  # outside the job lock, since a check can be slow
            for question in record.questions:
                if question.id == request_id and request_id not in record.answered:
                    await check_answer(question, value)
        return await self._change(owner, job_id, lambda update: user_actions.answer(update, request_id, value, by))

    async def delete(self, owner: str, job_id: str, *, ended_before: float | None = None) -> None:
        """With `ended_before`, a job that is live or ended later raises `Conflict`."""
        job_key = (await self._change(owner, job_id, lambda update: user_actions.delete(update, ended_before))).job_key
        await self.reconciler.reconcile(job_key)  # stops its runs
        await self.reconciler.reconcile(job_key)  # sees that they have stopped, and deletes it

    async def _check(self, spec: JobSpec, uploads: Sequence[Upload]) -> None:
        await asyncio.to_thread(check_job, spec, uploads, self.settings)
        if spec.folders:
            check_folders(spec.folders, [upload.path for upload in clean_uploads(spec, uploads)], self.settings)
        await check_columns(spec, uploads)
        await self._webhooks.check(spec.webhook)
        await self._channels.check(spec.notify)

    async def _earlier(self, owner: str, spec: JobSpec) -> JobSnapshot | None:
        try:
            return await self.snapshot(owner, spec.after) if spec.after else None
        except NotFound as error:
            raise Invalid(f"`after` names no job. {error.detail}") from error

    async def _change(self, owner: str, job_id: str, change: Callable[[JobUpdate], None]) -> JobSnapshot:
        job_key = _job_key(owner, job_id)
        async with await self.repository.lock(job_id):
            update = JobUpdate(_found(await self.repository.load_for_update(job_key), job_id), self.host.clock.now())
            change(update)
            settle(update)
            try:
                return await self.repository.commit(update)
            finally:
                self.reconciler.schedule(job_key)


def _job_key(owner: str, job_id: str) -> JobKey:
    if len(job_id) != UUID_LENGTH or job_id.strip("0123456789abcdef-"):
        raise _no_job(job_id)
    return JobKey(owner_label(owner), job_id)


def _found(snapshot: JobSnapshot | None, job_id: str) -> JobSnapshot:
    if snapshot is None or snapshot.job.deleting:
        raise _no_job(job_id)
    return snapshot


def _no_job(job_id: str) -> NotFound:
    return NotFound(f"There is no job {job_id[:100]!r}.")
