"""The arithmetic of the usage page: totals by name, and a bar for each day. Positions are percentages."""

import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import date
from typing import Literal, NamedTuple

from towpath.models.job import Usage
from towpath.models.usage import UsageRow

Split = Literal["model", "key", "owner"]
Measure = Literal["cost", "tokens"]
COLOURS = 5
"""Names past these share one more."""
MOST_LABELS = 5
NO_KEY, OTHERS = "no key", "all others"


class Total(NamedTuple):
    name: str
    usage: Usage
    colour: int


class Segment(NamedTuple):
    name: str
    amount: float
    colour: int
    top: float
    height: float


class Bar(NamedTuple):
    day: date
    left: float
    labelled: bool
    segments: list[Segment]


@dataclass(frozen=True)
class Chart:
    totals: list[Total]
    """The largest first."""
    bars: list[Bar]
    bar_width: float
    lines: list[tuple[float, float]]
    """Each grid line's distance from the top, and its amount."""
    peak: tuple[date, float]


def chart_of(rows: Sequence[UsageRow], days: Sequence[date], split: Split, measure: Measure) -> Chart:
    def size(used: Usage) -> float:
        return used.tokens if measure == "tokens" else used.cost_usd or 0

    totals = _totals(rows, split, size)
    colours = {total.name: total.colour for total in totals}
    amounts: dict[date, list[float]] = {day: [0.0] * (COLOURS + 1) for day in days}
    for row in rows:
        amounts[row.day][colours[_name(row, split)]] += size(row.usage)
    peak = max(((day, sum(parts)) for day, parts in amounts.items()), key=lambda pair: pair[1])
    step = _round_step(peak[1])
    steps = max(math.ceil(round(peak[1] / step, 6)), 1)
    names = [*(total.name for total in totals[:COLOURS]), OTHERS]
    slot, every = 100 / len(days), math.ceil(len(days) / MOST_LABELS)
    bars = [
        Bar(day, slot * (place + 0.15), place % every == every // 2, _stacked(parts, names, step * steps))
        for place, (day, parts) in enumerate(amounts.items())
    ]
    lines = [(100 - 100 * number / steps, step * number) for number in range(steps + 1)]
    return Chart(totals, bars, slot * 0.7, lines, peak)


def _name(row: UsageRow, split: Split) -> str:
    return getattr(row, split) or NO_KEY


def _totals(rows: Sequence[UsageRow], split: Split, size: Callable[[Usage], float]) -> list[Total]:
    sums: defaultdict[str, Usage] = defaultdict(Usage)
    for row in rows:
        sums[_name(row, split)] += row.usage
    ranked = sorted(sums.items(), key=lambda pair: (-size(pair[1]), -pair[1].tokens, pair[0]))
    return [Total(name, used, min(place, COLOURS)) for place, (name, used) in enumerate(ranked)]


def _stacked(parts: Sequence[float], names: Sequence[str], full: float) -> list[Segment]:
    segments, top = [], 100.0
    for colour, amount in enumerate(parts):
        if amount > 0:
            top -= (height := 100 * amount / full)
            segments.append(Segment(names[colour], amount, colour, top, height))
    return segments


def _round_step(highest: float) -> float:
    """1, 2 or 5 times a power of ten, of which five reach `highest`."""
    if highest <= 0:
        return 1
    power = 10.0 ** math.floor(math.log10(highest / 5))
    return next(power * factor for factor in (1, 2, 5, 10) if power * factor * 5 >= highest)
