"""Routes for read-only links to a job's page."""

from datetime import UTC, datetime

from fastapi import APIRouter, Request
from pydantic import BaseModel, Field

from towpath.models.spec import Strict
from towpath_api.auth.dependencies import Owner
from towpath_api.http.base_url import base_url
from towpath_api.http.problems import PROBLEMS, ProblemRoute
from towpath_api.jobs.jobs import Jobs
from towpath_api.jobs.sharing import share, unshare


class Sharing(Strict):
    seconds: float | None = Field(None, gt=0, description="How long the link lasts; a week by default.")


class ShareLink(BaseModel):
    url: str
    expires_at: datetime


def sharing_routes(jobs: Jobs) -> APIRouter:
    router = APIRouter(prefix="/v1/jobs/{job_id}/share", tags=["Jobs"], route_class=ProblemRoute, responses=PROBLEMS)

    @router.post("")
    async def share_job(request: Request, owner: Owner, job_id: str, body: Sharing | None = None) -> ShareLink:
        """A link that lets anyone read the job's page and files until it expires."""
        link = await share(jobs, owner, job_id, body.seconds if body else None)
        expires_at = datetime.fromtimestamp(link.expires_at, UTC)
        return ShareLink(url=f"{base_url(request)}/shared/{link.token}", expires_at=expires_at)

    @router.delete("", status_code=204)
    async def unshare_job(owner: Owner, job_id: str) -> None:
        """End every link to the job."""
        await unshare(jobs, owner, job_id)

    return router
