"""What a job has used of each of its limits."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime

from towpath.models.job import Job
from towpath_api.pages import formatting

LIMITS = {
    "max_cost_usd": "Cost in US dollars",
    "max_tokens": "Tokens",
    "max_seconds": "Seconds in all",
    "max_tasks": "Tasks",
    "max_parallel": "Tasks at once",
    "task_seconds": "Seconds for one task",
    "task_retries": "Retries of a task",
}
"""The label of each limit's form field."""


@dataclass(frozen=True)
class Gauge:
    """`share` is the percentage used, or None where there is no limit."""

    name: str
    label: str
    used: str
    limit: str | None
    share: float | None


def gauges(job: Job, running: int, now: datetime, *, clock_runs: bool) -> list[Gauge]:
    """A job with no model has no tokens or cost to show, unless one of its workers has spent some.

    `running` counts the tasks that hold one of the job's slots.
    """
    limits, usage, seconds = job.limits, job.usage, job.seconds_used
    if job.updated_at and clock_runs:
        seconds += max((now - job.updated_at).total_seconds(), 0)
    found = []
    if usage.cost_usd is not None or limits.max_cost_usd:
        found.append(_gauge("max_cost_usd", "Cost", usage.cost_usd or 0, limits.max_cost_usd, formatting.money))
    if job.model or usage.tokens:
        found.append(_gauge("max_tokens", "Tokens", usage.tokens, limits.max_tokens, formatting.amount))
    found.append(_gauge("max_seconds", "Time", seconds, limits.max_seconds, formatting.duration))
    found.append(_gauge("max_tasks", "Tasks", job.progress.total, limits.max_tasks, "{:,}".format))
    if not job.finished:
        found.append(_gauge("max_parallel", "At once", running, limits.max_parallel, "{:,}".format))
    return found


def _gauge(name: str, label: str, used: float, limit: float | None, word: Callable[[float], str]) -> Gauge:
    if limit is None:
        return Gauge(name, label, word(used), None, None)
    return Gauge(name, label, word(used), word(limit), round(min(100 * used / limit, 100), 1))
