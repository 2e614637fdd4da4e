"""Every operation on jobs, written once for both clients."""

import math
import time
from collections.abc import Mapping
from functools import partial
from itertools import count
from pathlib import Path
from typing import Any, Generic, Literal, TypeVar, Unpack, get_args

import httpx

from towpath._client.base import BaseClient, key_header, segment, subpath
from towpath._client.retries import exchange, pause_after
from towpath._client.sans_io import Operation, Request, RunInThread, Sleep, Steps
from towpath._client.upload import UPLOAD_SECONDS, Inputs, JobOptions, LocalPath, MultipartBody, checked
from towpath.errors import Invalid, RateLimited, Unavailable, Unreachable, WaitTimeout
from towpath.models.approval import Approval
from towpath.models.job import Job, JobList, Status, TaskChoice, TaskDetail, TaskList, Worker, WorkerList
from towpath.models.result import FileInfo, FileList, FileText, Receipt
from towpath.models.spec import JobSpec, Limits
from towpath.models.table import RowList, RowStatus, TableFormat

J = TypeVar("J", bound=Job)
POLL_SECONDS = 25.0
TABLE_SECONDS = 600.0
"""The server builds a table when it is asked for one."""


class JobOperations(BaseClient, Generic[J]):
    """`J` is the kind of job handle that a client returns."""

    timeout: float
    patience: float

    def _handle(self, response: httpx.Response) -> J:
        raise NotImplementedError

    # Submitting and following

    @Operation
    def submit(
        self, prompt: str, inputs: Inputs = (), *, idempotency_key: str | None = None, **options: Unpack[JobOptions]
    ) -> Steps[J]:
        """Store a job and return at once. Every try carries one idempotency key, so a retry never doubles it."""
        form = MultipartBody(
            checked(JobSpec, {"prompt": prompt, **options}).model_dump_json(exclude_unset=True), inputs
        )
        yield RunInThread(form.find_files)
        headers = {"Content-Type": form.content_type, "Idempotency-Key": key_header(idempotency_key)}
        settings: dict[str, Any] = {
            "headers": headers,
            "timeout": httpx.Timeout(max(self.timeout, UPLOAD_SECONDS), connect=self.timeout),
        }
        return self._handle((yield from self._call("POST", "/v1/jobs", repeatable=True, body=form, **settings)))

    @Operation
    def get(self, job_id: str, *, tasks: Literal["all", "none"] = "all") -> Steps[J]:
        """The job as it stands. With `tasks="none"` its `tasks` is empty, which suits a large job."""
        return self._handle((yield from self._call("GET", _job(job_id), params=_choice(tasks))))

    @Operation
    def wait(self, job_id: str, timeout: float | None = None, *, tasks: Literal["all", "none"] = "all") -> Steps[J]:
        """The job once it has ended or needs input. Raises `WaitTimeout` after `timeout` seconds."""
        deadline = time.monotonic() + (math.inf if timeout is None else timeout)
        while True:
            job = self._handle((yield from self._poll(job_id, deadline, {}, _choice(tasks))))
            if job.finished or job.status == "needs_input":
                return job
            if time.monotonic() >= deadline:
                raise WaitTimeout(job)

    @Operation
    def next_change(
        self, job_id: str, revision: int, timeout: float | None = None, *, tasks: TaskChoice = "all"
    ) -> Steps[J | None]:
        """The job once it has left `revision`, or None if it has not after `timeout` seconds.

        With `tasks="changed"` it holds only the tasks that have changed since that revision.
        """
        deadline = time.monotonic() + (math.inf if timeout is None else timeout)
        headers, query = {"If-None-Match": f'"{revision}"'}, _choice(tasks, revision)
        while True:
            response = yield from self._poll(job_id, deadline, headers, query)
            if response.status_code != 304:
                return self._handle(response)
            if time.monotonic() >= deadline:
                return None

    @Operation
    def next_after(self, known: Job, timeout: float | None = None) -> Steps[J | None]:
        """As `next_change`, with every task. Those that `known` has, and that have not changed, are not sent again."""
        next_change = partial(JobOperations.next_change.steps, self, known.id)
        whole = len(known.tasks) >= known.progress.total
        job: J | None = yield from next_change(known.revision, timeout, tasks="changed" if whole else "all")
        if job is None or not whole:
            return job
        if job.created_at != known.created_at or job.revision < known.revision:  # submitted again, or restored
            job = yield from next_change(-1, timeout)
        else:
            job.tasks = list({task.id: task for task in [*known.tasks, *job.tasks]}.values())
        return job

    # Reading

    @Operation
    def list_jobs(
        self,
        *,
        status: Status | None = None,
        q: str | None = None,
        metadata: Mapping[str, object] | None = None,
        limit: int = 50,
        cursor: str | None = None,
    ) -> Steps[JobList]:
        """One page, newest first. `q` is words of the prompt or the start of an id; `cursor` is a page's `next`."""
        query = {"status": status, "q": q, "limit": limit, "cursor": cursor}
        filters = {f"metadata.{key}": value for key, value in (metadata or {}).items()}
        return self._read(JobList, "/v1/jobs", params={k: v for k, v in (query | filters).items() if v is not None})

    @Operation
    def list_tasks(
        self, job_id: str, *, status: Status | None = None, limit: int = 100, cursor: str | None = None
    ) -> Steps[TaskList]:
        """One page of the job's tasks, in the order of their launch. `cursor` is a page's `next`."""
        query = {"status": status, "limit": limit, "cursor": cursor}
        return self._read(TaskList, f"{_job(job_id)}/tasks", params={k: v for k, v in query.items() if v is not None})

    @Operation
    def task(self, job_id: str, task_id: str) -> Steps[TaskDetail]:
        """One task with its transcript. The job's own id gives the supervisor's."""
        return self._read(TaskDetail, _job(job_id, task_id))

    @Operation
    def receipt(self, job_id: str, *, digest: str | None = None) -> Steps[Receipt]:
        """The proof of delivery, or by its `digest` one that a retry replaced. Raises `NotFound` if there is none."""
        return self._read(Receipt, f"{_job(job_id)}/receipt", params={"digest": digest} if digest else {})

    @Operation
    def files(self, job_id: str) -> Steps[list[FileInfo]]:
        """Every file of the job. Paths start with `inputs/`, `web/`, `tasks/` or `outputs/`."""
        return (yield from self._read(FileList, f"{_job(job_id)}/files")).items

    @Operation
    def read_file(self, job_id: str, path: str) -> Steps[bytes]:
        """One file, in memory."""
        return (yield from self._call("GET", f"{_job(job_id)}/files/{subpath(path)}")).content

    @Operation
    def read_text(self, job_id: str, path: str) -> Steps[FileText]:
        """One file's text as agents read it, with its warnings. Raises `Conflict` until the job has read it."""
        return self._read(FileText, f"{_job(job_id)}/text/{subpath(path)}")

    @Operation
    def download(self, job_id: str, path: str, target: LocalPath) -> Steps[Path]:
        """Stream one file to the local file `target`, which appears whole or not at all."""
        yield from self._call("GET", f"{_job(job_id)}/files/{subpath(path)}", save_to=Path(target))
        return Path(target)

    @Operation
    def rows(
        self,
        job_id: str,
        *,
        status: RowStatus | None = None,
        limit: int = 100,
        cursor: str | None = None,
        task: str | None = None,
    ) -> Steps[RowList]:
        """One page of a map's rows. `cursor` is a page's `next`, and `task` picks one of several maps."""
        query = {"status": status, "limit": limit, "cursor": cursor, "task": task}
        return self._read(RowList, f"{_job(job_id)}/rows", params={k: v for k, v in query.items() if v is not None})

    @Operation
    def download_table(self, job_id: str, target: LocalPath, *, task: str | None = None) -> Steps[Path]:
        """Save a map's table as it stands, in the format that the suffix of `target` names."""
        if (kind := Path(target).suffix.lower().removeprefix(".")) not in get_args(TableFormat):
            raise Invalid(422, f"A table is saved as .csv, .xlsx or .jsonl, and {str(target)!r} is none of these.")
        options: dict[str, Any] = {
            "params": {"task": task} if task else {},
            "timeout": max(self.timeout, TABLE_SECONDS),
        }
        yield from self._call("GET", f"{_job(job_id)}/table.{kind}", save_to=Path(target), **options)
        return Path(target)

    @Operation
    def workers(self) -> Steps[list[Worker]]:
        """The workers that tasks can be given to."""
        return (yield from self._read(WorkerList, "/v1/workers")).items

    # Controlling

    @Operation
    def cancel(self, job_id: str, task_id: str | None = None) -> Steps[J]:
        """Cancel the job, or one task of it."""
        return self._handle((yield from self._call("POST", f"{_job(job_id, task_id)}/cancel", repeatable=True)))

    @Operation
    def retry(
        self, job_id: str, task_id: str | None = None, *, limits: Limits | Mapping[str, float] | None = None
    ) -> Steps[J]:
        """Go on with a failed or cancelled job, or one task of it. Only the limits that are given change."""
        body = {"limits": checked(Limits, limits).model_dump(exclude_unset=True)} if limits else {}
        return self._change(f"{_job(job_id, task_id)}/retry", body)

    @Operation
    def send(self, job_id: str, text: str) -> Steps[J]:
        """Steer a live job. The supervisor reads the message before its next model call."""
        return self._change(f"{_job(job_id)}/messages", {"text": text})

    @Operation
    def answer(self, job_id: str, request_id: str, value: Any) -> Steps[J]:
        """Answer one of `job.requests`. An approval takes `{"decisions": [{"type": "approve"}]}`."""
        return self._change(f"{_job(job_id)}/requests/{segment(request_id)}", {"value": value})

    @Operation
    def approve(self, job_id: str, request_id: str) -> Steps[J]:
        """Approve every action of an approval in `job.requests`."""
        return self._decide(job_id, request_id, {"type": "approve"})

    @Operation
    def reject(self, job_id: str, request_id: str, reason: str | None = None) -> Steps[J]:
        """Reject every action of an approval in `job.requests`. The agent is told the reason."""
        return self._decide(job_id, request_id, {"type": "reject"} | ({"message": reason} if reason else {}))

    @Operation
    def compact(self, job_id: str) -> Steps[J]:
        """Have the supervisor summarise its history."""
        return self._change(f"{_job(job_id)}/compact", None)

    @Operation
    def share(self, job_id: str, seconds: int | None = None) -> Steps[str]:
        """A link that lets anyone read the job's page for that long; a week by default."""
        response = yield from self._call("POST", f"{_job(job_id)}/share", repeatable=True, json={"seconds": seconds})
        return str(response.json()["url"])

    @Operation
    def unshare(self, job_id: str) -> Steps[None]:
        """End every link to the job."""
        yield from self._call("DELETE", f"{_job(job_id)}/share")

    @Operation
    def delete(self, job_id: str) -> Steps[None]:
        """Cancel the job if it is live, and remove it with its tasks and files."""
        yield from self._call("DELETE", _job(job_id))

    def _decide(self, job_id: str, request_id: str, decision: dict[str, str]) -> Steps[J]:
        job = yield from self._read(Job, _job(job_id), params=_choice("none"))
        request = next((each for each in job.requests if each.id == request_id), None)
        approval = Approval.of(request.value) if request else None
        if request and not approval:
            raise Invalid(422, "That request is a question, not an approval. Give it an answer.")
        # For a request that is not open, the server says whether it was answered or never existed.
        decisions = [decision] * (len(approval.actions) if approval else 1)
        return (yield from JobOperations.answer.steps(self, job_id, request_id, Approval.answer(decisions)))

    def _change(self, path: str, body: object) -> Steps[J]:
        return self._handle((yield from self._call("POST", path, json=body)))

    def _poll(
        self, job_id: str, deadline: float, headers: dict[str, str], query: dict[str, str]
    ) -> Steps[httpx.Response]:
        """One long poll. It keeps trying an unreachable server for up to `patience` seconds."""
        give_up = math.inf
        for attempt in count():
            hold = max(min(deadline - time.monotonic(), POLL_SECONDS), 0)
            options = {"params": {"wait": f"{hold:.3f}", **query}, "headers": headers, "timeout": self.timeout + hold}
            try:
                return (yield from exchange(Request("GET", _job(job_id), options), retries=0, repeatable=True))
            except (Unreachable, Unavailable, RateLimited) as error:
                give_up = min(give_up, deadline, time.monotonic() + self.patience)
                if (left := give_up - time.monotonic()) <= 0:
                    raise
                yield Sleep(min(pause_after(error, attempt).seconds, left))
        raise AssertionError


def _choice(tasks: TaskChoice, since: int = 0) -> dict[str, str]:
    if tasks == "changed":
        return {"tasks": tasks, "since": str(max(since, 0))}
    return {} if tasks == "all" else {"tasks": tasks}


def _job(job_id: str, task_id: str | None = None) -> str:
    return f"/v1/jobs/{segment(job_id)}" + ("" if task_id is None else f"/tasks/{segment(task_id)}")
