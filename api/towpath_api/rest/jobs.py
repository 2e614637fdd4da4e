"""Routes that show jobs."""

import time
from collections.abc import AsyncIterator
from typing import Annotated

from fastapi import APIRouter, Header, Query, Request, Response
from sse_starlette import EventSourceResponse, ServerSentEvent

from towpath.models.job import Job, JobList, Status, TaskDetail, WorkerList
from towpath.models.result import Receipt
from towpath_api.auth.dependencies import Owner
from towpath_api.http.base_url import base_url
from towpath_api.http.problems import PROBLEMS, ProblemRoute
from towpath_api.http.route import holding_open
from towpath_api.jobs.jobs import Jobs
from towpath_api.jobs.listing import JobQuery
from towpath_api.rest.job_json import Renderer, etag
from towpath_api.state.snapshot import JobSnapshot

LONGEST_WAIT = 300


def job_routes(jobs: Jobs, renderer: Renderer) -> APIRouter:
    router = APIRouter(prefix="/v1", tags=["Jobs"], route_class=ProblemRoute, responses=PROBLEMS)

    @router.get("/jobs/{job_id}", response_model=Job, responses={304: {"description": "Unchanged"}})
    async def get_job(
        request: Request,
        owner: Owner,
        job_id: str,
        wait: Annotated[float, Query(ge=0, description=f"Seconds to hold the answer, up to {LONGEST_WAIT}.")] = 0,
    ) -> Response:
        """With `If-None-Match`, `wait` holds until the job changes. Without, until it ends or needs input."""
        snapshot = await jobs.snapshot(owner, job_id)
        known = [tag.strip().removeprefix("W/") for tag in request.headers.get("if-none-match", "").split(",") if tag]
        deadline = time.monotonic() + min(wait, LONGEST_WAIT)
        while (left := deadline - time.monotonic()) > 0 and _nothing_to_say(snapshot, known):
            with holding_open(request):
                snapshot = await jobs.next_after(owner, job_id, snapshot.job.revision, left)
        if etag(snapshot) in known:
            return Response(status_code=304, headers={"ETag": etag(snapshot)})
        return renderer.response(snapshot, request)

    @router.get("/jobs")
    async def list_jobs(
        request: Request,
        owner: Owner,
        status: Status | None = None,
        q: Annotated[str, Query(max_length=500, description="Words of the prompt, or the start of an id.")] = "",
        limit: Annotated[int, Query(ge=1, le=200)] = 50,
        cursor: str | None = None,
    ) -> JobList:
        """Newest first. `metadata.KEY=VALUE` filters by the job's metadata."""
        asked = request.query_params.items()
        metadata = {key.removeprefix("metadata."): value for key, value in asked if key.startswith("metadata.")}
        found = await jobs.search(owner, JobQuery(status, q, metadata, limit, cursor))
        for item in found.items:
            item.url = f"{base_url(request)}/jobs/{item.id}"
        return found

    @router.get("/jobs/{job_id}/events", response_class=EventSourceResponse)
    async def follow_job(
        request: Request, owner: Owner, job_id: str, last_event_id: Annotated[int, Header()] = 0
    ) -> Response:
        """`job` events, each the whole job with its revision as the id. The stream closes after the final status."""
        await jobs.snapshot(owner, job_id)

        async def events() -> AsyncIterator[ServerSentEvent]:
            async for snapshot in jobs.changes(owner, job_id, last_event_id):
                yield ServerSentEvent(renderer.json(snapshot, request), event="job", id=str(snapshot.job.revision))

        return EventSourceResponse(events())

    @router.get("/jobs/{job_id}/tasks/{task_id}")
    async def get_task(owner: Owner, job_id: str, task_id: str) -> TaskDetail:
        """One task with its transcript. The job's own id gives the supervisor's."""
        return await jobs.task(owner, job_id, task_id)

    @router.get("/jobs/{job_id}/receipt")
    async def get_receipt(owner: Owner, job_id: str) -> Receipt:
        """The proof of delivery. There is none until the job has succeeded."""
        return await jobs.receipt(owner, job_id)

    @router.get("/workers")
    async def list_workers(owner: Owner) -> WorkerList:
        """The workers that tasks can be given to, each with its model and its final tools."""
        return WorkerList(items=await jobs.workers())

    return router


def _nothing_to_say(snapshot: JobSnapshot, known: list[str]) -> bool:
    return etag(snapshot) in known if known else snapshot.job.status in ("queued", "running")
