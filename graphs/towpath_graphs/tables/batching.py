"""Cuts a map into pages. A page that has items to ask is one batch."""

from collections.abc import Sequence
from typing import NamedTuple

LARGEST_PAGE = 1_000
WIDEST = 25
SIDE_BY_SIDE = 4
"""So many batches run at once, at least, so that a cluster's runners share them."""
ROW_ROUNDS, FILE_ROUNDS = 125, 25
"""How many items a batch asks one after another in each of its slots. Files take longer, and differ more."""


class Pages(NamedTuple):
    starts: list[int]
    pending: list[int]
    width: int


def batch_width(max_parallel: int) -> int:
    """The widest batch of which a whole number fills nearly all the slots."""
    widest = max(min(max_parallel // SIDE_BY_SIDE, WIDEST), 1)
    return next(width for width in range(widest, 0, -1) if max_parallel % width <= max_parallel // 33)


def cut_into_pages(to_ask: Sequence[bool], max_parallel: int, rounds: int, most_batches: int) -> Pages:
    """Batches are of one size and come in full waves, so that no slot idles while the last ones run."""
    width, count = batch_width(max_parallel), sum(to_ask)
    slots = max_parallel // width * width
    waves = max(-(-count // (slots * min(rounds, LARGEST_PAGE // width))), 1)
    size = max(-(-count // (waves * slots)) * width, 1)
    pages = _cut(to_ask, size, LARGEST_PAGE, width)
    if sum(map(bool, pages.pending)) <= most_batches:
        return pages
    return _cut(to_ask, -(-count // most_batches), len(to_ask), width)


def _cut(to_ask: Sequence[bool], size: int, longest: int, width: int) -> Pages:
    starts, pending = [0], [0]
    for index, asked in enumerate(to_ask):
        if (asked and pending[-1] == size) or index - starts[-1] == longest:
            starts.append(index)
            pending.append(0)
        pending[-1] += asked
    return Pages(starts, pending, width)


def sample_of(count: int, size: int | None) -> Sequence[int]:
    """The places of a sample that is spread evenly over the whole."""
    return range(count) if size is None or size >= count else [(2 * n + 1) * count // (2 * size) for n in range(size)]
