"""Work that waits for a model's provider. It holds no run slot, uses no retry, and none of its `task_seconds`."""

from datetime import UTC, datetime

from towpath.models.job import JobError, ProviderWait
from towpath_api.state.snapshot import JobSnapshot, JobUpdate
from towpath_api.state.transitions import add_event, close, request_run, set_phase
from towpath_store.task_record import TaskRecord
from towpath_store.telemetry import RunFailure

WORKED_SECONDS = 120
"""A run that says nothing of itself, and has lasted this long, is taken to have been answered."""
_BECAUSE = {
    "outage": "its provider is down or overloaded",
    "rate_limit": "its provider is limiting the rate",
    "model_limits": "calls are paced by TOWPATH_MODEL_LIMITS",
}


def current(record: TaskRecord) -> ProviderWait | None:
    """A graph that names no model does not say when it is answered either, so it waits only between its runs."""
    return record.wait if record.wait and (record.wait.model or record.phase == "queued") else None


def follow(update: JobUpdate, record: TaskRecord, wait: ProviderWait | None) -> None:
    """Record what a thread reports that it waits for. The time that it has waited is not counted against it."""
    record = update.edit(record)
    if (before := current(record)) and record.phase == "running" and not record.awaiting_slot:
        record.seconds += max(before.since.timestamp() - record.phase_started_at, 0)
        record.phase_started_at = update.now
    if wait:
        # A runner's clock may be off.
        began = _moment(min(max(wait.since.timestamp(), record.phase_started_at), update.now))
        wait = wait.model_copy(update={"since": record.wait.since if record.wait else began})
    record.wait = wait


def requeue(update: JobUpdate, record: TaskRecord, failure: RunFailure) -> None:
    """Run the thread again later, ever more rarely: after a second at first, and after a minute at most."""
    record = update.edit(record)
    if record.wait and not record.wait.model and update.now - record.phase_started_at > WORKED_SECONDS:
        record.wait = None
    wait = record.wait or ProviderWait(
        reason=failure.wait_reason, cause=failure.message[:500], since=_moment(update.now)
    )
    follow(update, record, wait)
    if not any(kind == "retry" and at >= wait.since.timestamp() for at, kind, _ in record.timeline):
        add_event(update, record, "retry", failure.message)
    set_phase(update, record, "queued", "for the model's provider")
    if not record.run_requests:  # else the host refused its run request, which is sent again
        request_run(update, record, "continue")
    waited = update.now - wait.since.timestamp()
    record.not_before = update.now + max(failure.retry_after, 1, min(waited / 3, 15), min(waited / 30, 60))


def give_up(update: JobUpdate, outage_seconds: float) -> None:
    """Fail what has just been refused again after waiting too long. The last try is made when the time is up."""
    for record in [record for record in update.snapshot.active if record.wait and record.phase == "queued"]:
        if not (wait := record.wait) or record.phase_started_at != update.now:
            continue
        if update.now < (deadline := wait.since.timestamp() + outage_seconds):
            update.edit(record).not_before = min(record.not_before, deadline)
            continue
        message = f"It gave up after {outage_seconds:g} seconds (TOWPATH_OUTAGE_SECONDS) of {describe(wait)}."
        error = JobError(code="model_error", message=f"{message} {wait.cause}".strip())
        # Tasks that have not begun would each wait as long again.
        unbegun = [each for each in update.tasks.values() if each.phase == "queued" and each.run_id is None]
        for each in [record, *(each for each in unbegun if each.worker == record.worker and each.id != record.id)]:
            close(update, each, "failed", error)


def longest(snapshot: JobSnapshot) -> ProviderWait | None:
    """The wait that began first."""
    return min(filter(None, map(current, snapshot.active)), key=lambda wait: wait.since, default=None)


def describe(wait: ProviderWait) -> str:
    """Such as "waiting for gpt-5.5 since 3 May 14:02 UTC: its provider is limiting the rate"."""
    since = f"{wait.since.day} {wait.since:%b %H:%M} UTC"
    return f"waiting for {wait.model or 'a model'} since {since}: {_BECAUSE[wait.reason]}"


def _moment(seconds: float) -> datetime:
    return datetime.fromtimestamp(seconds, UTC)
