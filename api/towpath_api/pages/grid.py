"""One page of a map's rows, as a job's page shows it."""

from dataclasses import dataclass
from datetime import datetime
from typing import Annotated, Literal

from fastapi import Query

from towpath.models.job import Job, Usage
from towpath.models.table import Row, RowCounts, RowStatus
from towpath_api.jobs.jobs import Jobs
from towpath_api.jobs.tables import RowQuery
from towpath_api.state.snapshot import JobSnapshot
from towpath_api.state.views import task_of
from towpath_store.outcome import row_counts
from towpath_store.tables.display import Pace, limits_needed, pace_of
from towpath_store.tables.records import Manifest
from towpath_store.task_record import TaskRecord

ROWS = 50
MOST_COLUMNS = 12
"""Of the input's own. The downloads have them all."""
MOST_CELLS = 2_000
"""A table with many fields has fewer rows on a page."""


@dataclass(frozen=True)
class GridQuery:
    """`at` is the place in the table, from 1, at which the page starts. `table` is a map task's id."""

    rows: RowStatus | Literal["all"] = "all"
    at: Annotated[int, Query(ge=1, le=10**9)] = 1
    table: Annotated[str | None, Query(max_length=100)] = None


@dataclass(frozen=True)
class Grid:
    """`maps` are the job's map tasks that have read their items. `previous` and `next` are values of `at`.

    `limits_needed` are those that the whole of a sample would pass, raised.
    """

    asked: GridQuery
    map_id: str
    maps: list[TaskRecord]
    manifest: Manifest
    counts: RowCounts
    usage: Usage
    pace: Pace | None
    live: bool
    columns: list[str]
    rows: list[Row]
    previous: int | None
    next: int | None
    limits_needed: dict[str, float]

    @property
    def tallies(self) -> dict[str, int]:
        return _tallies(self.counts)


async def grid_of(jobs: Jobs, snapshot: JobSnapshot, job: Job, asked: GridQuery, now: datetime) -> Grid | None:
    """None until a map of the job has read its items."""
    if not job.rows or not (opened := await jobs.tables.open(snapshot, asked.table)):
        return None
    store, manifest = opened
    if job.is_map:
        maps, counts, usage, timeline, live = [], job.rows, job.usage, job.timeline, not job.finished
    else:
        maps, thread = [each for each in snapshot.tasks.values() if each.map and each.rows], snapshot.tasks[store.id]
        counts, usage = _sums([thread, *(each for each in snapshot.tasks.values() if each.parent == thread.id)])
        timeline, live = task_of(thread, snapshot.job).timeline, thread.open
    columns, start = manifest.columns[:MOST_COLUMNS], min(asked.at, manifest.total)
    size = min(ROWS, MOST_CELLS // (len(columns) + len(manifest.fields)))
    status = None if asked.rows == "all" else asked.rows
    query = RowQuery(status, size, str(start - 1), store.id)
    page = await jobs.tables.rows(snapshot, query) if _tallies(counts)[asked.rows] else None
    return Grid(
        asked,
        store.id,
        maps,
        manifest,
        counts,
        usage,
        pace_of(counts, usage, timeline, now),
        live,
        columns,
        rows=page.items if page else [],
        previous=None if start == 1 else 1 if status else max(start - size, 1),
        next=int(page.next) + 1 if page and page.next else None,
        limits_needed=limits_needed(job.estimate, job.limits) if job.estimate else {},
    )


def _sums(records: list[TaskRecord]) -> tuple[RowCounts, Usage]:
    parts = [row_counts(record) for record in records]
    counts = RowCounts(**{name: sum(part.get(name, 0) for part in parts) for name in RowCounts.model_fields})
    return counts, sum((record.usage for record in records), Usage())


def _tallies(counts: RowCounts) -> dict[str, int]:
    pending = max(counts.total - counts.done - counts.failed, 0)
    return {"all": counts.total, "succeeded": counts.done, "failed": counts.failed, "pending": pending}
