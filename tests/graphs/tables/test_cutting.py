"""Cutting a map into batches, and a long item into parts."""

import random

import pytest

from towpath_graphs.tables.batching import LARGEST_PAGE, batch_width, cut_into_pages
from towpath_graphs.tables.parts import cautious_tokens, cut


def test_batches_fill_nearly_every_slot():
    assert [batch_width(slots) for slots in (1, 7, 16, 100, 101)] == [1, 1, 4, 25, 25]
    assert all(slots % batch_width(slots) <= slots * 0.04 for slots in range(1, 1000))
    assert cut_into_pages([True] * 100_000, 16, 125, 10_000).pending == [500] * 200
    assert cut_into_pages([True] * 1_000, 100, 125, 10_000).pending == [250] * 4


def test_new_rows_at_the_end_of_a_large_table_are_spread_over_the_slots():
    pages = cut_into_pages([False] * 5_000 + [True] * 400, 16, 125, 10_000)
    assert pages.pending == [0] * 5 + [100] * 4
    assert pages.starts[:2] == [0, LARGEST_PAGE]


def test_there_are_never_more_batches_than_max_tasks_allows():
    assert cut_into_pages([True] * 5_000, 16, 125, 2).pending == [2_500, 2_500]


@pytest.mark.parametrize("seed", range(12))
def test_parts_fit_and_leave_nothing_out(seed):
    chance = random.Random(seed)
    gaps = chance.choice([[" ", " ", "\n"], [" "], [""]])
    words = [f"{chance.choice(['lock', '運河', '1,2'])}<{n}>" for n in range(chance.randint(1, 3_000))]
    text, tokens = "".join(word + chance.choice(gaps) for word in words), chance.randint(100, 2_000)
    covered = 0
    for part in cut(text, tokens):
        start = text.rindex(part.text, 0, covered + len(part.text))
        assert cautious_tokens(part.text) <= tokens
        assert part.line == 1 + text.count("\n", 0, start)
        covered = start + len(part.text)
    assert covered == len(text)
