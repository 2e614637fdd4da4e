"""Brings one job up to date: gather observations, decide, store the decision, and only then act on it."""

import asyncio
import contextvars
import logging
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import TypeVar

from pydantic import ValidationError

from towpath_api.background import BackgroundTasks
from towpath_api.concurrency import each
from towpath_api.errors import Invalid
from towpath_api.host.graph_info import GraphInfos
from towpath_api.reconciler.containment import contained
from towpath_api.reconciler.dispatch import RunDispatcher, needs_dispatch
from towpath_api.reconciler.observe import ThreadObserver, gone
from towpath_api.state.job import advance, keep_deadlines, settle
from towpath_api.state.observations import DispatchAck, Observations, ThreadObservation
from towpath_api.state.plan import lacks_planned_tasks
from towpath_api.state.snapshot import JobSnapshot, JobUpdate
from towpath_api.state.spending import unreported
from towpath_api.state.task import acknowledge
from towpath_api.storage.deletion import can_delete, delete_job
from towpath_api.storage.owners_month import owners_month
from towpath_api.storage.repository import JobRepository
from towpath_store.commands import TaskCommand
from towpath_store.graph_info import WorkerSpec
from towpath_store.kv import Value
from towpath_store.namespaces import JobKey, Part
from towpath_store.task_record import TaskRecord
from towpath_store.telemetry import RunReport

log = logging.getLogger(__name__)

Report = TypeVar("Report", TaskCommand, RunReport)

AT_ONCE = 64
SEARCH_WIDTH = 500
FIRST_LOOK = 1.0
"""A run younger than this is not asked about: most have ended by then, and the rest are taken to be running."""
LOOK_AGAIN = 5.0
"""The shortest pause between looks at a run that waits for a slot. It grows, so that a long queue stays cheap."""
AFTER_ERROR = 2.0


@dataclass
class Pending:
    """What has come in for a job since its last pass."""

    found: list[DispatchAck | ThreadObservation] = field(default_factory=list)
    changed_threads: set[str] = field(default_factory=set)
    thorough: bool = False


class Reconciler:
    """Runs passes. A job has one at a time, and any number of requests during it lead to one more."""

    def __init__(
        self,
        repository: JobRepository,
        graph_infos: GraphInfos,
        background: BackgroundTasks,
        request_seconds: float,
        outage_seconds: float,
    ) -> None:
        self.followers: list[Callable[[JobSnapshot], None]] = []
        """Each is called with the job after every pass, to start slow work of its own outside the job lock."""
        self._repository = repository
        self._graph_infos = graph_infos
        self._background = background
        self._request_seconds = request_seconds
        self._outage_seconds = outage_seconds
        self._pending: dict[JobKey, Pending] = {}
        self._due: set[JobKey] = set()
        self._passes: dict[JobKey, asyncio.Task[None]] = {}
        self._timers: dict[JobKey, tuple[float, asyncio.TimerHandle]] = {}
        self._slots = asyncio.Semaphore(AT_ONCE)
        self._closed = False

    @property
    def backlog(self) -> int:
        return len(self._passes)

    def schedule(
        self,
        job_key: JobKey,
        *,
        after: float = 0,
        changed_thread: str | None = None,
        found: Sequence[DispatchAck | ThreadObservation] = (),
        thorough: bool = False,
    ) -> None:
        """Ask for a pass over the job, at most `after` seconds from now.

        The pass looks at `changed_thread`, and a `thorough` one at every run. `found` is what a host has done or shown
        since the last pass. It is kept only in memory: if it is lost, a later pass finds it out again.
        """
        if changed_thread or found or thorough:
            pending = self._pending.setdefault(job_key, Pending())
            pending.changed_threads.update([changed_thread] if changed_thread else [])
            pending.found += found
            pending.thorough |= thorough
        if after > 0:
            self._set_timer(job_key, after)
            return
        self._due.add(job_key)
        if job_key not in self._passes and not self._closed:
            self._passes[job_key] = self._background.spawn(self._work(job_key))

    def close(self) -> None:
        """Start no more passes. Those under way end with the background tasks."""
        self._closed = True
        for _, timer in self._timers.values():
            timer.cancel()

    async def reconcile(self, job_key: JobKey) -> None:
        """One pass. It is safe at any time, on any replica, and after a crash at any point of an earlier one."""
        async with await self._repository.lock(job_key.job):
            pending = self._pending.pop(job_key, None) or Pending()
            before = await self._repository.load_for_update(job_key)
            if before is None:  # an upload or a deletion that was cut short
                await delete_job(self._repository, job_key)
                return
            try:
                update = self._begin_update(before, pending)
                observations = await self._gather(update.snapshot, pending)
                update.set_time(self._repository.host.clock.now())
                advance(update, observations, self._request_seconds, self._outage_seconds)
                snapshot = await self._repository.commit(update)
            except Exception:
                await self._keep_deadlines(job_key, pending)
                raise
            await self._act(snapshot)
            await self._clean_up(snapshot, observations)
        for follow in self.followers:
            follow(snapshot)
        self._plan_next(snapshot, update.next_look)

    def _begin_update(self, snapshot: JobSnapshot, pending: Pending) -> JobUpdate:
        update = JobUpdate(snapshot, self._repository.host.clock.now())
        for ack in pending.found:
            if isinstance(ack, DispatchAck):
                acknowledge(update, ack)
        return update

    async def _keep_deadlines(self, job_key: JobKey, pending: Pending) -> None:
        """The part of a pass that needs no observations. With it, a job whose passes fail still ends on time."""
        if before := await self._repository.load_for_update(job_key):
            update = self._begin_update(before, pending)
            keep_deadlines(update, self._request_seconds)
            settle(update)
            snapshot = await self._repository.commit(update)
            await self._act(snapshot, pause=AFTER_ERROR)
            for follow in self.followers:
                follow(snapshot)

    def _set_timer(self, job_key: JobKey, seconds: float) -> None:
        """A job has one timer, for the earliest time that was asked for."""
        at = time.monotonic() + seconds
        if timer := self._timers.get(job_key):
            if timer[0] <= at:
                return
            timer[1].cancel()
        loop = asyncio.get_running_loop()
        self._timers[job_key] = at, loop.call_later(seconds, self._on_timer, job_key, context=contextvars.Context())

    def _on_timer(self, job_key: JobKey) -> None:
        del self._timers[job_key]
        self.schedule(job_key)

    async def _work(self, job_key: JobKey) -> None:
        try:
            while job_key in self._due:
                async with self._slots:
                    self._due.discard(job_key)
                    await self.reconcile(job_key)
        except Exception as error:
            log.warning(
                "Job %s will be looked at again: %r",
                job_key.job,
                error,
                exc_info=log.isEnabledFor(logging.DEBUG),
                extra={"job_id": job_key.job},
            )
            self.schedule(job_key, after=AFTER_ERROR, thorough=True)
        finally:
            del self._passes[job_key]

    async def _gather(self, snapshot: JobSnapshot, pending: Pending) -> Observations:
        store, job_key = self._repository.store(snapshot.job_key), snapshot.job_key
        threads = [seen for seen in pending.found if isinstance(seen, ThreadObservation)] + await self._observe(
            snapshot, pending
        )
        commands, reports = await each([Part.COMMANDS, Part.REPORTS], store.items)
        if not snapshot.job.open:  # so a command that cannot be read stops neither its last steps nor its deletion
            commands = {key: value for key, value in commands.items() if _parsed(TaskCommand, value)}
        done = any(seen.thread_id == job_key.job and seen.state == "done" for seen in threads)
        parsed = {key: report for key, value in reports.items() if (report := _parsed(RunReport, value))}
        return Observations(
            threads,
            [TaskCommand.model_validate(value) for value in commands.values()],
            parsed,
            await self._repository.gate_result(job_key) if done else None,
            await self._workers() if lacks_planned_tasks(snapshot) else None,
            await owners_month(self._repository.host, job_key.owner) if unreported(snapshot, threads, parsed) else None,
        )

    async def _workers(self) -> list[WorkerSpec] | None:
        """None if the supervisor's graph cannot be loaded. Its own run then fails, with the cause."""
        try:
            return (await self._graph_infos.supervisor()).workers
        except Invalid:
            return None

    async def _observe(self, snapshot: JobSnapshot, pending: Pending) -> list[ThreadObservation]:
        """One search shows which of the job's threads on this host have changed. Only those are read."""
        client = self._repository.host.client
        watched = [record for record in snapshot.active if _watched(record)]
        statuses: dict[str, str] = {}
        for start in range(0, len(watched), SEARCH_WIDTH):
            ids = [record.id for record in watched[start : start + SEARCH_WIDTH]]
            found = await client.threads.search(ids=ids, limit=len(ids), select=["thread_id", "status"])
            statuses |= {thread["thread_id"]: thread["status"] for thread in found}
        now = self._repository.now(snapshot)
        changed = [
            record
            for record in watched
            if record.id in statuses and _worth_a_look(record, statuses[record.id], pending, now)
        ]
        seen = await each(
            changed, contained(ThreadObserver(client, self._repository.files(snapshot.job_key)).observe, "failed")
        )
        for observation in filter(_is_unreachable, filter(None, seen)):
            self.schedule(snapshot.job_key, after=AFTER_ERROR, changed_thread=observation.thread_id)
        return [gone(record) for record in watched if record.id not in statuses] + list(filter(None, seen))

    async def _act(self, snapshot: JobSnapshot, pause: float = 0) -> None:
        host = self._repository.host
        dispatcher = RunDispatcher(
            host.client, snapshot, self._repository.files(snapshot.job_key), (await host.features()).idempotent_runs
        )
        wanted = [record for record in snapshot.active if not record.url and needs_dispatch(record)]
        if done := await each(wanted, contained(dispatcher.run, "refused")):
            self.schedule(snapshot.job_key, after=max(pause, min(map(_pause_after, done))), found=done)

    async def _clean_up(self, snapshot: JobSnapshot, observations: Observations) -> None:
        store, job_key = self._repository.store(snapshot.job_key), snapshot.job_key
        if can_delete(snapshot, self._repository.now(snapshot)):
            await delete_job(self._repository, job_key)
            return
        # Launches past max_tasks stay among the commands, for a retry with a higher limit.
        read = [
            command.id
            for command in observations.commands
            if all(launch.id in snapshot.tasks for launch in command.launches)
        ]
        await store.delete(Part.COMMANDS, read)
        closed = [
            record.id
            for key in observations.reports
            if (record := snapshot.find(key)) and not (record.open or record.cancel_requested)
        ]
        await store.delete(Part.REPORTS, closed)
        if not snapshot.live:
            await self._repository.mark_inactive(snapshot)

    def _plan_next(self, snapshot: JobSnapshot, next_look: float | None) -> None:
        now = self._repository.now(snapshot)
        moments = [] if next_look is None else [next_look]
        for record in snapshot.active:
            if _watched(record) and record.phase == "running" and not record.run_attempts:
                again = now + max(LOOK_AGAIN, (now - record.phase_started_at) / 2)
                moments.append(again if record.awaiting_slot else max(record.phase_started_at + FIRST_LOOK, now + 0.1))
        if moments:
            self.schedule(snapshot.job_key, after=min(moments) - now)
        elif (
            not snapshot.live
            and snapshot.job_key not in self._pending
            and (timer := self._timers.pop(snapshot.job_key, None))
        ):
            timer[1].cancel()


def _parsed(model: type[Report], value: Value) -> Report | None:
    """A graph can write anything into the store."""
    try:
        return model.model_validate(value)
    except ValidationError:
        return None


def _is_unreachable(found: DispatchAck | ThreadObservation) -> bool:
    return isinstance(found, ThreadObservation) and found.state == "unreachable"


def _pause_after(found: DispatchAck | ThreadObservation) -> float:
    """How long this can wait for a pass. A start can share a write with what follows it."""
    if _is_unreachable(found):
        return AFTER_ERROR
    return 0.1 if isinstance(found, DispatchAck) and found.sent else 0


def _watched(record: TaskRecord) -> bool:
    return record.phase in ("running", "parked", "asking") and not record.url and not record.run_requests


def _worth_a_look(record: TaskRecord, status: str, pending: Pending, now: float) -> bool:
    flagged = pending.thorough or record.id in pending.changed_threads
    if record.phase != "running":
        return flagged or status != "interrupted"
    if status != "busy":
        return True
    if record.awaiting_slot:
        return flagged or not pending.changed_threads  # in a pass that no run asked for, which is rare in a busy job
    return now - record.phase_started_at >= FIRST_LOOK and (flagged or not record.run_attempts)
