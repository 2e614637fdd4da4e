"""The few ways in which a task record's phase changes."""

from typing import Any, Literal

from towpath.models.job import JobError, Mark, Span
from towpath_api.state.snapshot import JobUpdate
from towpath_store.task_record import Phase, RunRequest, TaskRecord

LONGEST_TIMELINE = 200
CANCELLED = JobError(code="cancelled", message="The user cancelled it.")
WAITING_NOTES = {"parked": "for tasks", "asking": "for input"}
"""Stored format: these two notes are the codes that tell a timeline's two kinds of `waiting` span apart."""


def set_phase(update: JobUpdate, record: TaskRecord, phase: Phase, note: str | None = None) -> TaskRecord:
    """Enter a phase, and count the time that the last one took."""
    record = update.edit(record)
    if record.phase == phase and record.timeline:
        return record
    if record.phase in ("running", "parked") and not record.awaiting_slot:
        record.seconds += update.now - record.phase_started_at
    record.phase, record.phase_started_at, record.awaiting_slot, record.blocked_reason = phase, update.now, False, None
    record.wait = record.wait if phase in ("queued", "running") else None
    record.park, record.park_id, record.questions, record.answers = None, None, [], {}
    add_event(update, record, "waiting" if phase in ("parked", "asking") else phase, WAITING_NOTES.get(phase, note))
    return record


def add_event(update: JobUpdate, record: TaskRecord, kind: Span | Mark, note: str | None = None) -> None:
    """Add an event to a task record's timeline. A long one keeps its beginning and its end."""
    timeline = update.edit(record).timeline
    timeline.append((update.now, kind, note and note[:200]))
    if len(timeline) > LONGEST_TIMELINE:
        del timeline[LONGEST_TIMELINE // 2]


def request_run(
    update: JobUpdate,
    record: TaskRecord,
    kind: Literal["start", "message", "resume", "continue"],
    payload: Any = None,
    *,
    not_before: float = 0,
) -> TaskRecord:
    """Ask for another run on the thread. It is sent once the task has a slot."""
    record = update.edit(record)
    record.generation += 1
    record.run_requests.append(RunRequest(key=record.run_request_key, kind=kind, payload=payload))
    record.not_before = max(record.not_before, not_before)
    return record if record.phase == "running" and not_before <= update.now else set_phase(update, record, "queued")


def send_message(update: JobUpdate, record: TaskRecord, text: str) -> None:
    """Ask for a run that starts with a message. The message is kept, in case that run is stopped before reading it."""
    record = request_run(update, record, "message", text)
    record.updates.append(record.run_requests[-1])


def close(
    update: JobUpdate,
    record: TaskRecord,
    phase: Literal["succeeded", "failed", "cancelled"],
    error: JobError | None = None,
) -> TaskRecord:
    """Give a task record its final phase, and tell its parent."""
    record = set_phase(update, record, phase, error.message if error else None)
    record.error, record.run_requests, record.activity, record.notify_revision = error, [], None, update.revision
    return record


def stop(update: JobUpdate, record: TaskRecord, phase: Literal["failed", "cancelled"], error: JobError) -> None:
    """Close an open task record whose run may still be going, or may be on its way to the host."""
    if record.open:
        record = update.edit(record)
        record.cancel_requested = record.cancel_requested or record.phase == "running"
        record.generation += 1
        close(update, record, phase, error)


def reopen(update: JobUpdate, record: TaskRecord) -> TaskRecord:
    """Make a closed task record ready for a new run request, with its time and its retries whole again."""
    record = update.edit(record)
    record.error, record.result, record.result_file, record.result_chars, record.passages = None, None, None, 0, None
    record.ended_at, record.partial = None, False
    record.seconds, record.retries, record.not_before = 0, 0, 0
    return record
