"""Prometheus metrics of jobs."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import get_args

from cachetools import FIFOCache
from prometheus_client import CollectorRegistry, Counter, Histogram, Metric, generate_latest
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from towpath.models.job import FINAL, Status
from towpath_api.concurrency import each
from towpath_api.host import thread_metadata
from towpath_api.state.snapshot import JobSnapshot
from towpath_api.storage.repository import JobRepository
from towpath_store.namespaces import JobKey
from towpath_store.task_record import TaskRecord

STATUSES: tuple[str, ...] = get_args(Status)
WAKE_BUCKETS = (0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60)
MOST_WATCHED = 200_000


class Counters:
    """What this process has seen happen since it started."""

    def __init__(self) -> None:
        self.registry = into = CollectorRegistry()
        self._jobs = Counter("towpath_jobs_finished", "Jobs that have ended.", ["status"], registry=into)
        self._tokens = Counter("towpath_tokens", "Tokens of model calls.", ["kind"], registry=into)
        self._cost = Counter("towpath_cost_usd", "Cost of model calls that have a known price.", registry=into)
        self._marks = {
            "recovery": Counter("towpath_recoveries", "Runs that went on after their process was lost.", registry=into),
            "retry": Counter("towpath_retries", "Retries of tasks and supervisors.", registry=into),
        }
        self._webhooks = Counter("towpath_webhook_attempts", "Tries at webhooks.", ["outcome"], registry=into)
        self._wakes = Histogram(
            "towpath_wake_delay_seconds",
            "From the end of a task's run to the run request that wakes its waiting supervisor.",
            buckets=WAKE_BUCKETS,
            registry=into,
        )
        known = {self._jobs: sorted(FINAL), self._tokens: ["input", "output"], self._webhooks: ["accepted", "failed"]}
        for counter, values in known.items():
            for value in values:
                counter.labels(value)  # a series that starts at zero lets `rate` see its first step

    def count(self, before: JobSnapshot, after: JobSnapshot, changed: Sequence[TaskRecord]) -> None:
        old, new = before.job, after.job
        if old.open and not new.open:
            self._jobs.labels(new.status).inc()
        if new.usage != old.usage:
            self._tokens.labels("input").inc(max(new.usage.input_tokens - old.usage.input_tokens, 0))
            self._tokens.labels("output").inc(max(new.usage.output_tokens - old.usage.output_tokens, 0))
            self._cost.inc(max((new.usage.cost_usd or 0) - (old.usage.cost_usd or 0), 0))
        if new.webhook_attempts[-1:] != old.webhook_attempts[-1:]:
            self._webhooks.labels("failed" if new.webhook_attempts[-1].error else "accepted").inc()
        for record in (new.supervisor, *changed):
            for at, kind, _ in reversed(record.timeline):
                if at != new.updated_at:
                    break
                if kind in self._marks:
                    self._marks[kind].inc()
            if (delay := _wake_delay(before.find(record.id), record, after)) is not None:
                self._wakes.observe(delay)


def _wake_delay(was: TaskRecord | None, record: TaskRecord, snapshot: JobSnapshot) -> float | None:
    """For a supervisor that waits for all its tasks, the delay counts from the end of the last."""
    if was is None or was.park is None or record.park or not record.open:
        return None
    notified = [
        task for task in snapshot.tasks.values() if task.parent == record.id and task.notify_revision > was.park.seen
    ]
    if not (
        ends := [
            min(task.ended_at or task.phase_started_at, task.phase_started_at) for task in notified if not task.open
        ]
    ):
        return None
    return snapshot.job.updated_at - (max(ends) if was.park.until == "settled" else min(ends))


@dataclass
class GaugeCollector(Collector):
    families: Iterable[Metric]

    def collect(self) -> Iterable[Metric]:
        return self.families


class Metrics:
    """An owner is shown the numbers of their own jobs. An owner in `sees_all` is shown everyone's."""

    def __init__(self, repository: JobRepository, sees_all: str) -> None:
        self._repository = repository
        self._sees_all = {name.strip() for name in sees_all.split(",")} - {""}
        self._everyones = Counters()
        self._counters: defaultdict[str, Counters] = defaultdict(Counters)
        self._with_queued_tasks: FIFOCache[JobKey, str] = FIFOCache(MOST_WATCHED)
        """Bounded, because a job that another replica saw end is removed only by a scrape."""

    def observe(self, before: JobSnapshot, after: JobSnapshot, changed: Sequence[TaskRecord]) -> None:
        """Count a change that this replica has stored."""
        self._counters[after.job.owner].count(before, after, changed)
        if self._sees_all:
            self._everyones.count(before, after, changed)

    def follow(self, snapshot: JobSnapshot) -> None:
        """Note which jobs have tasks waiting, so that a scrape reads only those."""
        if not (snapshot.index.phases["queued"] or any(task.awaiting_slot for task in snapshot.active[1:])):
            self._with_queued_tasks.pop(snapshot.job_key, None)
            return
        self._with_queued_tasks[snapshot.job_key] = snapshot.job.owner

    async def exposition(self, owner: str) -> bytes:
        whose = None if owner in self._sees_all else owner
        waits = [max(self._repository.host.clock.now() - since, 0) for since in await self._queue(whose)]
        gauges = [
            await self._jobs_by_status(whose),
            GaugeMetricFamily("towpath_tasks_queued", "Tasks that wait to run.", len(waits)),
            GaugeMetricFamily("towpath_task_wait_seconds", "The longest of those waits.", max(waits, default=0)),
        ]
        counters = self._everyones if whose is None else self._counters[whose]
        return generate_latest(GaugeCollector([*gauges, *counters.registry.collect()]))

    async def _jobs_by_status(self, owner: str | None) -> Metric:
        threads, wanted = self._repository.host.client.threads, {thread_metadata.KIND: "job"}
        if owner is not None:
            wanted[thread_metadata.OWNER] = owner
        counts = await each(STATUSES, lambda status: threads.count(metadata=wanted | {thread_metadata.STATUS: status}))
        family = GaugeMetricFamily("towpath_jobs", "Stored jobs.", labels=["status"])
        for status, count in zip(STATUSES, counts, strict=True):
            family.add_metric([status], count)
        return family

    async def _queue(self, owner: str | None) -> list[float]:
        async def read(job_key: JobKey) -> list[float]:
            snapshot = await self._repository.read(job_key)
            if not (found := list(_queued_since(snapshot)) if snapshot else []):
                self._with_queued_tasks.pop(job_key, None)
            return found

        job_keys = [job_key for job_key, whose in self._with_queued_tasks.items() if owner in (None, whose)]
        return [since for found in await each(job_keys, read) for since in found]


def _queued_since(snapshot: JobSnapshot) -> Iterator[float]:
    return (task.phase_started_at for task in snapshot.tasks.values() if task.awaiting_slot or task.phase == "queued")
