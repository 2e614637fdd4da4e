"""Routes for the table of a map."""

from typing import Annotated

from fastapi import APIRouter, Query, Response
from fastapi.responses import StreamingResponse

from towpath.models.table import RowList, RowStatus, TableFormat
from towpath_api.auth.dependencies import Owner
from towpath_api.http.downloads import attachment
from towpath_api.http.problems import PROBLEMS, ProblemRoute
from towpath_api.jobs.jobs import Jobs
from towpath_api.jobs.tables import LARGEST_ROW_PAGE, RowQuery

MapTask = Annotated[str | None, Query(description="A map task's id. By default the job's own map, or its newest.")]


def table_routes(jobs: Jobs) -> APIRouter:
    router = APIRouter(prefix="/v1/jobs/{job_id}", tags=["Jobs"], route_class=ProblemRoute, responses=PROBLEMS)

    @router.get("/rows")
    async def list_rows(
        owner: Owner,
        job_id: str,
        status: RowStatus | None = None,
        limit: Annotated[int, Query(ge=1, le=LARGEST_ROW_PAGE)] = 100,
        cursor: str | None = None,
        task: MapTask = None,
    ) -> RowList:
        """A map's rows in the order of the input, while it runs and after. `cursor` is the `next` of a page."""
        return await jobs.tables.rows(await jobs.snapshot(owner, job_id), RowQuery(status, limit, cursor, task))

    @router.get("/table.{kind}", response_class=StreamingResponse)
    async def download_table(owner: Owner, job_id: str, kind: TableFormat, task: MapTask = None) -> Response:
        """A map's whole table as it stands."""
        content = await jobs.tables.file(await jobs.snapshot(owner, job_id), kind, task)
        return Response(content, headers=attachment(f"table.{kind}"), media_type="application/octet-stream")

    return router
