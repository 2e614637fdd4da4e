"""A job's record in memory, and a draft of its next revision."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import TypeVar

from towpath_store.gate_result import Verdict
from towpath_store.job_record import Brief, Head
from towpath_store.namespaces import Space
from towpath_store.task_record import Entry

Record = TypeVar("Record", Head, Entry)
CLOCK_JITTER = 1.0
"""Replicas' clocks differ by less than this. It is waited out."""


@dataclass(frozen=True)
class Book:
    """One revision of a job. Readers share it, so it is never changed. `tasks` is in the order of launch."""

    space: Space
    head: Head
    brief: Brief
    tasks: dict[str, Entry]
    verdict: Verdict | None = None

    @property
    def entries(self) -> Iterator[Entry]:
        yield self.head.supervisor
        yield from self.tasks.values()

    def find(self, thread_id: str) -> Entry | None:
        return self.head.supervisor if thread_id == self.head.id else self.tasks.get(thread_id)

    @property
    def live(self) -> bool:
        """Whether anything is left for the reconciler to do."""
        head = self.head
        return head.open or head.deleting or bool(head.announcements) or any(entry.halt for entry in self.entries)


class Draft:
    """The next revision. An entry is copied when it is first edited, so the cost follows the change."""

    def __init__(self, base: Book, host_time: float) -> None:
        self.base = base
        self.revision = base.head.revision + 1
        self.head = _editable(base.head)
        self.head.supervisor = _editable(base.head.supervisor)
        self.head.announcements = [each.model_copy() for each in base.head.announcements]
        self.tasks = dict(base.tasks)
        self.book = replace(base, head=self.head, tasks=self.tasks)
        self.next_look: float | None = None
        self._edited: set[str] = set()
        self.set_time(host_time)

    def set_time(self, host_time: float) -> None:
        """If the host's clock has been set back, the job's goes on from where it stood, so that nothing stalls."""
        self.now = self.base.head.time_at(host_time)
        if self.now - host_time > self.base.head.clock_lead + CLOCK_JITTER:
            self.head.clock_lead = self.now - host_time

    def edit(self, entry: Entry) -> Entry:
        """The draft's own copy of an entry."""
        if entry.parent is None:
            return self.head.supervisor
        if entry.id not in self._edited:
            self._edited.add(entry.id)
            self.tasks[entry.id] = _editable(self.tasks.get(entry.id, entry))
        return self.tasks[entry.id]

    def children(self, parent: Entry) -> list[Entry]:
        return [task for task in self.tasks.values() if task.parent == parent.id]

    def reached(self, moment: float) -> bool:
        """Whether a moment has come. If it has not, the job is looked at again then."""
        if moment > self.now and (self.next_look is None or moment < self.next_look):
            self.next_look = moment
        return moment <= self.now

    @property
    def seconds(self) -> float:
        """The time counted against `max_seconds` so far."""
        before = self.base.head
        if self.head.round != before.round:
            return 0  # a retry starts the clock again
        return before.seconds + (self.now - before.updated_at if before.status in ("queued", "running") else 0)

    def seal(self) -> tuple[Book, list[Entry]]:
        """The new revision and the tasks that differ in it; the old one and none if nothing does."""
        changed = [self.tasks[key] for key in self._edited if self.tasks[key] != self.base.tasks.get(key)]
        if not changed and self.head == self.base.head:
            return self.base, []
        for task in changed:
            task.stamp = self.revision
        self.head.revision, self.head.seconds, self.head.updated_at = self.revision, self.seconds, self.now
        return self.book, changed


def _editable(record: Record) -> Record:
    """A copy with lists and dicts of its own. What is in them is shared, so it is replaced and never changed."""
    return record.model_copy(
        update={key: value.copy() for key, value in vars(record).items() if isinstance(value, list | dict)}
    )
