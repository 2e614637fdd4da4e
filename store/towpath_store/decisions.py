"""Who did what to a job, gathered from its records."""

from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from itertools import zip_longest

from towpath.models.decision import Decision
from towpath_store.job_record import JobRecord
from towpath_store.task_record import TaskRecord


def decisions_of(job: JobRecord, tasks: Iterable[TaskRecord]) -> list[Decision]:
    """Every answer, message, cancel and retry, oldest first."""
    sent = (each for each in job.inbox if each.kind == "message")
    found = [Decision(type="message", by=each.by, at=_moment(each.at), text=each.text) for each in sent]
    for record in (job.supervisor, *tasks):
        if record.decisions or record.controls:
            found += _decisions_on(record)
    return sorted(found, key=lambda decision: decision.at)


def _decisions_on(record: TaskRecord) -> Iterator[Decision]:
    """An approval of several tool calls gives one for each call."""
    task_id = record.id if record.parent else None
    for control in record.controls:
        yield Decision(type=control.kind, by=control.by, at=_moment(control.at), task_id=task_id)
    for answer in record.decisions:
        base = Decision(
            type="answer", by=answer.by, at=_moment(answer.at), task_id=task_id, request_id=answer.request_id
        )
        if not answer.actions:
            yield base
            continue
        for given, tool, asked in zip_longest(answer.value["decisions"], answer.actions, answer.asked):
            kind = given["type"]
            args = given["edited_action"]["args"] if kind == "edit" else None
            text = given.get("message") if kind in ("reject", "respond") else None
            yield base.model_copy(
                update={"type": kind, "tool": tool, "asked_sha256": asked, "args": args, "text": text}
            )


def _moment(seconds: float) -> datetime:
    return datetime.fromtimestamp(seconds, UTC)
