"""Starts and polls a job's tasks on remote hosts, outside the job lock, so that a slow host holds nothing else up."""

import asyncio
import logging
import time
from contextlib import suppress
from functools import partial

import httpx
from langgraph_sdk.client import LangGraphClient
from langgraph_sdk.errors import NotFoundError

from towpath_api.background import BackgroundTasks
from towpath_api.concurrency import each
from towpath_api.errors import Invalid
from towpath_api.host.graph_info import GraphInfos
from towpath_api.reconciler.containment import contained
from towpath_api.reconciler.dispatch import RunDispatcher, needs_dispatch
from towpath_api.reconciler.observe import ThreadObserver
from towpath_api.reconciler.reconciler import Reconciler
from towpath_api.state.observations import DispatchAck, ThreadObservation
from towpath_api.state.snapshot import JobSnapshot
from towpath_api.storage.deletion import can_delete
from towpath_api.storage.repository import JobRepository
from towpath_store.namespaces import JobKey
from towpath_store.remote_credentials import REMOTE_CREDENTIALS
from towpath_store.task_record import TaskRecord
from towpath_store.telemetry import RunFailure

log = logging.getLogger(__name__)

TIMEOUT = httpx.Timeout(60, connect=5, pool=None)
SLOW = 3.0
QUICKEST, SLOWEST, LONGEST_BACKOFF = 0.25, 5.0, 15.0


class RemoteClients:
    """One connection pool for each remote worker. Its headers come from this process's graphs, never the store."""

    def __init__(self, graph_infos: GraphInfos) -> None:
        self._graph_infos = graph_infos
        self._clients: dict[tuple[str, str], LangGraphClient] = {}

    async def client(self, snapshot: JobSnapshot, record: TaskRecord) -> LangGraphClient | None:
        """None when the project no longer has that worker."""
        key = (record.worker, record.url or "")
        if key not in REMOTE_CREDENTIALS and (parent := snapshot.find(record.parent or "")):
            with suppress(Invalid):
                await self._graph_infos.of(parent.graph_id)  # a graph factory registers the credentials when called
        if key not in self._clients and (known := REMOTE_CREDENTIALS.get(key)):
            headers = {"x-auth-scheme": "langsmith", **known.headers}
            http = await asyncio.to_thread(httpx.AsyncClient, base_url=known.url, headers=headers, timeout=TIMEOUT)
            self._clients.setdefault(key, LangGraphClient(http))
        return self._clients.get(key)

    async def close(self) -> None:
        for client in self._clients.values():
            await client.aclose()


class RemotePoller:
    """One loop for each job and host, which lasts while the job has an open task there."""

    def __init__(
        self, repository: JobRepository, reconciler: Reconciler, background: BackgroundTasks, remotes: RemoteClients
    ) -> None:
        self._repository = repository
        self._reconciler = reconciler
        self._background = background
        self._remotes = remotes
        self._wakeups: dict[tuple[JobKey, str], asyncio.Event] = {}

    def follow(self, snapshot: JobSnapshot) -> None:
        if can_delete(snapshot, self._repository.now(snapshot)):
            self._background.spawn(self._delete_threads(snapshot))
            return
        for record in snapshot.active:
            if record.url and _needs_polling(record):
                if (key := (snapshot.job_key, record.url)) not in self._wakeups:
                    self._wakeups[key] = asyncio.Event()
                    self._background.spawn(self._poll_loop(*key))
                if needs_dispatch(record):
                    self._wakeups[key].set()

    async def _delete_threads(self, snapshot: JobSnapshot) -> None:
        """Ask each remote host, once, to delete the threads of a job that has been deleted here."""

        async def delete_thread(record: TaskRecord) -> None:
            try:
                if client := await self._remotes.client(snapshot, record):
                    with suppress(NotFoundError):
                        await client.threads.delete(record.id)
            except httpx.HTTPError as error:
                log.warning("Thread %s of a deleted job stays at %s: %s", record.id, record.url, type(error).__name__)

        await each([record for record in snapshot.tasks.values() if record.url], delete_thread)

    async def _poll_loop(self, job_key: JobKey, url: str) -> None:
        wakeup, began, failures = self._wakeups[job_key, url], time.monotonic(), 0
        while True:
            wakeup.clear()
            try:
                if (found := await self._poll_once(job_key, url)) is None and not wakeup.is_set():
                    del self._wakeups[job_key, url]
                    return
                self._reconciler.schedule(job_key, after=SLOWEST, found=found or [])
                await self._reconciler.reconcile(job_key)  # so that the next round starts from what this one found
                unreachable = any(
                    isinstance(each, ThreadObservation) and each.state == "unreachable" for each in found or []
                )
            except Exception as error:
                log.warning("Job %s will try %s again: %s", job_key.job, url, type(error).__name__)
                unreachable = True
            failures = failures + 1 if unreachable else 0
            if failures:
                await asyncio.sleep(min(QUICKEST * 2 ** min(failures, 10), LONGEST_BACKOFF))
                continue
            with suppress(TimeoutError):
                await asyncio.wait_for(wakeup.wait(), min(QUICKEST + (time.monotonic() - began) / 20, SLOWEST))

    async def _poll_once(self, job_key: JobKey, url: str) -> list[DispatchAck | ThreadObservation] | None:
        async with await self._repository.lock(f"{job_key.job} {url}"):
            snapshot = await self._repository.read(job_key)
            records = [each for each in snapshot.active if each.url == url and _needs_polling(each)] if snapshot else []
            if snapshot is None or not records:
                return None
            slow = [_unreachable(record, f"{url} is slow to answer") for record in records]
            warning = self._background.spawn(self._warn(job_key, slow))
            try:
                return list(filter(None, await each(records, contained(partial(self._poll_task, snapshot), "refused"))))
            finally:
                warning.cancel()

    async def _warn(self, job_key: JobKey, slow: list[ThreadObservation]) -> None:
        await asyncio.sleep(SLOW)
        self._reconciler.schedule(job_key, found=slow)

    async def _poll_task(self, snapshot: JobSnapshot, record: TaskRecord) -> DispatchAck | ThreadObservation | None:
        if (client := await self._remotes.client(snapshot, record)) is None:
            failure = RunFailure(
                code="unknown_worker", message=f"The worker {record.worker!r} at {record.url} no longer exists."
            )
            return (
                DispatchAck(record.id, record.generation)
                if record.cancel_requested
                else ThreadObservation(record.id, record.generation, "refused", failure=failure)
            )
        files = self._repository.files(snapshot.job_key)
        try:
            if needs_dispatch(record):
                return await RunDispatcher(client, snapshot, files).run(record)
            return await ThreadObserver(client, files).observe(record)
        except (httpx.HTTPError, ValueError, KeyError, TypeError) as error:  # the last three: not the protocol at all
            response = getattr(error, "response", None)
            cause = f"it answers {response.status_code}" if response is not None else type(error).__name__
            return _unreachable(record, f"{record.url} is unreachable ({cause}); retrying")


def _needs_polling(record: TaskRecord) -> bool:
    return record.cancel_requested or record.phase in ("running", "parked", "asking")


def _unreachable(record: TaskRecord, blocked_reason: str) -> ThreadObservation:
    return ThreadObservation(record.id, record.generation, "unreachable", blocked_reason=f"The host {blocked_reason}")
