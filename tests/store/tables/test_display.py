from datetime import UTC, datetime

import pytest

from towpath.models.job import Event, Usage
from towpath.models.table import RowCounts
from towpath_store.tables.display import Pace, pace_of

pytestmark = pytest.mark.unit


def at(seconds):
    return datetime.fromtimestamp(seconds, UTC)


def test_the_pace_counts_neither_reused_rows_nor_time_before_the_start_or_a_retry():
    spans = [(0, "queued"), (50, "running"), (52, "waiting"), (55, "recovery"), (60, "failed"), (900, "running")]
    timeline = [Event(at=at(seconds), kind=kind) for seconds, kind in spans]
    counts, usage = RowCounts(total=1_100, done=1_015, failed=5, reused=1_000), Usage(input_tokens=200, cost_usd=2)
    assert pace_of(counts, usage, timeline, at(910)) == Pace(1, 80, 1_000, 10)
    assert pace_of(RowCounts(total=9, done=3, reused=3), Usage(), timeline, at(910)) is None


@pytest.mark.parametrize(("per_second", "rate"), [(1234.5, "1,234 s"), (0.025, "1.5 min"), (1e-4, "0.36 h")])
def test_a_slow_rate_takes_a_longer_unit(per_second, rate):
    assert " ".join(Pace(per_second, 0, 0, None).rate) == rate
