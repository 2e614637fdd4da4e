"""A job's record as the API shows it."""

from datetime import UTC, datetime
from typing import Any

from towpath.models.job import Event, InputRequest, Job, JobSummary, SentMessage, Status, Task
from towpath_api.state import provider_waits
from towpath_api.state.answers import is_approval
from towpath_api.state.snapshot import Book
from towpath_store.job_record import Head
from towpath_store.task_record import Entry


def summary_of(head: Head) -> JobSummary:
    return JobSummary(**_common(head), prompt=head.prompt)


def job_of(book: Book, request_seconds: float) -> Job:
    head, supervisor, verdict = book.head, book.head.supervisor, book.verdict
    receipt = verdict.receipt if verdict and head.status == "succeeded" else None
    refused = verdict if verdict and not receipt else None
    return Job(
        **_common(head),
        prompt=book.brief.spec.prompt,
        tasks=[task_of(entry, head) for entry in book.tasks.values()],
        requests=[
            request for entry in book.entries if entry.questions for request in _requests(entry, request_seconds)
        ],
        result=receipt.result if receipt else None,
        draft=refused.draft if refused else None,
        checks=receipt.checks if receipt else refused.checks if refused else [],
        model=head.model,
        limits=head.limits,
        seconds_used=round(head.seconds, 3),
        updated_at=_moment(head.updated_at),
        after=book.brief.spec.after,
        warnings=book.brief.warnings,
        plan=supervisor.plan,
        messages=[SentMessage(at=_moment(note.at), text=note.text) for note in head.inbox if note.kind == "message"],
        timeline=_timeline(supervisor),
        compactions=supervisor.compactions,
        webhook_attempts=head.webhook_attempts,
    )


def task_of(entry: Entry, head: Head) -> Task:
    waiting = "waiting for its own tasks" if entry.phase == "parked" else None
    if wait := provider_waits.current(entry):
        waiting = provider_waits.describe(wait)
    recoveries = (at for at, kind, _ in entry.timeline if kind == "recovery")
    return Task(
        id=entry.id,
        worker=entry.worker,
        description=entry.description,
        status=_status(entry),
        attempts=entry.attempts,
        activity=entry.trouble or waiting or entry.activity,
        result=entry.result,
        error=entry.error.message if entry.error else None,
        result_file=entry.result_file,
        inputs=entry.inputs,
        parent_id=None if entry.parent == head.id else entry.parent,
        host=entry.url,
        progress=entry.progress,
        usage=entry.usage,
        last_seen_at=_moment(max(entry.seen_at or 0, entry.since, *recoveries)) if entry.run_id else None,
        provider_wait=wait,
        timeline=_timeline(entry),
        compactions=entry.compactions,
    )


def _common(head: Head) -> dict[str, Any]:
    return {
        "id": head.id,
        "url": head.page_url,
        "metadata": head.metadata,
        "status": head.status,
        "activity": head.activity,
        "created_at": _moment(head.created_at),
        "finished_at": _moment(head.finished_at) if head.finished_at else None,
        "progress": head.progress,
        "usage": head.usage,
        "error": head.error,
        "revision": head.revision,
        "provider_wait": head.provider_wait,
    }


def _status(entry: Entry) -> Status:
    match entry.phase:
        case "asking":
            return "needs_input"
        case "running" | "parked":
            return "queued" if entry.pending or (entry.trouble and entry.run_id is None) else "running"
        case phase:
            return phase


def _requests(entry: Entry, request_seconds: float) -> list[InputRequest]:
    return [
        InputRequest(
            id=question.id,
            task_id=entry.id if entry.parent else None,
            value=question.value,
            kind="approval" if is_approval(question.value) else "question",
            response_schema=question.response_schema,
            expires_at=_moment(question.asked_at + request_seconds),
        )
        for question in entry.questions
        if question.interrupt_id not in entry.answers
    ]


def _timeline(entry: Entry) -> list[Event]:
    events = [Event(at=_moment(at), kind=kind, note=note) for at, kind, note in entry.timeline]
    for each in entry.compactions:
        events.append(
            Event(at=each.at, kind="compaction", note=f"{each.tokens_before:,} to {each.tokens_after:,} tokens")
        )
    return sorted(events, key=lambda event: event.at)


def _moment(seconds: float) -> datetime:
    return datetime.fromtimestamp(seconds, UTC)
