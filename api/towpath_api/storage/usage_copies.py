"""Copies what jobs' records say of their usage into the usage log."""

from datetime import date

from cachetools import LRUCache

from towpath.models.job import Usage
from towpath_api.host.local import LocalHost
from towpath_store.job_record import JobRecord
from towpath_store.usage_log import UsageLog

REMEMBERED = 10_000


class UsageCopies:
    """A job stays active until a pass has made its copy, so the pass after a crash makes one that was missed."""

    def __init__(self, host: LocalHost) -> None:
        self._host = host
        self._copied: LRUCache[str, dict[date, dict[str, Usage]]] = LRUCache(REMEMBERED)
        """By run secret."""

    async def update(self, job: JobRecord) -> None:
        """Write each day that this replica has not written as it stands. The record is stored, and its lock held."""
        copied = self._copied.get(job.run_secret, {})
        if changed := [day for day, models in job.daily_usage.items() if copied.get(day) != models]:
            for day in changed:
                await UsageLog(self._host.store).put(job, day)
            self._copied[job.run_secret] = job.daily_usage
