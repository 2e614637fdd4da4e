"""A map's table as a download, and the form that turns a sample into the whole."""

from typing import Any

from fastapi import APIRouter, Depends, Request, Response

from towpath.models.table import TableFormat
from towpath_api.auth.dependencies import Author, Owner
from towpath_api.errors import Conflict
from towpath_api.http.base_url import base_url
from towpath_api.http.downloads import attachment
from towpath_api.jobs.jobs import Jobs
from towpath_api.pages.forms import fields_in, limits_of
from towpath_api.pages.templating import page_router, see
from towpath_api.pages.viewer import Mount, Viewer


def table_routes(jobs: Jobs, mount: Mount) -> APIRouter:
    router = page_router(mount.prefix)
    admitted: Any = Depends(mount.admit)

    @router.get("/table.{kind}")
    async def table(kind: TableFormat, viewer: Viewer = admitted, task: str | None = None) -> Response:
        content = await jobs.tables.file(await jobs.snapshot(viewer.owner, viewer.job_id), kind, task)
        headers = attachment(f"table-{viewer.job_id[:8]}.{kind}")
        return Response(content, headers=headers, media_type="application/octet-stream")

    return router


def sample_routes(jobs: Jobs) -> APIRouter:
    router = page_router("/jobs/{job_id}")

    @router.post("/whole")
    async def run_whole(request: Request, owner: Owner, by: Author, job_id: str) -> Response:
        """A second click leads to the job that the first one started."""
        sample = await jobs.snapshot(owner, job_id)
        spec = sample.job_request.spec
        if not (spec.map and spec.map.sample):
            raise Conflict("The job is not a sample of a map.")
        raised = limits_of(fields_in(request, await request.form(max_files=0)))
        limits = sample.job.limits.model_copy(update=raised.model_dump(exclude_unset=True))
        every_item = spec.map.model_copy(update={"sample": None})
        whole = spec.model_copy(update={"map": every_item, "after": job_id, "limits": limits})
        started = await jobs.submit(owner, whole, idempotency_key=f"whole-{job_id}", base_url=base_url(request), by=by)
        return see(request, f"/jobs/{started.job.id}")

    return router
