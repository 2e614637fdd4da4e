"""Decides what each observation of one thread, a task's or the supervisor's, leads to."""

import hashlib

from pydantic import ValidationError

from towpath.models.job import JobError
from towpath_api.state import provider_waits
from towpath_api.state.observations import CRASHED, DispatchAck, TaskResult, ThreadObservation
from towpath_api.state.snapshot import JobUpdate
from towpath_api.state.transitions import add_event, close, request_run, set_phase, stop
from towpath_store.task_record import OpenInterrupt, Park, TaskRecord
from towpath_store.telemetry import RunFailure, RunReport

LONGEST_BACKOFF = 60
SETTLE_SECONDS = 0.3
"""A supervisor is woken once no outcome has come for this long, so that those that land together cost one call."""
LONGEST_SETTLE = 2.0
GIVE_UP_CANCEL = 86_400
CANCELLED_OUTSIDE = JobError(code="cancelled_outside", message="Its run was cancelled at the host, outside the job.")


def acknowledge(update: JobUpdate, ack: DispatchAck) -> None:
    """Remove the run requests and the cancel request that a host has carried out."""
    if (record := update.snapshot.find(ack.thread_id)) is None:
        return
    if record.cancel_requested and record.generation == ack.generation:
        update.edit(record).cancel_requested = False
    if any(each.key in ack.sent for each in record.run_requests):
        record = update.edit(record)
        record.run_requests = [each for each in record.run_requests if each.key not in ack.sent]
        record.run_id, record.run_attempts, record.blocked_reason = ack.run_id, 0, None


def apply_report(update: JobUpdate, record: TaskRecord, report: RunReport) -> None:
    """Copy a run report into the task record."""
    if report.at == record.report_at:
        return
    record = update.edit(record)
    answered = report.usage.tokens > record.usage.tokens
    if record.phase == "running" and (report.wait or answered or (record.wait and record.wait.model)):
        provider_waits.follow(update, record, report.wait)
    if answered:
        record.usage, record.by_model = report.usage, report.by_model
    record.seen_at, record.report_at, record.progress, record.plan = update.now, report.at, report.progress, report.plan
    record.activity = report.activity if record.open else None
    record.compactions, record.rows = report.compactions, report.rows or record.rows
    record.compaction_request = report.compaction_request or record.compaction_request
    update.job.estimate = report.estimate or update.job.estimate


def observe(update: JobUpdate, record: TaskRecord, seen: ThreadObservation, report: RunReport | None) -> None:
    """Act on the thread's state. `ending` handles a supervisor whose run has ended."""
    if seen.usage.tokens > record.usage.tokens:
        record = update.edit(record)
        record.usage, record.by_model = seen.usage, seen.by_model
        record.wait = record.wait if report and report.wait else None
    if seen.state == "unreachable":
        update.edit(record).blocked_reason = seen.blocked_reason
        return
    _follow_run(update, record, seen)
    record = update.edit(record)
    if seen.state == "paused":
        _pause(update, record, seen)
    elif seen.state == "cancelled":
        close(update, record, "cancelled", CANCELLED_OUTSIDE)
    elif seen.failure:
        recorded = report.failure if report and report.failure_request == record.run_request_key else None
        _fail(update, record, seen.failure if seen.failure.code == CRASHED else recorded or seen.failure)
    elif seen.outcome and record.parent is not None:
        _succeed(update, record, seen.outcome)
    if not record.open:
        record.ended_at = seen.ended_at


def enforce_time_limits(update: JobUpdate, record: TaskRecord, request_seconds: float) -> None:
    """Stop a task that has run too long, and anything whose question has gone unanswered too long."""
    limit = update.job.limits.task_seconds
    if record.phase == "asking" and update.reached(record.phase_started_at + request_seconds):
        message = f"Its request got no answer in {request_seconds:g} seconds (TOWPATH_REQUEST_SECONDS)."
        stop(update, record, "failed", JobError(code="request_expired", message=message))
    elif record.parent is not None and record.phase in ("running", "parked") and not record.awaiting_slot:
        if not provider_waits.current(record) and update.reached(record.phase_started_at + limit - record.seconds):
            message = f"It timed out: its limit task_seconds is {limit:g}. {record.blocked_reason or ''}".strip()
            stop(update, record, "failed", JobError(code="timeout", message=message, limit="task_seconds"))
    elif record.cancel_requested and update.reached(record.phase_started_at + GIVE_UP_CANCEL):
        update.edit(record).cancel_requested = False


def wake(update: JobUpdate, record: TaskRecord) -> None:
    """Resume a parked supervisor, by its interrupt's id, if there is something that it has not read."""
    if (park := record.park) is None:
        return
    index = update.snapshot.index
    open_tasks = record.id in index.open_children
    message = park.seen < 0 or (record.parent is None and any(each.revision > park.seen for each in update.job.inbox))
    if not park.is_over(user_message=message, outcome=True, open_tasks=open_tasks):
        return  # no outcome could end this park, so none is looked for
    unread = [
        child.phase_started_at
        for child in update.snapshot.changed_after(park.seen)
        if child.parent == record.id and child.notify_revision > park.seen
    ]
    if message or (unread and (record.id not in index.working_children or update.reached(_settled_at(unread)))):
        request_run(update, record, "resume", {record.park_id: "news"})


def _settled_at(outcome_times: list[float]) -> float:
    return min(max(outcome_times) + SETTLE_SECONDS, min(outcome_times) + LONGEST_SETTLE)


def _follow_run(update: JobUpdate, record: TaskRecord, seen: ThreadObservation) -> None:
    if seen.run_id is None:
        return
    if seen.run_id != record.run_id:  # started from outside, as when someone answers through the protocol
        record = set_phase(update, record, "running")
        record.run_id, record.run_attempts = seen.run_id, 0
    record = update.edit(record)
    record.blocked_reason = seen.blocked_reason
    if record.awaiting_slot != (seen.state == "pending"):
        record.awaiting_slot, record.phase_started_at = not record.awaiting_slot, update.now
        add_event(update, record, "queued" if record.awaiting_slot else "running", seen.blocked_reason)
    if not record.awaiting_slot:
        if seen.run_attempts > max(record.run_attempts, 1):
            add_event(update, record, "recovery", "It went on from its last checkpoint after its process was lost.")
        record.run_attempts = seen.run_attempts


def _pause(update: JobUpdate, record: TaskRecord, seen: ThreadObservation) -> None:
    if record.phase != "running":
        return
    first = seen.interrupts[0]
    if park := park_in(first):
        if record.url:
            return  # its own host wakes it
        record = set_phase(update, record, "parked")
        record.park, record.park_id = park, first["id"]
        return
    record = set_phase(update, record, "asking")
    record.notify_revision = update.revision
    record.questions = [
        OpenInterrupt(
            # Two questions from one node can share an interrupt id, but never a run.
            id=hashlib.sha256(f"{record.id}:{seen.run_id}:{each['id']}".encode()).hexdigest()[:16],
            interrupt_id=each["id"],
            value=each["value"],
            response_schema=each.get("response_schema"),
            asked_at=update.now,
            calls=seen.calls.get(each["id"], []),
        )
        for each in seen.interrupts
    ]


def park_in(interrupt: dict[str, object]) -> Park | None:
    """The park that an interrupt stands for, unless it is a question."""
    if isinstance(value := interrupt["value"], dict) and "towpath" in value:
        try:
            return Park.model_validate(value)
        except ValidationError:
            return None
    return None


def _succeed(update: JobUpdate, record: TaskRecord, outcome: TaskResult) -> None:
    record = close(update, record, "succeeded")
    record.result, record.result_chars, record.result_file = outcome.text, outcome.chars, outcome.file
    record.passages, record.partial, record.updates = outcome.passages, outcome.partial, []


def _fail(update: JobUpdate, record: TaskRecord, failure: RunFailure) -> None:
    record = update.edit(record)
    if failure.retry == "free":
        provider_waits.requeue(update, record, failure)
        return
    if failure.retry == "counted" and record.retries < update.job.limits.task_retries:
        record.retries += 1
        record.attempts += 1
        delay = min(2.0 ** (record.retries - 1), LONGEST_BACKOFF)
    else:
        close(update, record, "failed", JobError(code=failure.code, message=failure.message, limit=failure.limit))
        return
    add_event(update, record, "retry", failure.message)
    record = set_phase(update, record, "queued")
    if not record.run_requests:  # else the host refused its run request, which is sent again
        request_run(update, record, "continue")
    record.not_before, record.blocked_reason = update.now + delay, f"waiting to retry: {failure.message[:200]}"
