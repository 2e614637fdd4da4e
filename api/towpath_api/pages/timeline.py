"""Places a job's events along one axis, in percent of its width."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import cached_property
from math import ceil

from towpath.models.job import FINAL, Event, Job
from towpath_store.task_record import TaskRecord

MARKS = ("retry", "recovery", "compaction")
STEPS = (0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1_800, 3_600, 7_200, 21_600)
MOST_TICKS = 4
SHORTEST_LULL = 60
THINNEST, LABEL, LULL = 0.4, 16, 20
"""The widths of the thinnest span, of a tick's label, and of a lull, which is a long idle time."""


@dataclass(frozen=True)
class Piece:
    """A span, or a mark, which has no width."""

    kind: str
    note: str | None
    left: float
    width: float = 0
    seconds: float = 0


@dataclass
class Track:
    """One row. `seconds` is the time spent queued, running and waiting."""

    spans: list[Piece] = field(default_factory=list)
    marks: list[Piece] = field(default_factory=list)
    seconds: dict[str, float] = field(default_factory=dict)

    @property
    def worked(self) -> float:
        return self.seconds.get("running", 0) + self.seconds.get("waiting", 0)

    @property
    def marked(self) -> Counter[str]:
        return Counter(mark.kind for mark in self.marks)


@dataclass(frozen=True)
class Axis:
    """From a job's submission to its end, or to now.

    `lulls` are long stretches, in seconds from the start, in which nothing ran. They are drawn short, so that a night
    spent waiting for an approval does not squeeze the work into a sliver.
    """

    start: datetime
    end: datetime
    lulls: tuple[tuple[float, float], ...] = ()

    @classmethod
    def of(cls, job: Job, records: Iterable[TaskRecord], now: datetime) -> "Axis":
        """`records` are the supervisor's and every task's."""
        whole = cls(job.created_at, job.finished_at or now)
        if whole.seconds <= SHORTEST_LULL:
            return whole
        busy = sorted(span for record in records for span in _busy(record, whole.start.timestamp(), whole.seconds))
        gaps, reached = [], 0.0
        for begin, end in [*busy, (whole.seconds, whole.seconds)]:
            if begin - reached > SHORTEST_LULL:
                gaps.append((reached, begin))
            reached = max(reached, end)
        worked = whole.seconds - sum(end - begin for begin, end in gaps)
        return replace(whole, lulls=tuple((begin, end) for begin, end in gaps if end - begin > worked / 2 > 0))

    @property
    def seconds(self) -> float:
        return max((self.end - self.start).total_seconds(), 0.001)

    @cached_property
    def folds(self) -> list[Piece]:
        """Where the lulls are drawn."""
        return [self._piece("lull", None, begin, end) for begin, end in self.lulls]

    @cached_property
    def ticks(self) -> list[tuple[float, float]]:
        """Round times up to the first lull, then the end of each, with their places. Each has room for its label."""
        least = self._awake / MOST_TICKS
        step = next((each for each in STEPS if each >= least), ceil(least / 86_400) * 86_400)
        first_lull = self.lulls[0][0] if self.lulls else self.seconds
        times = [number * step for number in range(MOST_TICKS + 1) if number * step <= first_lull]
        ticks: list[tuple[float, float]] = []
        for time in times + [end for _, end in self.lulls]:
            if (ticks[-1][1] + LABEL if ticks else 0) <= (place := self._place(time)) < 100 - LABEL:
                ticks.append((time, place))
        return ticks

    def track(self, events: list[Event]) -> Track:
        marks = [each for each in events if each.kind in MARKS]
        track = Track(marks=[Piece(each.kind, each.note, self._place(self._offset(each.at))) for each in marks])
        for event, begin, end in self._spans(events):
            track.seconds[event.kind] = track.seconds.get(event.kind, 0) + end - begin
            kind = "asking" if event.waiting_for == "input" else event.kind
            track.spans.append(self._piece(kind, event.note, begin, end))
        return track

    def _spans(self, events: list[Event]) -> Iterator[tuple[Event, float, float]]:
        spans = [each for each in events if each.kind not in MARKS]
        for span, until in zip(spans, [*(each.at for each in spans[1:]), self.end], strict=False):
            if span.kind not in FINAL:
                yield span, self._offset(span.at), self._offset(max(until, span.at))

    def _piece(self, kind: str, note: str | None, begin: float, end: float) -> Piece:
        width = max(round(self._place(end) - self._place(begin), 2), THINNEST)
        return Piece(kind, note, min(self._place(begin), 100 - width), width, end - begin)

    def _offset(self, moment: datetime) -> float:
        return (moment - self.start).total_seconds()

    @cached_property
    def _awake(self) -> float:
        return self.seconds - sum(end - begin for begin, end in self.lulls)

    def _place(self, offset: float) -> float:
        each = min(LULL, 50 / len(self.lulls)) if self.lulls else 0
        slept = [min(max(offset, begin), end) - begin for begin, end in self.lulls]
        place = (offset - sum(slept)) / self._awake * (100 - each * len(self.lulls))
        place += sum(each * part / (end - begin) for part, (begin, end) in zip(slept, self.lulls, strict=True))
        return round(min(max(place, 0), 100), 2)


def _busy(record: TaskRecord, start: float, seconds: float) -> Iterator[tuple[float, float]]:
    """When the task was queued or running, in seconds from `start`. Its last span lasts until `seconds`."""
    spans = [(at - start, kind) for at, kind, _ in record.timeline if kind not in MARKS]
    for (begin, kind), (end, _) in zip(spans, [*spans[1:], (seconds, "")], strict=False):
        if kind in ("queued", "running"):
            yield begin, max(begin, end)
