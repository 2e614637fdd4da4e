"""The few ways in which an entry's phase changes."""

from typing import Any, Literal

from towpath.models.job import JobError, Mark, Span
from towpath_api.state.snapshot import Draft
from towpath_store.task_record import Entry, Order, Phase

LONGEST_TIMELINE = 200


def move(draft: Draft, entry: Entry, phase: Phase, note: str | None = None) -> Entry:
    """Enter a phase, and count the time that the last one took."""
    entry = draft.edit(entry)
    if entry.phase == phase and entry.timeline:
        return entry
    if entry.phase in ("running", "parked") and not entry.pending:
        entry.seconds += draft.now - entry.since
    entry.phase, entry.since, entry.pending, entry.trouble = phase, draft.now, False, None
    entry.wait = entry.wait if phase in ("queued", "running") else None
    entry.park, entry.park_id, entry.questions, entry.answers = None, None, [], {}
    mark(draft, entry, "waiting" if phase in ("parked", "asking") else phase, note)
    return entry


def mark(draft: Draft, entry: Entry, kind: Span | Mark, note: str | None = None) -> None:
    """Add a point to an entry's timeline. A long one keeps its beginning and its end."""
    timeline = draft.edit(entry).timeline
    timeline.append((draft.now, kind, note and note[:200]))
    if len(timeline) > LONGEST_TIMELINE:
        del timeline[LONGEST_TIMELINE // 2]


def order(
    draft: Draft,
    entry: Entry,
    kind: Literal["start", "message", "resume", "continue"],
    payload: Any = None,
    *,
    not_before: float = 0,
) -> Entry:
    """Ask for another run on the thread. It is sent once the entry has a slot."""
    entry = draft.edit(entry)
    entry.turn += 1
    entry.orders.append(Order(key=entry.order_key, kind=kind, payload=payload))
    entry.not_before = max(entry.not_before, not_before)
    return entry if entry.phase == "running" and not_before <= draft.now else move(draft, entry, "queued")


def close(
    draft: Draft, entry: Entry, phase: Literal["succeeded", "failed", "cancelled"], error: JobError | None = None
) -> Entry:
    """Give an entry its final phase, and tell its parent."""
    entry = move(draft, entry, phase, error.message if error else None)
    entry.error, entry.orders, entry.activity, entry.news = error, [], None, draft.revision
    return entry


def stop(draft: Draft, entry: Entry, phase: Literal["failed", "cancelled"], error: JobError) -> None:
    """Close an open entry whose run may still be going, or may be on its way to the host."""
    if entry.open:
        entry = draft.edit(entry)
        entry.halt = entry.halt or entry.phase == "running"
        entry.turn += 1
        close(draft, entry, phase, error)


def reopen(draft: Draft, entry: Entry) -> Entry:
    """Make a closed entry ready for a new order, with its time and its retries whole again."""
    entry = draft.edit(entry)
    entry.error, entry.result, entry.result_file, entry.result_chars, entry.passages = None, None, None, 0, None
    entry.ended_at = None
    entry.seconds, entry.retries, entry.not_before = 0, 0, 0
    return entry
