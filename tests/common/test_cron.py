from datetime import datetime

import pytest

from towpath_common.cron import InvalidExpression, InvalidTimezone, next_time

pytestmark = pytest.mark.unit


def at(text):
    return datetime.fromisoformat(text).timestamp()


@pytest.mark.parametrize(
    ("expression", "zone", "after", "due"),
    [
        ("0 9 * * *", "UTC", "2027-01-01T09:00Z", "2027-01-02T09:00Z"),
        (" @Daily ", "Asia/Tokyo", "2027-01-01T00:00Z", "2027-01-01T15:00Z"),
        ("0 9 * * MON-SUN", "europe/paris", "2027-01-02T09:00Z", "2027-01-03T08:00Z"),
        ("0 9 * * sat-sun", "utc", "2027-01-03T09:00Z", "2027-01-09T09:00Z"),
        ("0 9 * * WED,FRI-MON", "UTC", "2027-01-03T09:00Z", "2027-01-04T09:00Z"),
        ("0 9 * * 5-1/2", "UTC", "2027-01-03T09:00Z", "2027-01-08T09:00Z"),
        ("0 9 * * SUN-SUN", "UTC", "2027-01-03T09:00Z", "2027-01-10T09:00Z"),
        ("0 0 29 2 *", "UTC", "2027-01-01T00:00Z", "2028-02-29T00:00Z"),
        ("30 2 * * *", "Europe/Paris", "2027-10-31T02:10+01:00", "2027-11-01T02:30+01:00"),
    ],
)
def test_the_next_time_is_later_than_the_last_even_in_a_repeated_hour(expression, zone, after, due):
    assert next_time(expression, zone, at(after)) == at(due)


def test_a_wrong_expression_and_a_wrong_zone_are_told_apart():
    with pytest.raises(InvalidExpression, match="'61 "):
        next_time("61 * * * *", "UTC", 0)
    with pytest.raises(InvalidTimezone, match="Europe/Pariss"):
        next_time("@daily", "Europe/Pariss", 0)
