"""Routes that submit and control jobs. Each answers with the job, once the change is stored."""

from typing import Annotated

from fastapi import APIRouter, Header, Request, Response
from pydantic import Field, JsonValue

from towpath.models.job import Job
from towpath.models.spec import JobSpec, Limits, Strict
from towpath_api.auth.dependencies import Author, Owner
from towpath_api.http.base_url import base_url
from towpath_api.http.message_body import Steer
from towpath_api.http.problems import PROBLEMS, ProblemRoute
from towpath_api.http.submission_body import described_body, submitted
from towpath_api.jobs.jobs import Jobs
from towpath_api.rest.job_json import Renderer


class Retry(Strict):
    limits: Limits | None = Field(
        None, description="Only the limits that are given change.", examples=[{"max_tokens": 2_000_000}]
    )


class Answer(Strict):
    value: JsonValue = Field(examples=["Use the 2024 figures.", {"decisions": [{"type": "approve"}]}])


def job_action_routes(jobs: Jobs, renderer: Renderer) -> APIRouter:
    router = APIRouter(prefix="/v1/jobs", tags=["Jobs"], route_class=ProblemRoute, responses=PROBLEMS)

    @router.post("", status_code=202, response_model=Job, openapi_extra=described_body(JobSpec))
    async def submit_job(
        request: Request,
        owner: Owner,
        by: Author,
        idempotency_key: Annotated[str | None, Header(max_length=255)] = None,
    ) -> Response:
        """Store a job and start it. The same `Idempotency-Key` with the same body gives the first job again."""
        async with submitted(request, JobSpec) as (spec, uploads):
            snapshot = await jobs.submit(
                owner, spec, uploads, idempotency_key=idempotency_key, base_url=base_url(request), by=by
            )
        response = renderer.response(snapshot, request, 202)
        response.headers["Location"] = f"{base_url(request)}/v1/jobs/{snapshot.job.id}"
        return response

    @router.post("/{job_id}/cancel", response_model=Job)
    async def cancel_job(request: Request, owner: Owner, by: Author, job_id: str) -> Response:
        """Cancel the job and every task in it."""
        return renderer.response(await jobs.cancel(owner, job_id, by=by), request)

    @router.post("/{job_id}/retry", response_model=Job)
    async def retry_job(request: Request, owner: Owner, by: Author, job_id: str, body: Retry | None = None) -> Response:
        """Go on with a failed or cancelled job. It keeps its finished tasks."""
        return renderer.response(await jobs.retry(owner, job_id, limits=body.limits if body else None, by=by), request)

    @router.post("/{job_id}/tasks/{task_id}/cancel", response_model=Job)
    async def cancel_task(request: Request, owner: Owner, by: Author, job_id: str, task_id: str) -> Response:
        """Cancel one task. The job goes on."""
        return renderer.response(await jobs.cancel(owner, job_id, task_id, by=by), request)

    @router.post("/{job_id}/tasks/{task_id}/retry", response_model=Job)
    async def retry_task(
        request: Request, owner: Owner, by: Author, job_id: str, task_id: str, body: Retry | None = None
    ) -> Response:
        """Go on with a failed or cancelled task from its last checkpoint."""
        return renderer.response(
            await jobs.retry(owner, job_id, task_id, body.limits if body else None, by=by), request
        )

    @router.post("/{job_id}/messages", status_code=202, response_model=Job)
    async def send_message(request: Request, owner: Owner, by: Author, job_id: str, body: Steer) -> Response:
        """Steer a live job. The supervisor reads the message before its next model call."""
        return renderer.response(await jobs.send(owner, job_id, body.text, by=by), request, 202)

    @router.post("/{job_id}/compact", status_code=202, response_model=Job)
    async def compact_job(request: Request, owner: Owner, job_id: str) -> Response:
        """Have the supervisor summarise its history."""
        return renderer.response(await jobs.compact(owner, job_id), request, 202)

    @router.post("/{job_id}/requests/{request_id}", response_model=Job)
    async def answer_request(
        request: Request, owner: Owner, by: Author, job_id: str, request_id: str, body: Answer
    ) -> Response:
        """Answer a question or an approval. A malformed answer gets 422, and a second one 409."""
        return renderer.response(await jobs.answer(owner, job_id, request_id, body.value, by=by), request)

    @router.delete("/{job_id}", status_code=204)
    async def delete_job(owner: Owner, job_id: str) -> None:
        """Cancel the job if it is live, and remove it with its tasks and files."""
        await jobs.delete(owner, job_id)

    return router
