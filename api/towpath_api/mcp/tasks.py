"""MCP's tasks extension. An MCP task is a whole job, under the job's id, so nothing more is stored."""

from contextlib import suppress

from pydantic import BaseModel

from towpath.models.job import Job
from towpath_api.errors import Conflict
from towpath_api.mcp.forms import answer_in, form_for
from towpath_api.mcp.tools import Json, McpCaller, digest, result_of

EXTENSION = "io.modelcontextprotocol/tasks"
POLL_MILLISECONDS = 2_000


def wire(model: BaseModel) -> Json:
    return model.model_dump(mode="json", by_alias=True, exclude_none=True)


async def created(caller: McpCaller, job_id: str) -> Json:
    return _task(caller.view(await caller.jobs.snapshot(caller.owner, job_id))) | {"resultType": "task"}


async def get(caller: McpCaller, job_id: str, *, forms: bool) -> Json:
    """To a client that cannot show `forms`, a job that needs input is still working, and its message says why."""
    job = caller.view(await caller.jobs.snapshot(caller.owner, job_id))
    task = _task(job)
    if task["status"] == "completed":
        result = result_of(digest(job), failed=job.status == "failed")
        return task | {"result": {"resultType": "complete", **wire(result)}}
    if job.requests and forms:
        asked = {each.id: {"method": "elicitation/create", "params": form_for(each)} for each in job.requests}
        return task | {"status": "input_required", "inputRequests": asked}
    return task


async def update(caller: McpCaller, job_id: str, responses: dict[str, Json]) -> Json:
    """A response to a request that is no longer open is ignored, as the extension asks."""
    for request in await caller.jobs.requests(caller.owner, job_id):
        if (value := answer_in(request, responses.get(request.id, {}))) is not None:
            with suppress(Conflict):
                await caller.jobs.answer(caller.owner, job_id, request.id, value, by=caller.name)
    return {}


async def cancel(caller: McpCaller, job_id: str) -> Json:
    with suppress(Conflict):  # it ended first
        await caller.jobs.cancel(caller.owner, job_id, by=caller.name)
    return {}


def _task(job: Job) -> Json:
    """The extension keeps `failed` for protocol errors: a failed job is completed, with a result that is an error."""
    return {
        "taskId": job.id,
        "status": "cancelled" if job.status == "cancelled" else "completed" if job.finished else "working",
        "statusMessage": f"{job.activity} {job.url}",
        "createdAt": job.created_at.isoformat(),
        "lastUpdatedAt": (job.updated_at or job.created_at).isoformat(),
        "ttlMs": None,
        "pollIntervalMs": POLL_MILLISECONDS,
    }
