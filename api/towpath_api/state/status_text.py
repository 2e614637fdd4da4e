"""One sentence on what a job is doing or waiting for."""

from towpath.models.approval import Approval
from towpath.models.job import ProviderWait
from towpath.models.table import RowCounts
from towpath_api.state import provider_waits
from towpath_api.state.snapshot import JobSnapshot
from towpath_store.outcome import BLOCKED

READING = "Reading the inputs."


def status_text(snapshot: JobSnapshot) -> str:
    """For the top of the page, and for lists."""
    job, supervisor = snapshot.job, snapshot.job.supervisor
    if not job.open:
        return _ending(snapshot)
    if state := job.reading:
        return f"Reading the inputs: {state.done} of {_count(state.total, 'file')}." if state.total else READING
    if job.status == "needs_input":
        return waiting_text(snapshot, "you")
    if job.provider_wait:
        return _provider_wait(snapshot, job.provider_wait)
    if supervisor.blocked_reason:
        return f"The supervisor is {supervisor.blocked_reason.rstrip('.')}."
    if job.status == "queued":
        return "Waiting to start."
    if snapshot.job_request.spec.map or (job.rows and job.rows.done + job.rows.failed < job.rows.total):
        return f"{_rows(job.rows)}." if job.rows else "Reading the items."
    open_tasks = [task for task in snapshot.active[1:] if task.open]
    if not snapshot.index.open_children:
        doing = supervisor.activity or ("putting the result together" if snapshot.tasks else "planning the work")
        return f"The supervisor is {doing}."
    held_up = [task for task in open_tasks if task.blocked_reason]
    running = sum(task.phase == "running" and not task.blocked_reason for task in open_tasks)
    done = f"{job.progress.done} of {job.progress.total} done{_failures(snapshot)}"
    if held_up:
        why = held_up[0].blocked_reason or ""
        return f"{_count(len(held_up), 'task')} held up, {running} running, {done}. {why[:1].upper()}{why[1:]}"
    return f"{_count(running, 'task')} running, {done}."


def _provider_wait(snapshot: JobSnapshot, wait: ProviderWait) -> str:
    what, progress = provider_waits.describe(wait), snapshot.job.progress
    cause = " ".join(wait.cause.split())[:200]
    if not (waiting := sum(bool(provider_waits.current(task)) for task in snapshot.active[1:])):
        return f"The supervisor is {what}. {cause}".strip()
    rows = snapshot.job.rows
    done = _rows(rows) if rows else f"{progress.done} of {progress.total} done{_failures(snapshot)}"
    return f"{_count(waiting, 'task')} {what}. {done}. {cause}".strip()


def waiting_text(snapshot: JobSnapshot, who: str) -> str:
    """What a job that needs input wants of `who`."""
    asked = [
        each.value for record in snapshot.active for each in record.questions if each.interrupt_id not in record.answers
    ]
    approvals = [approval for value in asked if (approval := Approval.of(value))]
    actions = [action.name for approval in approvals for action in approval.actions]
    questions = len(asked) - len(approvals)
    wants = []
    if actions:
        wants.append(f"approve {str(actions[0])[:80] if len(actions) == 1 else _count(len(actions), 'action')}")
    if questions or not actions:
        wants.append(f"answer {'a question' if questions <= 1 else _count(questions, 'question')}")
    return f"Waiting for {who} to {' and '.join(wants)}."


def _rows(rows: RowCounts) -> str:
    failed = f" ({rows.failed:,} failed)" if rows.failed else ""
    return f"{rows.done:,} of {rows.total:,} {'row' if rows.total == 1 else 'rows'} done{failed}"


def _failures(snapshot: JobSnapshot) -> str:
    failed = snapshot.index.phases["failed"]
    return f" ({failed:,} failed)" if failed else ""


def _ending(snapshot: JobSnapshot) -> str:
    job = snapshot.job
    delivered = "Delivered in part" if job.partial else "Delivered"
    if job.status == "succeeded" and job.rows:
        return f"{delivered}. {_rows(job.rows)}."
    if job.status == "succeeded":
        after = f" after {_count(len(snapshot.tasks), 'task')}{_failures(snapshot)}" if snapshot.tasks else ""
        return f"{delivered}{after}."
    if job.error:
        return f"{'Blocked' if job.error.code == BLOCKED else 'Failed'}: {job.error.message.splitlines()[0][:300]}"
    return job.supervisor.error.message if job.supervisor.error else "Cancelled."


def _count(number: int, noun: str) -> str:
    return f"{number} {noun}" if number == 1 else f"{number} {noun}s"
