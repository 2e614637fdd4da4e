"""Places a job's events along one axis, in percent of its width."""

from collections import Counter
from dataclasses import dataclass, field
from datetime import datetime
from math import ceil

from towpath.job import FINAL, Event, Job

MARKS = ("retry", "recovery", "compaction")
STEPS = (0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1_800, 3_600, 7_200, 21_600)
MOST_TICKS = 4
THINNEST = 0.4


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
    """From a job's submission to its end, or to now."""

    start: datetime
    end: datetime

    @classmethod
    def of(cls, job: Job, now: datetime) -> "Axis":
        return cls(job.created_at, job.finished_at or now)

    @property
    def seconds(self) -> float:
        return max((self.end - self.start).total_seconds(), 0.001)

    def ticks(self) -> list[tuple[float, float]]:
        """Round times, each with its place. The last stays clear of the edge, to leave room for its label."""
        least = self.seconds / MOST_TICKS
        step = next((each for each in STEPS if each >= least), ceil(least / 86_400) * 86_400)
        times = (number * step for number in range(MOST_TICKS + 1))
        return [(time, round(100 * time / self.seconds, 2)) for time in times if time < 0.88 * self.seconds]

    def track(self, events: list[Event]) -> Track:
        track = Track(
            marks=[Piece(each.kind, each.note, self._place(each.at)) for each in events if each.kind in MARKS]
        )
        spans = [each for each in events if each.kind not in MARKS]
        for span, until in zip(spans, [*(each.at for each in spans[1:]), self.end], strict=False):
            if span.kind in FINAL:
                continue
            seconds = max((until - span.at).total_seconds(), 0)
            track.seconds[span.kind] = track.seconds.get(span.kind, 0) + seconds
            width = max(round(self._place(until) - self._place(span.at), 2), THINNEST)
            kind = "asking" if span.note == "for input" else span.kind
            track.spans.append(Piece(kind, span.note, min(self._place(span.at), 100 - width), width, seconds))
        return track

    def _place(self, moment: datetime) -> float:
        return round(min(max(100 * (moment - self.start).total_seconds() / self.seconds, 0), 100), 2)
