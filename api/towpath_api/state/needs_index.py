"""Counts how each task's needs stand, so that a pass finds the tasks to start or skip without a walk through all."""

from collections import defaultdict
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from towpath_store.task_record import TaskRecord

Standing = Literal["open", "met", "lost"]


class _Needs(NamedTuple):
    """Of one task that has needs."""

    unmet: int
    lost: int
    follows: Standing | None
    """The standing that its record goes by. None once it has begun or has ended otherwise."""

    @property
    def standing(self) -> Standing:
        return "lost" if self.lost else "open" if self.unmet else "met"


@dataclass
class NeedsIndex:
    """A task is `due` while its record does not follow from how its needs stand."""

    due: set[str] = field(default_factory=set)
    _standing: dict[str, Standing] = field(default_factory=dict)
    """Of each task that has a `plan_id`. One that does not exist yet is open."""
    _needs: dict[str, _Needs] = field(default_factory=dict)
    _needed_by: defaultdict[str, set[str]] = field(default_factory=lambda: defaultdict(set), compare=False)
    """A plan never changes, so copies share this."""

    def copy(self) -> "NeedsIndex":
        return NeedsIndex(self.due.copy(), self._standing.copy(), self._needs.copy(), self._needed_by)

    def of(self, task_id: str) -> Standing:
        """How a task's needs stand together."""
        return self._needs[task_id].standing

    def refresh(self, record: TaskRecord) -> None:
        """Take in a task as it stands now."""
        if record.needs:
            known = self._needs.get(record.id) or self._first_count(record)
            self._put(record.id, known._replace(follows=_followed_by(record)))
        if not record.plan_id:
            return
        old = self._standing.get(record.id, "open")
        self._standing[record.id] = new = standing_of(record)
        if new != old:
            unmet, lost = (new != "met") - (old != "met"), (new == "lost") - (old == "lost")
            for task_id in self._needed_by.get(record.id, ()):
                if needs := self._needs.get(task_id):
                    self._put(task_id, needs._replace(unmet=needs.unmet + unmet, lost=needs.lost + lost))

    def _first_count(self, record: TaskRecord) -> _Needs:
        for need in record.needs:
            self._needed_by[need].add(record.id)
        standings = [self._standing.get(need, "open") for need in record.needs]
        return _Needs(len(standings) - standings.count("met"), standings.count("lost"), None)

    def _put(self, task_id: str, needs: _Needs) -> None:
        self._needs[task_id] = needs
        if needs.follows not in (None, needs.standing):
            self.due.add(task_id)
        else:
            self.due.discard(task_id)


def standing_of(need: TaskRecord) -> Standing:
    """How a task stands for those that need it."""
    return "met" if need.phase == "succeeded" else "open" if need.open or need.stopped else "lost"


def _followed_by(record: TaskRecord) -> Standing | None:
    if record.waits:
        return "open"
    if record.skipped:
        return "lost"
    return "met" if record.phase == "queued" and record.run_id is None else None
