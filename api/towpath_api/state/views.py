"""A job's record as the API shows it."""

from collections import Counter
from collections.abc import Iterable
from datetime import UTC, datetime
from typing import Any

from towpath.models.approval import Approval
from towpath.models.job import (
    FINAL,
    CompactionRequest,
    Event,
    InputRequest,
    Job,
    JobSummary,
    Progress,
    SentMessage,
    Status,
    Task,
)
from towpath_api.state import provider_waits
from towpath_api.state.snapshot import JobSnapshot
from towpath_api.state.stages import waiting_for
from towpath_api.state.transitions import WAITING_NOTES
from towpath_store.decisions import decisions_of
from towpath_store.job_record import JobRecord
from towpath_store.task_record import TaskRecord

WAITING_FOR: dict[tuple[str, str | None], str] = {
    ("waiting", WAITING_NOTES["parked"]): "tasks",
    ("waiting", WAITING_NOTES["asking"]): "input",
}


def summary_of(job: JobRecord) -> JobSummary:
    return JobSummary(**_common(job), prompt=job.prompt)


def job_of(snapshot: JobSnapshot, request_seconds: float, tasks: Iterable[TaskRecord] | None = None) -> Job:
    """The job with the tasks that are given, and by default with all."""
    job, supervisor, gate_result = snapshot.job, snapshot.job.supervisor, snapshot.gate_result
    receipt = gate_result.receipt if gate_result and job.status == "succeeded" else None
    refused = gate_result if gate_result and not receipt else None
    return Job(
        **_common(job),
        prompt=snapshot.job_request.spec.prompt,
        tasks=[task_of(record, job) for record in (snapshot.tasks.values() if tasks is None else tasks)],
        task_counts=task_counts(snapshot),
        requests=[
            request for record in snapshot.active if record.questions for request in _requests(record, request_seconds)
        ],
        result=receipt.result if receipt else None,
        gaps=receipt.gaps if receipt else [],
        draft=refused.draft if refused else None,
        checks=receipt.checks if receipt else refused.checks if refused else [],
        model=job.model,
        is_map=snapshot.job_request.spec.map is not None,
        estimate=job.estimate,
        limits=job.limits,
        seconds_used=round(job.seconds, 3),
        updated_at=_moment(job.updated_at),
        after=snapshot.job_request.spec.after,
        warnings=snapshot.job_request.warnings,
        plan=supervisor.plan,
        messages=[
            SentMessage(at=_moment(sent.at), text=sent.text, by=sent.by) for sent in job.inbox if sent.kind == "message"
        ],
        decisions=decisions_of(job, snapshot.tasks.values()),
        timeline=_timeline(supervisor),
        compactions=supervisor.compactions,
        compaction_request=_compaction_request(job),
        notify=snapshot.job_request.spec.notify,
        webhook_attempts=job.webhook_attempts,
    )


def task_counts(snapshot: JobSnapshot) -> dict[str, int]:
    """How many tasks have each status. A status that none has is left out."""
    index = snapshot.index
    counts = Counter(
        {phase: index.phases[phase] for phase in sorted(FINAL)} | {"queued": len(index.backlog) + index.waiting}
    )
    counts.update(status_of(record) for record in snapshot.active[1:] if record.open and not record.waits)
    return dict(+counts)


def task_of(record: TaskRecord, job: JobRecord) -> Task:
    waiting = "waiting for its own tasks" if record.phase == "parked" else None
    if record.waits:
        waiting = waiting_for(record)
    if wait := provider_waits.current(record):
        waiting = provider_waits.describe(wait)
    recoveries = (at for at, kind, _ in record.timeline if kind == "recovery")
    return Task(
        id=record.id,
        worker=record.worker,
        description=record.description,
        status=status_of(record),
        attempts=record.attempts,
        activity=record.blocked_reason or waiting or record.activity,
        result=record.result,
        error=record.error.message if record.error else None,
        result_file=record.result_file,
        inputs=record.inputs,
        parent_id=None if record.parent == job.id else record.parent,
        plan_id=record.plan_id,
        needs=list(record.needs),
        outcome=None if record.phase != "succeeded" else "partial" if record.partial else "complete",
        host=record.url,
        progress=record.progress,
        usage=record.usage,
        last_seen_at=_moment(max(record.seen_at or 0, record.phase_started_at, *recoveries)) if record.run_id else None,
        provider_wait=wait,
        timeline=_timeline(record),
        compactions=record.compactions,
    )


def _common(job: JobRecord) -> dict[str, Any]:
    return {
        "id": job.id,
        "url": job.page_url,
        "metadata": job.metadata,
        "submitted_by": job.submitted_by,
        "status": job.status,
        "outcome": job.outcome,
        "activity": job.activity,
        "created_at": _moment(job.created_at),
        "finished_at": _moment(job.finished_at) if job.finished_at else None,
        "progress": job.progress,
        "rows": job.rows,
        "usage": job.usage,
        "error": job.error,
        "revision": job.revision,
        "provider_wait": job.provider_wait,
        "reading": Progress(done=job.reading.done, total=job.reading.total) if job.reading and job.open else None,
    }


def status_of(record: TaskRecord) -> Status:
    match record.phase:
        case "asking":
            return "needs_input"
        case "running" | "parked":
            return "queued" if record.awaiting_slot or (record.blocked_reason and record.run_id is None) else "running"
        case phase:
            return phase


def _requests(record: TaskRecord, request_seconds: float) -> list[InputRequest]:
    return [
        InputRequest(
            id=question.id,
            task_id=record.id if record.parent else None,
            value=question.value,
            kind="approval" if Approval.of(question.value) else "question",
            response_schema=question.response_schema,
            expires_at=_moment(question.asked_at + request_seconds),
        )
        for question in record.questions
        if question.interrupt_id not in record.answers
    ]


def _compaction_request(job: JobRecord) -> CompactionRequest | None:
    asked_at, handled = job.compaction_asked_at, job.supervisor.compaction_request
    if asked_at is None or (handled and handled.at >= asked_at):
        return handled
    return CompactionRequest(at=asked_at, outcome="pending") if job.open else None


def _timeline(record: TaskRecord) -> list[Event]:
    events = [
        Event(at=_moment(at), kind=kind, note=note, waiting_for=WAITING_FOR.get((kind, note)))
        for at, kind, note in record.timeline
    ]
    for each in record.compactions:
        events.append(
            Event(at=each.at, kind="compaction", note=f"{each.tokens_before:,} to {each.tokens_after:,} tokens")
        )
    return sorted(events, key=lambda event: event.at)


def _moment(seconds: float) -> datetime:
    return datetime.fromtimestamp(seconds, UTC)
