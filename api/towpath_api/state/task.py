"""One thread's life, a task's or the supervisor's: what each fact about it leads to."""

import hashlib

from pydantic import ValidationError

from towpath.models.job import JobError
from towpath_api.state import provider_waits
from towpath_api.state.observations import CRASHED, Ack, Outcome, Sighting
from towpath_api.state.snapshot import Draft
from towpath_api.state.transitions import close, mark, move, order, stop
from towpath_store.task_record import Entry, Park, Question
from towpath_store.telemetry import Fault, Meter

LONGEST_BACKOFF = 60
SETTLE_SECONDS = 0.3
"""A supervisor is woken once no outcome has come for this long, so that those that land together cost one call."""
LONGEST_SETTLE = 2.0
GIVE_UP_HALT = 86_400
CANCELLED_OUTSIDE = JobError(code="cancelled_outside", message="Its run was cancelled at the host, outside the job.")


def acknowledge(draft: Draft, ack: Ack) -> None:
    """Strike off what a host has done."""
    if (entry := draft.book.find(ack.thread_id)) is None:
        return
    if entry.halt and entry.turn == ack.turn:
        draft.edit(entry).halt = False
    if any(each.key in ack.sent for each in entry.orders):
        entry = draft.edit(entry)
        entry.orders = [each for each in entry.orders if each.key not in ack.sent]
        entry.run_id, entry.run_attempts, entry.trouble = ack.run_id, 0, None


def read_meter(draft: Draft, entry: Entry, meter: Meter) -> None:
    """Take in what a thread has reported about itself."""
    if meter.at == entry.meter_at:
        return
    entry = draft.edit(entry)
    answered = meter.usage.tokens > entry.usage.tokens
    if entry.phase == "running" and (meter.wait or answered or (entry.wait and entry.wait.model)):
        provider_waits.follow(draft, entry, meter.wait)
    if answered:
        entry.usage = meter.usage
    entry.seen_at, entry.meter_at, entry.progress, entry.plan = draft.now, meter.at, meter.progress, meter.plan
    entry.activity = meter.activity if entry.open else None
    entry.compactions = meter.compactions


def observe(draft: Draft, entry: Entry, seen: Sighting, meter: Meter | None) -> None:
    """Act on how the thread stands. A supervisor that is done is left to the job."""
    if seen.usage and seen.usage.tokens > entry.usage.tokens:
        entry = draft.edit(entry)
        entry.usage, entry.wait = seen.usage, entry.wait if meter and meter.wait else None
    if seen.state == "unreachable":
        draft.edit(entry).trouble = seen.trouble
        return
    _follow_run(draft, entry, seen)
    entry = draft.edit(entry)
    if seen.state == "paused":
        _pause(draft, entry, seen)
    elif seen.state == "cancelled":
        close(draft, entry, "cancelled", CANCELLED_OUTSIDE)
    elif seen.fault:
        recorded = meter.fault if meter and meter.fault_order == entry.order_key else None
        _fail(draft, entry, seen.fault if seen.fault.code == CRASHED else recorded or seen.fault)
    elif seen.outcome and entry.parent is not None:
        _succeed(draft, entry, seen.outcome)
    if not entry.open:
        entry.ended_at = seen.ended_at


def keep_time(draft: Draft, entry: Entry, request_seconds: float) -> None:
    """Stop a task that has run too long, and anything whose question has gone unanswered too long."""
    limit = draft.head.limits.task_seconds
    if entry.phase == "asking" and draft.reached(entry.since + request_seconds):
        message = f"Its request got no answer in {request_seconds:g} seconds (TOWPATH_REQUEST_SECONDS)."
        stop(draft, entry, "failed", JobError(code="request_expired", message=message))
    elif entry.parent is not None and entry.phase in ("running", "parked") and not entry.pending:
        if not provider_waits.current(entry) and draft.reached(entry.since + limit - entry.seconds):
            message = f"It timed out: its limit task_seconds is {limit:g}. {entry.trouble or ''}".strip()
            stop(draft, entry, "failed", JobError(code="timeout", message=message))
    elif entry.halt and draft.reached(entry.since + GIVE_UP_HALT):
        draft.edit(entry).halt = False


def wake(draft: Draft, entry: Entry) -> None:
    """Resume a parked supervisor, by its interrupt's id, if there is something that it has not heard."""
    if (park := entry.park) is None:
        return
    children = draft.children(entry)
    news = [child.since for child in children if child.news > park.seen]
    if park.seen < 0 or (entry.parent is None and any(note.revision > park.seen for note in draft.head.inbox)):
        due = True
    elif park.until == "settled" or not news:
        due = bool(news) and not any(child.open for child in children)
    else:
        more_soon = any(child.phase in ("queued", "running") for child in children)
        due = not more_soon or draft.reached(min(max(news) + SETTLE_SECONDS, min(news) + LONGEST_SETTLE))
    if due:
        order(draft, entry, "resume", {entry.park_id: "news"})


def _follow_run(draft: Draft, entry: Entry, seen: Sighting) -> None:
    if seen.run_id is None:
        return
    if seen.run_id != entry.run_id:  # started from outside, as when someone answers through the protocol
        entry = move(draft, entry, "running")
        entry.run_id, entry.run_attempts = seen.run_id, 0
    entry = draft.edit(entry)
    entry.trouble = seen.trouble
    if entry.pending != (seen.state == "pending"):
        entry.pending, entry.since = not entry.pending, draft.now
        mark(draft, entry, "queued" if entry.pending else "running", seen.trouble)
    if not entry.pending:
        if seen.run_attempts > max(entry.run_attempts, 1):
            mark(draft, entry, "recovery", "It went on from its last checkpoint after its process was lost.")
        entry.run_attempts = seen.run_attempts


def _pause(draft: Draft, entry: Entry, seen: Sighting) -> None:
    if entry.phase != "running":
        return
    first = seen.interrupts[0]
    if park := park_in(first):
        if entry.url:
            return  # its own host wakes it
        entry = move(draft, entry, "parked", "for tasks")
        entry.park, entry.park_id = park, first["id"]
        return
    entry = move(draft, entry, "asking", "for input")
    entry.news = draft.revision
    entry.questions = [
        Question(
            # Two questions from one node can share an interrupt id, but never a run.
            id=hashlib.sha256(f"{entry.id}:{seen.run_id}:{each['id']}".encode()).hexdigest()[:16],
            interrupt_id=each["id"],
            value=each["value"],
            response_schema=each.get("response_schema"),
            asked_at=draft.now,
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


def _succeed(draft: Draft, entry: Entry, outcome: Outcome) -> None:
    entry = close(draft, entry, "succeeded")
    entry.result, entry.result_chars, entry.result_file = outcome.text, outcome.chars, outcome.file
    entry.passages, entry.updates = outcome.passages, []


def _fail(draft: Draft, entry: Entry, fault: Fault) -> None:
    entry = draft.edit(entry)
    if fault.retry == "free":
        provider_waits.requeue(draft, entry, fault)
        return
    if fault.retry == "counted" and entry.retries < draft.head.limits.task_retries:
        entry.retries += 1
        entry.attempts += 1
        delay = min(2.0 ** (entry.retries - 1), LONGEST_BACKOFF)
    else:
        close(draft, entry, "failed", JobError(code=fault.code, message=fault.message))
        return
    mark(draft, entry, "retry", fault.message)
    entry = move(draft, entry, "queued")
    if not entry.orders:  # else the host refused its order, which stands
        order(draft, entry, "continue")
    entry.not_before, entry.trouble = draft.now + delay, f"waiting to retry: {fault.message[:200]}"
