"""Counts and groups of a job's tasks, kept up to date as tasks change, so that a pass need not walk through all."""

from bisect import bisect_left, insort
from collections import Counter
from collections.abc import Iterable, Iterator
from copy import copy
from fractions import Fraction
from typing import NamedTuple

from towpath.models.job import Usage
from towpath_api.state.needs_index import NeedsIndex
from towpath_store.outcome import row_counts
from towpath_store.task_record import TaskRecord

QueuePlace = tuple[bool, int, str]


def queue_place(record: TaskRecord) -> QueuePlace:
    """Tasks that have run before get a slot first, and then the order of launch decides."""
    return record.run_id is None, record.index, record.id


class _Entry(NamedTuple):
    """What the index holds of one task."""

    revision: int
    parent: str
    phase: str
    open: bool
    stopped: bool
    waits: bool
    active: bool
    place: QueuePlace | None
    input_tokens: int
    output_tokens: int
    cost_usd: float | None
    by_model: dict[str, Usage]
    slots: int
    rows: dict[str, int]


class TaskIndex:
    """Each task is active, in the backlog, waiting for the tasks that it needs, or ended.

    The backlog waits only for a free slot. Every other open task is active, and so is one whose run must still be
    cancelled. A pass looks at the active tasks, which `max_parallel` keeps few, and at the front of the backlog.
    """

    def __init__(self, records: Iterable[TaskRecord] = ()) -> None:
        self.active: set[str] = set()
        self.backlog: list[QueuePlace] = []
        self.needs = NeedsIndex()
        self.waiting = 0
        self.phases: Counter[str] = Counter()
        self.children: Counter[str] = Counter()
        """By parent, as are the next three. A parent with none has no key."""
        self.open_children: Counter[str] = Counter()
        self.working_children: Counter[str] = Counter()
        """Those that are queued or running, and so will end without anyone's help."""
        self.stopped_children: Counter[str] = Counter()
        self.slots_taken = 0
        self.rows: Counter[str] = Counter()
        """The sums of the tasks' `RowCounts`."""
        self.input_tokens = self.output_tokens = self.priced = 0
        self.cost_usd = Fraction()
        """Exact, since it is added to and taken from. `priced` counts the tasks that have a cost."""
        self.by_model: dict[str, Usage] = {}
        self._entries: dict[str, _Entry] = {}
        """In the order of their last stored change."""
        self.add_stored(records)

    def copy(self) -> "TaskIndex":
        """An index that can be changed without changing this one."""
        copied = copy(self)
        vars(copied).update(
            {name: each.copy() for name, each in vars(self).items() if isinstance(each, set | list | dict | NeedsIndex)}
        )
        return copied

    def add_stored(self, records: Iterable[TaskRecord]) -> None:
        """Take in tasks that were stored after all the others."""
        for record in sorted(records, key=lambda record: (record.revision, record.index)):
            self.refresh(record)
            self._entries[record.id] = self._entries.pop(record.id)

    def refresh(self, record: TaskRecord) -> None:
        """Take in a task as it stands now."""
        self.needs.refresh(record)
        if (new := _entry_of(record)) == (old := self._entries.get(record.id)):
            return
        if old:
            self._count(old, -1)
            self.active.discard(record.id)
            if old.place:
                del self.backlog[bisect_left(self.backlog, old.place)]
        self._entries[record.id] = new
        self._count(new, 1)
        self._count_models(old.by_model if old else {}, new.by_model)
        if new.active:
            self.active.add(record.id)
        if new.place:
            insort(self.backlog, new.place)

    def stored_after(self, revision: int) -> Iterator[str]:
        """The ids of the tasks whose last stored change came after `revision`, the newest first."""
        for task_id, entry in reversed(self._entries.items()):
            if entry.revision > revision:
                yield task_id
            elif entry.revision:  # a task that has not been stored yet has none
                return

    def _count(self, entry: _Entry, sign: int) -> None:
        self.phases[entry.phase] += sign
        self.waiting += sign * entry.waits
        for counts, applies in (
            (self.children, True),
            (self.open_children, entry.open),
            (self.working_children, entry.phase in ("queued", "running") and not entry.waits),
            (self.stopped_children, entry.stopped),
        ):
            if applies:
                counts[entry.parent] += sign
                if not counts[entry.parent]:
                    del counts[entry.parent]
        self.slots_taken += sign * entry.slots
        for name, count in entry.rows.items():
            self.rows[name] += sign * count
        self.input_tokens += sign * entry.input_tokens
        self.output_tokens += sign * entry.output_tokens
        if entry.cost_usd is not None:
            self.priced += sign
            self.cost_usd += sign * Fraction(entry.cost_usd)

    def _count_models(self, old: dict[str, Usage], new: dict[str, Usage]) -> None:
        for model in old.keys() | new.keys() if old != new else ():
            added = new.get(model, Usage()) - old.get(model, Usage())
            self.by_model[model] = self.by_model.get(model, Usage()) + added


def _entry_of(record: TaskRecord) -> _Entry:
    held = record.not_before or record.wait or record.blocked_reason or record.cancel_requested
    in_backlog, is_open, usage = record.phase == "queued" and not (held or record.waits), record.open, record.usage
    return _Entry(
        record.revision,
        record.parent or "",
        record.phase,
        is_open,
        record.stopped,
        record.waits,
        record.cancel_requested or (is_open and not (in_backlog or record.waits)),
        queue_place(record) if in_backlog else None,
        usage.input_tokens,
        usage.output_tokens,
        usage.cost_usd,
        record.by_model,
        record.slots if record.phase == "running" else 0,
        row_counts(record),
    )
