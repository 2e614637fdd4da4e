"""The forms that control a job. Each stores its change, then sends the browser back to the page."""

from typing import Annotated

from fastapi import APIRouter, Depends, Request, Response

from towpath_api.auth.dependencies import Author, Owner
from towpath_api.errors import Conflict
from towpath_api.http.message_body import Steer
from towpath_api.jobs.jobs import Jobs
from towpath_api.pages.forms import Fields, answer_of, checked, fields_in, limits_of
from towpath_api.pages.templating import page_router, see


async def _posted(request: Request) -> Fields:
    return fields_in(request, await request.form(max_files=0))


Posted = Annotated[Fields, Depends(_posted)]


def job_action_pages(jobs: Jobs) -> APIRouter:
    router = page_router("/jobs/{job_id}")

    @router.post("/cancel")
    async def cancel(request: Request, owner: Owner, by: Author, job_id: str) -> Response:
        await jobs.cancel(owner, job_id, by=by)
        return see(request, f"/jobs/{job_id}")

    @router.post("/retry")
    async def retry(request: Request, owner: Owner, by: Author, job_id: str, fields: Posted) -> Response:
        await jobs.retry(owner, job_id, limits=limits_of(fields), by=by)
        return see(request, f"/jobs/{job_id}")

    @router.post("/tasks/{task_id}/cancel")
    async def cancel_task(request: Request, owner: Owner, by: Author, job_id: str, task_id: str) -> Response:
        await jobs.cancel(owner, job_id, task_id, by=by)
        return see(request, f"/jobs/{job_id}#task-{task_id}")

    @router.post("/tasks/{task_id}/retry")
    async def retry_task(request: Request, owner: Owner, by: Author, job_id: str, task_id: str) -> Response:
        await jobs.retry(owner, job_id, task_id, by=by)
        return see(request, f"/jobs/{job_id}#task-{task_id}")

    @router.post("/messages")
    async def steer(request: Request, owner: Owner, by: Author, job_id: str, fields: Posted) -> Response:
        await jobs.send(owner, job_id, checked(Steer, {"text": fields.get("text", "")}).text, by=by)
        return see(request, f"/jobs/{job_id}#steer")

    @router.post("/compact")
    async def compact(request: Request, owner: Owner, job_id: str) -> Response:
        await jobs.compact(owner, job_id)
        return see(request, f"/jobs/{job_id}#memory")

    @router.post("/requests/{request_id}")
    async def answer(
        request: Request, owner: Owner, by: Author, job_id: str, request_id: str, fields: Posted
    ) -> Response:
        asked = next((each for each in await jobs.requests(owner, job_id) if each.id == request_id), None)
        if asked is None:
            raise Conflict("Your answer was not taken: someone answered first, or the task has ended.")
        await jobs.answer(owner, job_id, request_id, answer_of(asked, fields), by=by)
        return see(request, f"/jobs/{job_id}")

    @router.post("/delete")
    async def delete(request: Request, owner: Owner, job_id: str) -> Response:
        await jobs.delete(owner, job_id)
        return see(request, "/jobs")

    return router
