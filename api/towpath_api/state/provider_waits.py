"""Work that waits for a model's provider. It holds no run slot, uses no retry, and its own clock stands still."""

from datetime import UTC, datetime

from towpath.models.job import JobError, ProviderWait
from towpath_api.state.snapshot import Book, Draft
from towpath_api.state.transitions import close, mark, move, order
from towpath_store.task_record import Entry
from towpath_store.telemetry import Fault

WORKED_SECONDS = 120
"""A run that says nothing of itself, and has lasted this long, is taken to have been answered."""
_BECAUSE = {
    "outage": "its provider is down or overloaded",
    "rate_limit": "its provider is limiting the rate",
    "model_limits": "calls are paced by TOWPATH_MODEL_LIMITS",
}


def current(entry: Entry) -> ProviderWait | None:
    """A graph that names no model does not say when it is answered either, so it waits only between its runs."""
    return entry.wait if entry.wait and (entry.wait.model or entry.phase == "queued") else None


def follow(draft: Draft, entry: Entry, wait: ProviderWait | None) -> None:
    """Take a thread's word for what it waits for. The time that it has waited is not counted against it."""
    entry = draft.edit(entry)
    if (before := current(entry)) and entry.phase == "running" and not entry.pending:
        entry.seconds += max(before.since.timestamp() - entry.since, 0)
        entry.since = draft.now
    if wait:
        began = _moment(min(max(wait.since.timestamp(), entry.since), draft.now))  # a runner's clock may be off
        wait = wait.model_copy(update={"since": entry.wait.since if entry.wait else began})
    entry.wait = wait


def requeue(draft: Draft, entry: Entry, fault: Fault) -> None:
    """Run the thread again later, ever more rarely: after a second at first, and after a minute at most."""
    entry = draft.edit(entry)
    if entry.wait and not entry.wait.model and draft.now - entry.since > WORKED_SECONDS:
        entry.wait = None
    wait = entry.wait or ProviderWait(reason=fault.wait_reason, cause=fault.message[:500], since=_moment(draft.now))
    follow(draft, entry, wait)
    if not any(kind == "retry" and at >= wait.since.timestamp() for at, kind, _ in entry.timeline):
        mark(draft, entry, "retry", fault.message)
    move(draft, entry, "queued", "for the model's provider")
    if not entry.orders:  # else the host refused its order, which stands
        order(draft, entry, "continue")
    waited = draft.now - wait.since.timestamp()
    entry.not_before = draft.now + max(fault.retry_after, 1, min(waited / 3, 15), min(waited / 30, 60))


def give_up(draft: Draft, outage_seconds: float) -> None:
    """Fail what has just been refused again after waiting too long. The last try is made when the time is up."""
    for entry in [entry for entry in draft.book.entries if entry.wait and entry.phase == "queued"]:
        if not (wait := entry.wait) or entry.since != draft.now:
            continue
        if draft.now < (deadline := wait.since.timestamp() + outage_seconds):
            draft.edit(entry).not_before = min(entry.not_before, deadline)
            continue
        message = f"It gave up after {outage_seconds:g} seconds (TOWPATH_OUTAGE_SECONDS) of {describe(wait)}."
        error = JobError(code="model_error", message=f"{message} {wait.cause}".strip())
        # Tasks that have not begun would each wait as long again.
        unbegun = [each for each in draft.tasks.values() if each.phase == "queued" and each.run_id is None]
        for each in [entry, *(each for each in unbegun if each.worker == entry.worker and each.id != entry.id)]:
            close(draft, each, "failed", error)


def longest(book: Book) -> ProviderWait | None:
    """The wait that began first."""
    return min(filter(None, map(current, book.entries)), key=lambda wait: wait.since, default=None)


def describe(wait: ProviderWait) -> str:
    """Such as "waiting for gpt-5.5 since 3 May 14:02 UTC: its provider is limiting the rate"."""
    since = f"{wait.since.day} {wait.since:%b %H:%M} UTC"
    return f"waiting for {wait.model or 'a model'} since {since}: {_BECAUSE[wait.reason]}"


def _moment(seconds: float) -> datetime:
    return datetime.fromtimestamp(seconds, UTC)
