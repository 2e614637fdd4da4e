"""The tools that an assistant is given, whichever revision of MCP it speaks."""

import heapq
import json
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from itertools import accumulate
from typing import Any, Literal

import httpx
from mcp.types import CallToolResult, TextContent, Tool, ToolAnnotations
from pydantic import Field, JsonValue, ValidationError

from towpath.models.job import Job, JobSummary, Status
from towpath.models.spec import JobSpec, Strict, Text
from towpath.models.table import RowStatus
from towpath_api.auth.caller import Caller
from towpath_api.auth.roles import check_change, may_change
from towpath_api.errors import NotFound, Problem
from towpath_api.http.problems import invalid
from towpath_api.jobs.file_text import file_text
from towpath_api.jobs.jobs import Jobs
from towpath_api.jobs.listing import JobQuery
from towpath_api.jobs.tables import RowQuery
from towpath_api.jobs.task_listing import page_of_tasks
from towpath_api.state.snapshot import JobSnapshot

Json = dict[str, Any]

INSTRUCTIONS = (
    "Towpath runs agent jobs that take minutes or days. Start one with submit_job, give the user its url, and "
    "follow it with get_job. When its status is needs_input, put its requests to the user and pass on the answers. "
    "When its outcome is partial, tell the user its gaps. "
    "To ask one question of many files or rows, give submit_job a map, and read its table with get_rows."
)
SHOWN_TASKS = 30
SHOWN_DECISIONS = 10
PAGE_CHARS = 40_000


@dataclass(frozen=True)
class McpCaller:
    """Who is calling, and at which address."""

    jobs: Jobs
    who: Caller
    base_url: str

    @property
    def owner(self) -> str:
        return self.who.owner

    @property
    def name(self) -> str | None:
        return self.who.name

    @property
    def tools(self) -> list[Tool]:
        """A viewer is offered only those that read."""
        return [tool for tool in LISTED if may_change(self.who) or TOOLS[tool.name][1].readOnlyHint]

    def view(self, snapshot: JobSnapshot) -> Job:
        """The job with a few of its tasks. Those that went wrong come first."""
        tasks = heapq.nsmallest(SHOWN_TASKS, snapshot.tasks.values(), key=lambda task: task.error is None)
        return self.jobs.view(snapshot, tasks).model_copy(update={"url": f"{self.base_url}/jobs/{snapshot.job.id}"})


def digest(job: Job) -> Json:
    """A job in few enough words for a model's context."""
    kept = {*JobSummary.model_fields, "task_counts", "requests", "result", "gaps", "estimate", "warnings"}
    fields = {"id", "plan_id", "worker", "status", "outcome", "activity", "error", "result_file"}
    listed = [task.model_dump(include=fields) | {"description": task.description[:200]} for task in job.tasks]
    brief = {"type", "by", "at", "task_id", "tool"}
    decided = [
        each.model_dump(mode="json", include=brief, exclude_none=True) for each in job.decisions[-SHOWN_DECISIONS:]
    ]
    return job.model_dump(mode="json", include=kept) | {
        "prompt": job.prompt[:1_000],
        "tasks": listed,
        "decisions": decided,
    }


class SubmitJob(JobSpec):
    """Start a background job. It is stored before this returns, and goes on without you. Only `prompt` is needed."""

    idempotency_key: str | None = Field(None, max_length=255, description="Sent again, it gives the first job.")

    async def run(self, caller: McpCaller) -> Json:
        spec = JobSpec.model_validate(self.model_dump(exclude_unset=True, exclude={"idempotency_key"}))
        key = self.idempotency_key
        snapshot = await caller.jobs.submit(
            caller.owner, spec, idempotency_key=key, base_url=caller.base_url, by=caller.name
        )
        return digest(caller.view(snapshot))


class GetJob(Strict):
    """How a job stands: its status, its open requests and, once it has succeeded, its result."""

    job_id: str
    wait_seconds: float = Field(0, ge=0, le=50, description="Hold the answer until the job ends or needs input.")
    task_status: Status | None = Field(None, description="List only tasks with this status, a page at a time.")
    task_cursor: str | None = Field(None, description="The `next_task_cursor` of the page before.")

    async def run(self, caller: McpCaller) -> Json:
        snapshot, deadline = await caller.jobs.snapshot(caller.owner, self.job_id), time.monotonic() + self.wait_seconds
        while snapshot.job.status in ("queued", "running") and (left := deadline - time.monotonic()) > 0:
            snapshot = await caller.jobs.next_after(caller.owner, self.job_id, snapshot.job.revision, left)
        job = caller.view(snapshot)
        if not (self.task_status or self.task_cursor):
            return digest(job)
        page = page_of_tasks(snapshot, self.task_status, SHOWN_TASKS, self.task_cursor)
        return digest(job.model_copy(update={"tasks": page.items})) | {"next_task_cursor": page.next}


class GetRows(Strict):
    """A page of a map's table, while it runs and after. Each row has its cells, data, evidence and error."""

    job_id: str
    status: RowStatus | None = None
    limit: int = Field(50, ge=1, le=1_000, description="A page of long rows has fewer.")
    cursor: str | None = Field(None, description="The `next` of the page before.")
    task: str | None = Field(None, description="A map task's id. By default the job's own map, or its newest.")

    async def run(self, caller: McpCaller) -> Json:
        query = RowQuery(self.status, self.limit, self.cursor, self.task)
        found = await caller.jobs.tables.rows(await caller.jobs.snapshot(caller.owner, self.job_id), query)
        sizes = accumulate(len(row.model_dump_json()) for row in found.items)
        if (fitting := max(sum(size <= PAGE_CHARS for size in sizes), 1)) < len(found.items):
            found.items, found.next = found.items[:fitting], str(found.items[fitting].index)
        return found.model_dump(mode="json")


class ListJobs(Strict):
    """The user's jobs, newest first."""

    status: Status | None = None
    query: str = Field("", max_length=500, description="Words of the prompt, or the start of an id.")
    limit: int = Field(20, ge=1, le=200)
    cursor: str | None = Field(None, description="The `next` of the page before.")

    async def run(self, caller: McpCaller) -> Json:
        found = await caller.jobs.search(caller.owner, JobQuery(self.status, self.query, {}, self.limit, self.cursor))
        for item in found.items:
            item.url = f"{caller.base_url}/jobs/{item.id}"
        return found.model_dump(mode="json")


class AnswerRequest(Strict):
    """Pass on the user's answer to one of a job's open requests."""

    job_id: str
    request_id: str
    value: JsonValue = Field(description='An approval takes {"decisions": [{"type": "approve"}]}, one per action.')

    async def run(self, caller: McpCaller) -> Json:
        return digest(
            caller.view(
                await caller.jobs.answer(caller.owner, self.job_id, self.request_id, self.value, by=caller.name)
            )
        )


class SteerJob(Strict):
    """Send a live job's supervisor a further instruction."""

    job_id: str
    text: Text = Field(max_length=20_000)

    async def run(self, caller: McpCaller) -> Json:
        return digest(caller.view(await caller.jobs.send(caller.owner, self.job_id, self.text, by=caller.name)))


class CancelJob(Strict):
    """Stop a job and every task in it."""

    job_id: str

    async def run(self, caller: McpCaller) -> Json:
        return digest(caller.view(await caller.jobs.cancel(caller.owner, self.job_id, by=caller.name)))


class RetryJob(Strict):
    """Go on with a job that failed, was cancelled or has a partial outcome. What succeeded is kept."""

    job_id: str

    async def run(self, caller: McpCaller) -> Json:
        return digest(caller.view(await caller.jobs.retry(caller.owner, self.job_id, by=caller.name)))


class ReadJobFile(Strict):
    """The text of a file that a job names, such as `outputs/report.md`, with its warnings. It may come in parts."""

    job_id: str
    path: str
    offset: int = Field(0, ge=0, description="The `next_offset` of the part before.")

    async def run(self, caller: McpCaller) -> Json:
        found = await file_text(await caller.jobs.files(caller.owner, self.job_id), self.path)
        if (text := found.text) is None:
            raise NotFound(f"The job has no text for {found.path!r}. {' '.join(found.warnings)}")
        part = _page(text, self.offset)
        return part | {"warnings": found.warnings} if found.warnings else part


class ReadJobPart(Strict):
    """The whole of one key of a job, as JSON text. It may come in parts."""

    job_id: str
    key: Literal["result", "requests", "gaps", "warnings", "error", "metadata"]
    offset: int = Field(0, ge=0, description="The `next_offset` of the part before.")

    async def run(self, caller: McpCaller) -> Json:
        job = caller.jobs.view(await caller.jobs.snapshot(caller.owner, self.job_id), tasks=())
        value = job.model_dump(mode="json", include={str(self.key)})[self.key]
        return _page(json.dumps(value, ensure_ascii=False), self.offset)


def _page(text: str, offset: int) -> Json:
    end = offset + PAGE_CHARS
    return {"text": text[offset:end], "next_offset": end if end < len(text) else None}


class ListWorkers(Strict):
    """The workers that a job's `tasks` and `each` may name."""

    async def run(self, caller: McpCaller) -> Json:
        return {"items": [worker.model_dump(mode="json") for worker in await caller.jobs.workers()]}


READS = ToolAnnotations(readOnlyHint=True)
ADDS = ToolAnnotations(destructiveHint=False)
TOOLS: dict[str, tuple[Any, ToolAnnotations]] = {
    "submit_job": (SubmitJob, ADDS),
    "get_job": (GetJob, READS),
    "get_rows": (GetRows, READS),
    "list_jobs": (ListJobs, READS),
    "answer_request": (AnswerRequest, ToolAnnotations(destructiveHint=True)),  # it may approve anything
    "steer_job": (SteerJob, ADDS),
    "cancel_job": (CancelJob, ToolAnnotations(destructiveHint=True, idempotentHint=True)),
    "retry_job": (RetryJob, ADDS),
    "read_job_file": (ReadJobFile, READS),
    "read_job_part": (ReadJobPart, READS),
    "list_workers": (ListWorkers, READS),
}
LISTED = [
    Tool(name=name, description=model.__doc__, inputSchema=model.model_json_schema(), annotations=hints)
    for name, (model, hints) in TOOLS.items()
]


async def call_tool(caller: McpCaller, name: str, arguments: Json) -> CallToolResult:
    """A refusal is a result, so that the model can read it and try again."""
    try:
        if name not in TOOLS:
            raise NotFound(f"There is no tool named {name[:100]!r}.")
        if not TOOLS[name][1].readOnlyHint:
            check_change(caller.who)
        run: Callable[[McpCaller], Awaitable[Json]] = TOOLS[name][0].model_validate(arguments).run
        return result_of(await run(caller))
    except ValidationError as error:
        text = invalid(error.errors()).detail
    except Problem as problem:
        text = problem.detail
    except httpx.HTTPError:
        text = "The host cannot serve jobs just now. Try again."
    return CallToolResult(content=[TextContent(type="text", text=text)], isError=True)


def result_of(value: Json, *, failed: bool = False) -> CallToolResult:
    text = TextContent(type="text", text=json.dumps(value, ensure_ascii=False))
    return CallToolResult(content=[text], structuredContent=value, isError=failed)
