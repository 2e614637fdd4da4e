"""A job's first revision."""

import secrets

from towpath_api.state.job import settle
from towpath_api.state.snapshot import JobSnapshot, JobUpdate
from towpath_api.state.transitions import request_run
from towpath_store.job_record import JobRecord, JobRequest, ReadingState
from towpath_store.namespaces import JobKey
from towpath_store.task_record import TaskRecord

PROMPT_CHARS = 1_000


def new_job(
    job_key: JobKey,
    owner: str,
    job_request: JobRequest,
    model: str | None,
    now: float,
    *,
    graph_id: str = "supervisor",
    base_url: str = "",
    by: str | None = None,
) -> JobSnapshot:
    """A job whose supervisor has its first run request."""
    spec = job_request.spec
    job = JobRecord(
        id=job_key.job,
        owner=owner,
        submitted_by=by,
        run_secret=secrets.token_hex(16),
        prompt=spec.prompt[:PROMPT_CHARS],
        metadata=spec.metadata,
        model=model,
        chosen_model=spec.model,
        web=spec.web,
        webhook=spec.webhook,
        page_url=f"{base_url}/jobs/{job_key.job}",
        limits=spec.limits,
        supervisor=TaskRecord(id=job_key.job, worker="supervisor", graph_id=graph_id, description=""),
        reading=ReadingState() if job_request.submitted else None,
        created_at=now,
        updated_at=now,
    )
    update = JobUpdate(JobSnapshot(job_key, job, job_request, {}), now)
    request_run(update, update.job.supervisor, "start")
    settle(update)
    return update.finish()[0]
