"""Routes that show jobs."""

import asyncio
import time
from collections.abc import AsyncIterator
from typing import Annotated

from fastapi import APIRouter, Header, Query, Request, Response
from sse_starlette import EventSourceResponse, ServerSentEvent

from towpath.models.job import Job, JobList, Status, TaskChoice, TaskDetail, TaskList, WorkerList
from towpath.models.result import Receipt
from towpath_api.auth.dependencies import Owner
from towpath_api.http.base_url import base_url
from towpath_api.http.problems import PROBLEMS, ProblemRoute
from towpath_api.http.route import holding_open
from towpath_api.jobs.jobs import Jobs
from towpath_api.jobs.listing import JobQuery
from towpath_api.jobs.task_listing import page_of_tasks
from towpath_api.rest.job_json import Renderer, etag
from towpath_api.state.snapshot import JobSnapshot

LONGEST_WAIT = 300
LARGEST_TASK_PAGE = 1_000
WHOLE_JOBS_PAUSE = 0.001
"""Seconds for each task between two events that hold them all. Rendering a large job is not free."""

Tasks = Annotated[TaskChoice, Query(description="`none` leaves `tasks` empty. `changed`: those changed after `since`.")]
Since = Annotated[int, Query(ge=0, description="With `tasks=changed`: the revision that the caller has.")]


def job_routes(jobs: Jobs, renderer: Renderer) -> APIRouter:
    router = APIRouter(prefix="/v1", tags=["Jobs"], route_class=ProblemRoute, responses=PROBLEMS)

    @router.get("/jobs/{job_id}", response_model=Job, responses={304: {"description": "Unchanged"}})
    async def get_job(
        request: Request,
        owner: Owner,
        job_id: str,
        wait: Annotated[float, Query(ge=0, description=f"Seconds to hold the answer, up to {LONGEST_WAIT}.")] = 0,
        tasks: Tasks = "all",
        since: Since = 0,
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
        return renderer.response(snapshot, request, tasks=tasks, since=since)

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
        request: Request,
        owner: Owner,
        job_id: str,
        last_event_id: Annotated[int, Header()] = 0,
        tasks: Tasks = "all",
        since: Since = 0,
    ) -> Response:
        """`job` events, each the job with its revision as the id. The stream closes after the final status.

        With `tasks=changed`, an event holds the tasks that changed since the event before, or since `Last-Event-ID`.
        """
        await jobs.snapshot(owner, job_id)
        sent = last_event_id or since
        return EventSourceResponse(_events(jobs.changes(owner, job_id, sent), renderer, request, tasks, sent))

    @router.get("/jobs/{job_id}/tasks")
    async def list_tasks(
        owner: Owner,
        job_id: str,
        status: Status | None = None,
        limit: Annotated[int, Query(ge=1, le=LARGEST_TASK_PAGE)] = 100,
        cursor: str | None = None,
    ) -> TaskList:
        """The job's tasks, in the order of their launch. `cursor` is the `next` of the page before."""
        return page_of_tasks(await jobs.snapshot(owner, job_id), status, limit, cursor)

    @router.get("/jobs/{job_id}/tasks/{task_id}")
    async def get_task(owner: Owner, job_id: str, task_id: str) -> TaskDetail:
        """One task with its transcript. The job's own id gives the supervisor's."""
        return await jobs.task(owner, job_id, task_id)

    @router.get("/jobs/{job_id}/receipt")
    async def get_receipt(
        owner: Owner, job_id: str, digest: Annotated[str | None, Query(pattern="^[0-9a-f]{64}$")] = None
    ) -> Receipt:
        """The proof of delivery, once the job has succeeded. `digest` gives a receipt that a retry has replaced."""
        return await jobs.receipt(owner, job_id, digest)

    @router.get("/workers")
    async def list_workers(owner: Owner) -> WorkerList:
        """The workers that tasks can be given to, each with its model and its final tools."""
        return WorkerList(items=await jobs.workers())

    return router


async def _events(
    snapshots: AsyncIterator[JobSnapshot], renderer: Renderer, request: Request, tasks: TaskChoice, sent: int
) -> AsyncIterator[ServerSentEvent]:
    async for snapshot in snapshots:
        text, sent = renderer.json(snapshot, request, tasks, sent), snapshot.job.revision
        yield ServerSentEvent(text, event="job", id=str(sent))
        if tasks == "all" and snapshot.job.open:
            await asyncio.sleep(WHOLE_JOBS_PAUSE * len(snapshot.tasks))


def _nothing_to_say(snapshot: JobSnapshot, known: list[str]) -> bool:
    return etag(snapshot) in known if known else snapshot.job.status in ("queued", "running")
