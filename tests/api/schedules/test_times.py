"""When a schedule falls due."""

from datetime import datetime
from zoneinfo import ZoneInfo

import pytest

from towpath_api.schedules.times import next_time

pytestmark = pytest.mark.unit


def times(cron, start, count):
    at, zone = datetime.fromisoformat(start).timestamp(), ZoneInfo("Europe/Paris")
    moments = [at := next_time(cron, "Europe/Paris", at) for _ in range(count)]
    return [datetime.fromtimestamp(each, zone).strftime("%d %H:%M%z")[:-2] for each in moments]


@pytest.mark.parametrize(
    ("cron", "start", "expected"),
    [
        ("0 9 * * *", "2026-03-28T00:00+01:00", ["28 09:00+01", "29 09:00+02"]),
        ("30 2 * * *", "2026-03-29T00:00+01:00", ["29 03:00+02", "30 02:30+02"]),
        ("30 2 * * *", "2026-10-25T00:00+02:00", ["25 02:30+02", "26 02:30+01"]),
        ("30 2 * * *", "2026-10-25T02:10+01:00", ["26 02:30+01"]),
        ("@hourly", "2026-10-25T01:30+02:00", ["25 02:00+02", "25 02:00+01", "25 03:00+01"]),
    ],
)
def test_a_change_of_the_clocks_neither_drops_nor_doubles_a_time(cron, start, expected):
    assert times(cron, start, len(expected)) == expected
