from datetime import UTC, datetime

import pytest

from towpath.models.job import Event, Usage
from towpath.models.spec import Limits
from towpath.models.table import Estimate, RowCounts
from towpath_store.tables.display import Pace, limits_needed, pace_of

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


def test_only_the_limits_that_the_whole_would_pass_are_raised():
    whole = Estimate(tokens=76_800_000, cost_usd=0.23, seconds=40, items=600)
    assert limits_needed(whole, Limits()) == {"max_tokens": 96_000_000}
    limits = Limits(max_tokens=10**9, max_cost_usd=0.1, max_seconds=30)
    assert limits_needed(whole, limits) == {"max_cost_usd": 0.29, "max_seconds": 50}
