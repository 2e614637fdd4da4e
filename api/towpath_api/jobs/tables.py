"""Reads the table of a job's map, while it runs and after."""

from typing import NamedTuple

from towpath.models.table import Row, RowList, RowStatus, TableFormat
from towpath_api.errors import Conflict, Invalid, NotFound
from towpath_api.host.local import LocalHost
from towpath_api.jobs.map_validation import maps_of
from towpath_api.state.snapshot import JobSnapshot
from towpath_store.tables.map_store import MapStore
from towpath_store.tables.records import Manifest, batch_id

LARGEST_ROW_PAGE = 1_000


class RowQuery(NamedTuple):
    """`cursor` is the index of the first row to look at. `task` is a map task's id."""

    status: RowStatus | None = None
    limit: int = 100
    cursor: str | None = None
    task: str | None = None


class Tables:
    """With no `task`, the table is that of the job's own map, or else of its newest map that has begun."""

    def __init__(self, host: LocalHost) -> None:
        self._host = host

    async def rows(self, snapshot: JobSnapshot, query: RowQuery) -> RowList:
        """One page. It is empty until the map has read its items."""
        if not (cursor := query.cursor or "0").isascii() or not cursor.isdigit() or len(cursor) > 12:
            raise Invalid("The cursor is not the `next` of a page of rows.")
        if (opened := await self.open(snapshot, query.task)) is None:
            return RowList(items=[])
        (store, manifest), start = opened, int(cursor)
        found: list[Row] = []
        for number in range(manifest.page_of(start), len(manifest.starts)):
            if len(found) > query.limit:
                break
            if _may_have(query.status, snapshot, store, manifest, number):
                try:
                    rows = await store.rows(manifest, number, snapshot.tasks.get)
                except FileNotFoundError:
                    raise NotFound("The job has been deleted.") from None
                found += [row for row in rows if row.index >= start and query.status in (None, row.status)]
        following = str(found[query.limit].index) if len(found) > query.limit else None
        return RowList(items=found[: query.limit], next=following, columns=manifest.columns, fields=manifest.fields)

    async def file(self, snapshot: JobSnapshot, kind: TableFormat, task: str | None = None) -> bytes:
        """The whole table as it stands. A pending row says so in its error column."""
        if (opened := await self.open(snapshot, task)) is None:
            raise Conflict("The map has not read its items yet.")
        try:
            return await opened[0].table(opened[1], kind, snapshot.tasks.get)
        except FileNotFoundError:
            raise NotFound("The job has been deleted.") from None

    async def open(self, snapshot: JobSnapshot, task: str | None) -> tuple[MapStore, Manifest] | None:
        """None until the map has read its items."""
        spec = snapshot.job_request.spec
        ids = [snapshot.job.id] if spec.map else [record.id for record in snapshot.tasks.values() if record.map]
        if task is not None and task not in ids:
            raise NotFound(f"The job has no map task {task[:100]!r}.")
        if not ids and not any(maps_of(spec)):
            raise NotFound("The job has no map, so it has no rows.")
        for map_id in [task] if task else reversed(ids):
            store = MapStore(self._host.store, snapshot.job_key, map_id)
            if manifest := await store.manifest():
                return store, manifest
        return None


def _may_have(status: RowStatus | None, snapshot: JobSnapshot, store: MapStore, manifest: Manifest, page: int) -> bool:
    """What the page's batch tells of its rows, so that finding the few failures does not read every page."""
    batch = snapshot.tasks.get(batch_id(store.id, page))
    all_succeeded = not manifest.pending[page] or (batch is not None and batch.phase == "succeeded")
    if batch is not None and batch.phase == "queued" and batch.generation == 1:  # it has not begun
        return status in (None, "pending") or (status == "succeeded" and manifest.reused > 0)
    return not all_succeeded or status in (None, "succeeded")
