"""What has happened since the supervisor last looked: task outcomes and user messages."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from langchain_core.messages import AnyMessage, HumanMessage

from towpath_graphs import prompts
from towpath_graphs.model.notices import SOURCE
from towpath_graphs.runtime.context import RunContext
from towpath_graphs.tasks.state import OPEN, STATUS, Tasks, launched, outcome_of, refreshed, tasks_of
from towpath_store.job_record import UserMessage
from towpath_store.task_record import TaskRecord

SHARE_OF_WINDOW = 0.2
CHARS_PER_TOKEN = 3
MOST_CHARS = 120_000
FRAME_CHARS = 250
"""What one outcome takes beside its text: ids, a path and the start of the description."""


@dataclass(frozen=True)
class JobUpdates:
    """`tasks` is every task as it stands now, and `changed` is those that differ from the state."""

    seen: int
    tasks: Tasks
    changed: Tasks
    outcomes: list[TaskRecord]
    inbox: list[UserMessage]
    compact: int = 0
    """The revision of a request for a compaction that has not been handled."""

    @property
    def any_open(self) -> bool:
        return any(task["status"] in OPEN for task in self.tasks.values())

    @property
    def user_messages(self) -> list[UserMessage]:
        return [note for note in self.inbox if note.kind == "message"]

    def update(self, window: int, *, tell_outcomes: bool = True) -> dict[str, Any]:
        """The state update for these changes. Any new message to the model discards its last candidate result."""
        messages: list[AnyMessage] = []
        if self.outcomes and tell_outcomes:
            notice = _notice(self.outcomes, window)
            messages.append(HumanMessage(notice, id=f"outcomes-{self.seen}", additional_kwargs={SOURCE: "outcomes"}))
        messages += [HumanMessage(note.text, id=note.message_id) for note in self.user_messages]
        update: dict[str, Any] = {"job_seen": self.seen}
        if self.compact:
            update |= {"job_compacted": self.compact, "compaction_asked": "user"}
        if self.changed:
            update["async_tasks"] = self.changed
        if messages:
            update |= {"messages": messages, "job_candidate": None}
        return update


async def read_updates(run: RunContext, state: Mapping[str, Any], *, every_task: bool = False) -> JobUpdates:
    """Compare the job's record with the state. With nothing new, that is one read.

    A task that is in the record and not in the state is tracked again. `every_task` also compares the tasks
    that have not changed since the last read.
    """
    seen, tracked = state.get("job_seen", 0), tasks_of(state)
    job = await run.job()
    inbox = [note for note in job.inbox if note.revision > seen] if run.is_supervisor else []
    since = 0 if every_task else seen
    changed: Tasks = {}
    outcomes = []
    if (tracked or job.progress.total) and job.revision > since:
        for record in await run.job_store.changed_tasks(since, job.revision, run.record.id):
            task = tracked.get(record.id) or launched(record.id, record.worker, record.description)
            if (fresh := refreshed(task, record)) is not tracked.get(record.id):
                changed[record.id] = fresh
                if fresh.get("heard") != task.get("heard"):
                    outcomes.append(record)
    asked = max((note.revision for note in job.inbox if note.kind == "compact"), default=0)
    compact = asked if run.is_supervisor and asked > state.get("job_compacted", 0) else 0
    return JobUpdates(job.revision, tracked | changed, changed, outcomes, inbox, compact)


async def read_task_records(run: RunContext, since: int = 0) -> list[TaskRecord]:
    """This thread's own tasks that changed after revision `since`, in the order of their launch."""
    revision = (await run.job()).revision if since else 0
    return await run.job_store.changed_tasks(since, revision, run.record.id)


def _notice(outcomes: list[TaskRecord], window: int) -> str:
    """One message for all the outcomes. However many and however large, it takes a fixed share of the window."""
    room = min(int(window * SHARE_OF_WINDOW * CHARS_PER_TOKEN), MOST_CHARS)
    if len(outcomes) * FRAME_CHARS > room // 2:
        outcomes = sorted(outcomes, key=lambda record: record.phase == "succeeded")  # failures are listed first
    shown = outcomes[: max(1, room // (2 * FRAME_CHARS))]
    each = room // len(shown) - FRAME_CHARS
    blocks = [
        prompts.outcome(
            record,
            STATUS[record.phase],
            outcome_of(record)[:each],
            cut=record.result_chars > min(each, len(record.result or "")),
        )
        for record in shown
    ]
    return prompts.notice(blocks, left_out=len(outcomes) - len(shown))
