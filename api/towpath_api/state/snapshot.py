"""A snapshot of a job in memory, and the update that builds its next revision."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import TypeVar

from towpath_api.state.task_index import TaskIndex
from towpath_store.gate_result import GateResult
from towpath_store.job_record import JobRecord, JobRequest
from towpath_store.namespaces import JobKey
from towpath_store.task_record import TaskRecord

Record = TypeVar("Record", JobRecord, TaskRecord)
CLOCK_JITTER = 1.0
"""Replicas' clocks differ by less than this. It is waited out."""


@dataclass(frozen=True)
class JobSnapshot:
    """One revision of a job. Readers share it, so it is never changed. `tasks` is in the order of launch."""

    job_key: JobKey
    job: JobRecord
    job_request: JobRequest
    tasks: dict[str, TaskRecord]
    gate_result: GateResult | None = None

    @property
    def records(self) -> Iterator[TaskRecord]:
        yield self.job.supervisor
        yield from self.tasks.values()

    @property
    def index(self) -> TaskIndex:
        return self._index

    @cached_property
    def _index(self) -> TaskIndex:
        """Built from all tasks only for a snapshot that follows no other."""
        return TaskIndex(self.tasks.values())

    @property
    def active(self) -> list[TaskRecord]:
        """The supervisor and the active tasks: all that a pass may have to act on, but for the backlog."""
        return [self.job.supervisor, *self._in_launch_order(self.index.active)]

    def changed_after(self, revision: int) -> list[TaskRecord]:
        """The tasks that have changed after that revision."""
        return self._in_launch_order(self.index.stored_after(revision))

    def followed_by(self, job: JobRecord, changed: list[TaskRecord], gate_result: GateResult | None) -> "JobSnapshot":
        """A later revision, given every task that has changed since this one."""
        tasks, index = self.tasks | {task.id: task for task in changed}, self.index.copy()
        index.add_stored(changed)
        return self._next(job, tasks, index, gate_result)

    def _next(
        self, job: JobRecord, tasks: dict[str, TaskRecord], index: TaskIndex, gate_result: GateResult | None
    ) -> "JobSnapshot":
        if len(tasks) > len(self.tasks):  # after a write that was cut short, a new task may come before stored ones
            tasks = {task.id: task for task in sorted(tasks.values(), key=launch_order)}
        return JobSnapshot(self.job_key, job, self.job_request, tasks, gate_result)._with_index(index)

    def _with_index(self, index: TaskIndex) -> "JobSnapshot":
        vars(self)["_index"] = index
        return self

    def _in_launch_order(self, task_ids: Iterable[str]) -> list[TaskRecord]:
        return sorted((self.tasks[task_id] for task_id in task_ids), key=launch_order)

    def find(self, thread_id: str) -> TaskRecord | None:
        return self.job.supervisor if thread_id == self.job.id else self.tasks.get(thread_id)

    @property
    def live(self) -> bool:
        """Whether anything is left for the reconciler to do."""
        job = self.job
        return (
            job.open
            or job.deleting
            or bool(job.pending_webhooks)
            or bool(job.reading and job.reading.active)
            or any(record.cancel_requested for record in self.active)
        )


def launch_order(record: TaskRecord) -> tuple[int, str]:
    """A sort key that is the same on every replica."""
    return record.index, record.id


@dataclass(frozen=True)
class _SnapshotInUpdate(JobSnapshot):
    """The job as an update has it so far. Its `edited` tasks may have changed since the index last saw them."""

    edited: set[str] = field(default_factory=set)

    @property
    def index(self) -> TaskIndex:
        for task_id in self.edited:
            self._index.refresh(self.tasks[task_id])
        return self._index

    def changed_after(self, revision: int) -> list[TaskRecord]:
        return self._in_launch_order({*self._index.stored_after(revision), *self.edited})


class JobUpdate:
    """The next revision. A task record is copied when it is first edited, so the cost follows the change."""

    def __init__(self, base: JobSnapshot, host_time: float) -> None:
        self.base = base
        self.revision = base.job.revision + 1
        self.job = _editable(base.job)
        self.job.supervisor = _editable(base.job.supervisor)
        self.job.pending_webhooks = [each.model_copy() for each in base.job.pending_webhooks]
        self.tasks = dict(base.tasks)
        self._edited: set[str] = set()
        self.snapshot = _SnapshotInUpdate(
            base.job_key, self.job, base.job_request, self.tasks, base.gate_result, self._edited
        )._with_index(base.index.copy())
        self.next_look: float | None = None
        self.set_time(host_time)

    def set_time(self, host_time: float) -> None:
        """If the host's clock has been set back, the job's goes on from where it stood, so that nothing stalls."""
        self.now = self.base.job.time_at(host_time)
        if self.now - host_time > self.base.job.clock_lead + CLOCK_JITTER:
            self.job.clock_lead = self.now - host_time

    def edit(self, record: TaskRecord) -> TaskRecord:
        """This update's own copy of a task record."""
        if record.parent is None:
            return self.job.supervisor
        if record.id not in self._edited:
            self._edited.add(record.id)
            self.tasks[record.id] = _editable(self.tasks.get(record.id, record))
        return self.tasks[record.id]

    def children(self, parent: TaskRecord) -> list[TaskRecord]:
        return [task for task in self.tasks.values() if task.parent == parent.id]

    def reached(self, moment: float) -> bool:
        """Whether a moment has come. If it has not, the job is looked at again then."""
        if moment > self.now and (self.next_look is None or moment < self.next_look):
            self.next_look = moment
        return moment <= self.now

    @property
    def seconds(self) -> float:
        """The time counted against `max_seconds` so far."""
        before = self.base.job
        if self.job.retry_count != before.retry_count:
            return 0  # a retry starts the clock again
        return before.seconds + (self.now - before.updated_at if before.clock_runs else 0)

    def finish(self) -> tuple[JobSnapshot, list[TaskRecord]]:
        """The new revision and the tasks that differ in it; the old one and none if nothing does."""
        changed = [self.tasks[key] for key in self._edited if self.tasks[key] != self.base.tasks.get(key)]
        if not changed and self.job == self.base.job:
            return self.base, []
        for task in changed:
            task.revision = self.revision
        self.job.revision, self.job.seconds, self.job.updated_at = self.revision, self.seconds, self.now
        index = self.snapshot.index
        index.add_stored(changed)
        return self.base._next(self.job, self.tasks, index, self.base.gate_result), changed


def _editable(record: Record) -> Record:
    """A copy with lists and dicts of its own. What is in them is shared, so it is replaced and never changed."""
    return record.model_copy(
        update={key: value.copy() for key, value in vars(record).items() if isinstance(value, list | dict)}
    )
