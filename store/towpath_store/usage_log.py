"""Every owner's usage by day, key and model. It is outside the jobs' namespaces, so it outlasts them.

A job has one entry for each day, which is a copy of a part of its record, so writing it twice changes nothing. Once a
day is over, an owner's entries are replaced by their sum. Where there is a sum, entries of that day are ignored.
"""

import hashlib
from collections import defaultdict
from collections.abc import Iterable
from datetime import date, timedelta

from pydantic import BaseModel

from towpath.models.job import Usage
from towpath.models.usage import UsageRow
from towpath_store.job_record import JobRecord
from towpath_store.kv import KeyValueStore, Namespace
from towpath_store.namespaces import USAGE_ENTRIES, USAGE_SUMS, owner_label, spending_of


class DayUsage(BaseModel):
    """An entry, or a sum of entries."""

    day: date
    owner: str
    rows: list[UsageRow]


class UsageLog:
    def __init__(self, store: KeyValueStore) -> None:
        self._kv = store

    async def put(self, job: JobRecord, day: date) -> None:
        """Copy one day of a job's record. Hold the job lock."""
        rows = [_row((day, job.owner, job.submitted_by, model), used) for model, used in job.daily_usage[day].items()]
        # The run secret tells the job from a deleted one that had its id.
        name = hashlib.sha256(f"{job.id}:{job.run_secret}".encode()).hexdigest()[:32]
        await self._put(USAGE_ENTRIES, f"{day}:{name}", DayUsage(day=day, owner=job.owner, rows=rows))

    async def rows(self, month: str, label: str | None = None) -> list[UsageRow]:
        """One month of the owner with that `owner_label`, or of everyone."""
        labels = (month, label) if label else (month,)
        entries = await self._search((*USAGE_ENTRIES, *labels))  # first, since a sum is stored before they are deleted
        sums = {(each.day, each.owner): each for each in (await self._search((*USAGE_SUMS, *labels))).values()}
        return _summed([*sums.values(), *(each for each in entries.values() if (each.day, each.owner) not in sums)])

    async def spent(self, month: str, label: str) -> float:
        """In dollars."""
        return cost_in(await self.rows(month, label))

    async def sum_up(self, before: date) -> None:
        """Replace the entries of earlier days by sums. It can be cut short, and any number of replicas may do it."""
        groups: defaultdict[tuple[date, str], dict[str, DayUsage]] = defaultdict(dict)
        for key, entry in (await self._search(USAGE_ENTRIES)).items():
            if entry.day < before:
                groups[entry.day, entry.owner][key] = entry
        for (day, owner), entries in groups.items():
            month, label = month_of(day), owner_label(owner)
            if await self._kv.get((*USAGE_SUMS, month, label), name := f"{day}:{label}") is None:
                await self._put(USAGE_SUMS, name, DayUsage(day=day, owner=owner, rows=_summed(entries.values())))
            await self._kv.delete((*USAGE_ENTRIES, month, label), list(entries))
            outdated = spending_of(label, month_of(day.replace(day=1) - timedelta(days=1)))
            await self._kv.delete(outdated, list(await self._kv.search(outdated)))

    async def _put(self, kind: Namespace, key: str, usage: DayUsage) -> None:
        await self._kv.put((*kind, month_of(usage.day), owner_label(usage.owner)), key, usage.model_dump(mode="json"))

    async def _search(self, namespace: Namespace) -> dict[str, DayUsage]:
        return {key: DayUsage.model_validate(value) for key, value in (await self._kv.search(namespace)).items()}


def month_of(day: date) -> str:
    """Such as `2026-05`."""
    return day.isoformat()[:7]


def cost_in(rows: Iterable[UsageRow]) -> float:
    """In dollars. A model with no price adds nothing."""
    return round(sum(row.cost_usd or 0 for row in rows), 10)


_Group = tuple[date, str, str | None, str]


def _summed(days: Iterable[DayUsage]) -> list[UsageRow]:
    totals: defaultdict[_Group, Usage] = defaultdict(Usage)
    for row in (row for each in days for row in each.rows):
        totals[row.day, row.owner, row.key, row.model] += row.usage
    rows = [_row(group, used) for group, used in totals.items() if used.tokens]
    return sorted(rows, key=lambda row: (row.day, row.owner, row.key or "", row.model))


def _row(group: _Group, used: Usage) -> UsageRow:
    day, owner, key, model = group
    cost = used.cost_usd and round(used.cost_usd, 10)
    return UsageRow(day=day, owner=owner, key=key, model=model, **used.model_dump() | {"cost_usd": cost})
