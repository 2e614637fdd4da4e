"""A job's life, top to bottom: given its record and the facts, what its next revision is.

The job's status follows its supervisor's entry, so every way to end a job closes that entry. Whatever is
open beneath a closed entry is stopped.
"""

import uuid

from towpath.models.job import JobError, Progress, Status, Usage
from towpath.settings import OUTAGE_SECONDS
from towpath_api.state import ending, provider_waits, task
from towpath_api.state.commands import heed
from towpath_api.state.observations import Facts, unexpected
from towpath_api.state.snapshot import Draft
from towpath_api.state.status_text import sentence
from towpath_api.state.transitions import move, order, reopen, stop
from towpath_store.budget import budget_fault
from towpath_store.job_record import Announcement
from towpath_store.task_record import STOPPED, Entry


def advance(draft: Draft, facts: Facts, request_seconds: float, outage_seconds: float = OUTAGE_SECONDS) -> None:
    """Take the next step. Running it again on the same facts changes nothing."""
    for thread_id, meter in facts.meters.items():
        if entry := draft.book.find(thread_id):
            task.read_meter(draft, entry, meter)
    supervisor_done = _observe(draft, facts)
    provider_waits.give_up(draft, outage_seconds)
    for mail in sorted(facts.mail, key=lambda mail: mail.order):
        heed(draft, mail)
    _keep_budget(draft, facts)
    if supervisor_done:
        ending.finish(draft, facts.verdict)
    keep_deadlines(draft, request_seconds)
    for entry in [entry for entry in draft.book.entries if entry.park]:
        task.wake(draft, entry)
    settle(draft)


def keep_deadlines(draft: Draft, request_seconds: float) -> None:
    """Stop whatever is out of time. It needs no facts, so it can be done when they cannot be gathered."""
    for entry in [entry for entry in draft.book.entries if entry.halt or (entry.open and entry.phase != "queued")]:
        task.keep_time(draft, draft.book.find(entry.id) or entry, request_seconds)
    _keep_deadline(draft)


def settle(draft: Draft) -> None:
    """Stop what has lost its parent, give out free slots and bring the head up to date. Every change ends here."""
    _follow_parents(draft)
    _fill_slots(draft)
    head = draft.head
    head.provider_wait = provider_waits.longest(draft.book)
    head.progress = Progress(done=sum(not each.open for each in draft.tasks.values()), total=len(draft.tasks))
    status = _status(draft)
    if head.webhook and (status != head.status or _newly_asked(draft)) and status not in ("queued", "running"):
        unique = uuid.uuid5(uuid.UUID(head.id), f"{head.ticket}:{draft.revision}")
        head.announcements.append(Announcement(id=f"msg_{unique.hex}", status=status, at=draft.now))
    head.status = status
    head.finished_at = None if head.open else head.finished_at or draft.now
    head.error = head.supervisor.error if status == "failed" else None
    head.activity = sentence(draft.book)


def _observe(draft: Draft, facts: Facts) -> bool:
    supervisor_done = False
    for seen in facts.sightings:
        entry = draft.book.find(seen.thread_id)
        if entry is None or not entry.open or entry.turn != seen.turn:
            continue  # it has been given another order, or been stopped, since
        if entry.orders and seen.state not in ("refused", "unreachable"):
            continue
        if entry.parent is None and ending.is_outdated(draft, seen.fault):
            ending.restart(draft, "It blamed a task that has not failed.")
            continue
        try:
            task.observe(draft, entry, seen, facts.meters.get(entry.id))
        except (ValueError, TypeError, LookupError) as error:  # such as an interrupt that is not in the protocol's form
            fault = unexpected(entry, error)
            stop(draft, draft.edit(entry), "failed", JobError(code=fault.code, message=fault.message))
        supervisor_done |= entry.parent is None and seen.state == "done"
    return supervisor_done


def _keep_budget(draft: Draft, facts: Facts) -> None:
    head, used = draft.head, [entry.usage for entry in draft.book.entries]
    costs = [usage.cost_usd for usage in used if usage.cost_usd is not None]
    head.usage = Usage(
        input_tokens=sum(usage.input_tokens for usage in used),
        output_tokens=sum(usage.output_tokens for usage in used),
        cost_usd=round(sum(costs), 10) if costs else None,
    )
    refused = any(meter.fault and meter.fault.code == "budget_exceeded" for meter in facts.meters.values())
    if fault := budget_fault(head.usage, head.limits, another_call=refused):
        stop(draft, head.supervisor, "failed", JobError(code=fault.code, message=fault.message))


def _keep_deadline(draft: Draft) -> None:
    limit = draft.head.limits.max_seconds
    if _status(draft) in ("queued", "running") and draft.reached(draft.now + limit - draft.seconds):
        message = f"The job ran out of time: its limit max_seconds is {limit:g}."
        stop(draft, draft.head.supervisor, "failed", JobError(code="deadline_exceeded", message=message))


def _follow_parents(draft: Draft) -> None:
    """A task stops when its parent ends, and goes on when its parent does. One walk in launch order reaches all."""
    for each in [each for each in draft.tasks.values() if each.open or each.stopped]:
        if (parent := draft.book.find(each.parent or "")) is None or parent.open == each.open:
            continue
        if parent.open:
            order(draft, reopen(draft, each), "continue")
        else:
            why = "The task that started it ended." if draft.head.supervisor.open else "The job ended."
            stop(draft, each, "cancelled", JobError(code=STOPPED, message=why))


def _fill_slots(draft: Draft) -> None:
    """A task holds a slot only while it runs, so a supervisor that waits never blocks the tasks it waits for.

    One that waits for a provider keeps its place, or every task behind it would start only to wait as well.
    """
    free = draft.head.limits.max_parallel - sum(each.phase == "running" for each in draft.tasks.values())
    queued = [entry for entry in draft.book.entries if entry.phase == "queued"]
    for entry in sorted(queued, key=_newcomer):
        if (free > 0 or entry.parent is None) and (draft.reached(entry.not_before) or entry.wait):
            free -= entry.parent is not None
            if entry.not_before <= draft.now:
                move(draft, entry, "running")


def _newcomer(entry: Entry) -> bool:
    return entry.run_id is None


def _newly_asked(draft: Draft) -> bool:
    return any(entry.phase == "asking" and entry.news == draft.revision for entry in draft.book.entries)


def _status(draft: Draft) -> Status:
    supervisor = draft.head.supervisor
    if supervisor.phase in ("succeeded", "failed", "cancelled"):
        return supervisor.phase
    if any(entry.phase == "asking" for entry in draft.book.entries):
        return "needs_input"
    begun = draft.tasks or supervisor.turn > 1 or (supervisor.run_id and not supervisor.pending)
    return "running" if begun else "queued"
