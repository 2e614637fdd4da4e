"""Routes for recurring jobs."""

from typing import Annotated

from fastapi import APIRouter, Header, Request, Response

from towpath.models.job import Job
from towpath.models.schedule import Schedule, ScheduleList, ScheduleSpec
from towpath_api.auth.dependencies import Author, Owner
from towpath_api.http.base_url import base_url
from towpath_api.http.problems import PROBLEMS, ProblemRoute
from towpath_api.http.submission_body import described_body, submitted
from towpath_api.rest.job_json import Renderer
from towpath_api.schedules import Schedules


def schedule_routes(schedules: Schedules, renderer: Renderer) -> APIRouter:
    router = APIRouter(prefix="/v1/schedules", tags=["Schedules"], route_class=ProblemRoute, responses=PROBLEMS)

    @router.post("", status_code=201, openapi_extra=described_body(ScheduleSpec))
    async def create_schedule(
        request: Request,
        response: Response,
        owner: Owner,
        by: Author,
        idempotency_key: Annotated[str | None, Header(max_length=255)] = None,
    ) -> Schedule:
        """Submit a job on a cron expression. The job is checked now, as `POST /v1/jobs` would check it."""
        async with submitted(request, ScheduleSpec) as (spec, uploads):
            schedule = await schedules.create(
                owner, spec, uploads, idempotency_key=idempotency_key, base_url=base_url(request), by=by
            )
        response.headers["Location"] = f"{base_url(request)}/v1/schedules/{schedule.id}"
        return schedule

    @router.get("")
    async def list_schedules(owner: Owner) -> ScheduleList:
        """Every schedule, with its next and its last run."""
        return await schedules.search(owner)

    @router.get("/{schedule_id}")
    async def get_schedule(owner: Owner, schedule_id: str) -> Schedule:
        """One schedule. `GET /v1/jobs?metadata.schedule_id=...` lists its jobs."""
        return await schedules.get(owner, schedule_id)

    @router.post("/{schedule_id}/pause")
    async def pause_schedule(owner: Owner, schedule_id: str) -> Schedule:
        """Start no job until it is resumed. Its live jobs go on."""
        return await schedules.pause(owner, schedule_id)

    @router.post("/{schedule_id}/resume")
    async def resume_schedule(owner: Owner, schedule_id: str) -> Schedule:
        """Go on from its next time. The times that it missed are not made up."""
        return await schedules.resume(owner, schedule_id)

    @router.post("/{schedule_id}/run", status_code=202, response_model=Job)
    async def run_schedule(
        request: Request,
        owner: Owner,
        by: Author,
        schedule_id: str,
        idempotency_key: Annotated[str | None, Header(max_length=255)] = None,
    ) -> Response:
        """Start its job now, even if it is paused. With the overlap `skip`, an unfinished last job gives 409."""
        snapshot = await schedules.run(owner, schedule_id, idempotency_key, by=by)
        response = renderer.response(snapshot, request, 202)
        response.headers["Location"] = f"{base_url(request)}/v1/jobs/{snapshot.job.id}"
        return response

    @router.delete("/{schedule_id}", status_code=204)
    async def delete_schedule(owner: Owner, schedule_id: str) -> None:
        """Stop the schedule. The jobs that it has started stay."""
        await schedules.delete(owner, schedule_id)

    return router
