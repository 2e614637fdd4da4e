"""What the commands and the pages both show of a map: a cell in one line, the pace, and the limits that it needs."""

import math
from collections.abc import Sequence
from datetime import datetime
from typing import Any, NamedTuple

from towpath.models.job import Event, Usage
from towpath.models.spec import Limits
from towpath.models.table import Estimate, RowCounts
from towpath_store.tables.placeholders import cell_text

MARGIN = 1.25


class Pace(NamedTuple):
    """`tokens` and `cost_usd` are what the map will have used when it ends."""

    per_second: float
    seconds_left: float
    tokens: int
    cost_usd: float | None

    @property
    def rate(self) -> tuple[str, str]:
        """The number of rows, and the shortest unit of time that has at least one."""
        lengths = (("s", 1), ("min", 60), ("h", 3_600))
        unit, length = next((each for each in lengths if self.per_second * each[1] >= 1), lengths[-1])
        rows = self.per_second * length
        return f"{rows:,.0f}" if rows >= 10 else f"{rows:.2g}", unit


def pace_of(counts: RowCounts, usage: Usage, timeline: Sequence[Event], now: datetime) -> Pace | None:
    """The mean of the rows asked so far, or None before the first. Reused rows took no time and cost nothing."""
    asked, seconds = counts.done - counts.reused + counts.failed, _working_seconds(timeline, now)
    if asked <= 0 or seconds <= 0:
        return None
    pending = counts.total - counts.done - counts.failed
    scale = (asked + pending) / asked
    cost = None if usage.cost_usd is None else usage.cost_usd * scale
    return Pace(asked / seconds, seconds * pending / asked, round(usage.tokens * scale), cost)


def limits_needed(whole: Estimate, limits: Limits) -> dict[str, float]:
    """For each limit that the whole would pass, a round figure with a margin."""
    needs = {"max_tokens": whole.tokens, "max_cost_usd": whole.cost_usd or 0, "max_seconds": whole.seconds}
    given = limits.model_dump()
    return {name: _rounded_up(need * MARGIN) for name, need in needs.items() if need > (given[name] or math.inf)}


def shown_cell(value: Any) -> str:
    """A list of plain values is joined, and anything else that is not text is JSON."""
    if isinstance(value, list) and not any(isinstance(each, list | dict) for each in value):
        return "; ".join(map(cell_text, value))
    return cell_text(value)


def _rounded_up(number: float) -> float:
    """To two digits."""
    power = math.floor(math.log10(number)) - 1
    step: float = 10**power
    return round(math.ceil(number / step) * step, max(-power, 0))


def _working_seconds(timeline: Sequence[Event], now: datetime) -> float:
    """Without the time in a queue, and that between an end and a retry."""
    spans = [event for event in timeline if event.kind not in ("retry", "recovery", "compaction")]
    ends = [*(event.at for event in spans[1:]), now]
    working = (end - span.at for span, end in zip(spans, ends, strict=False) if span.kind in ("running", "waiting"))
    return sum(max(each.total_seconds(), 0) for each in working)
