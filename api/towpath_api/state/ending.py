"""What the end of a supervisor's run leads to. Its word counts only if the job's record agrees with it."""

from towpath.models.job import JobError
from towpath_api.state.snapshot import Draft
from towpath_api.state.transitions import close, order
from towpath_store.gate_result import CANCEL_SENT, Verdict
from towpath_store.task_record import Entry
from towpath_store.telemetry import Fault

MOST_RESTARTS = 3
"""In a row, with nothing new for the supervisor to hear."""


def finish(draft: Draft, verdict: Verdict | None) -> None:
    """The run has succeeded. So has the job, with a receipt that knew of every message and every task's outcome."""
    supervisor = draft.head.supervisor
    if not supervisor.open:
        return
    if verdict is None or verdict.receipt is None:
        message = "The supervisor ended without a receipt. The graph named supervisor must come from create_supervisor."
        close(draft, supervisor, "failed", JobError(code="no_result", message=message))
    elif any(note.kind == "message" and note.revision > verdict.seen for note in draft.head.inbox):
        restart(draft, "It had not read your last message.")
    elif disputed := _disputed(draft.children(supervisor), verdict):
        restart(draft, f"It did not know how task {min(disputed)} stands.")
    else:
        close(draft, supervisor, "succeeded")


def is_outdated(draft: Draft, fault: Fault | None) -> bool:
    """Whether the supervisor has failed a plan for a task that has been retried since."""
    if fault is None or fault.code != "task_failed":
        return False
    children = draft.children(draft.head.supervisor)
    codes = {child.error.code for child in children if child.error}
    excused = codes <= {"cancelled"} and any(child.phase == "succeeded" for child in children)
    return excused or any(child.open for child in children)


def restart(draft: Draft, why: str) -> None:
    """Run the supervisor again, to hear what it missed. One that keeps missing the same thing fails the job."""
    head, supervisor = draft.head, draft.head.supervisor
    news = [*(note.revision for note in head.inbox), *(child.news for child in draft.children(supervisor))]
    head.restarts = 1 if max(news, default=0) > head.restart_revision else head.restarts + 1
    head.restart_revision = draft.revision
    if head.restarts > MOST_RESTARTS:
        message = f"The supervisor ended {head.restarts} times with a result that the job's record does not bear out."
        close(draft, supervisor, "failed", JobError(code="no_result", message=f"{message} {why}"))
        return
    order(draft, supervisor, "message", not_before=draft.now + head.restarts - 1)


def _disputed(children: list[Entry], verdict: Verdict) -> set[str]:
    """The ids of the tasks on which the supervisor's state and the record differ."""
    if (known := verdict.tasks) is None:  # from a release whose receipts did not list their tasks
        return {child.id for child in children if child.open or child.news > verdict.seen}
    agreed = {
        child.id
        for child in children
        if (not child.open and known.get(child.id) == child.outcome_key)
        or (child.phase == "cancelled" and known.get(child.id) == CANCEL_SENT)
    }
    return {*known, *(child.id for child in children)} - agreed
