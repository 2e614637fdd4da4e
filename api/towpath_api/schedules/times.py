"""The shared cron functions, with their errors as the API gives them."""

from datetime import datetime
from itertools import islice

from towpath_api.errors import Invalid
from towpath_common import cron

SHOWN_TIMES = 5

in_words = cron.in_words


def next_time(expression: str, timezone: str, after: float) -> float | None:
    """The first time later than `after`, or None if there is none. It may read the zone's file, so it blocks."""
    try:
        return cron.next_time(expression, timezone, after)
    except cron.InvalidExpression as error:
        raise Invalid(f"cron: {error}", "cron") from error
    except cron.InvalidTimezone as error:
        raise Invalid(f"timezone: {error}", "timezone") from error


def times_from(expression: str, timezone: str, first: float) -> list[datetime]:
    """`first` and the times that follow it, in the zone. It blocks."""
    later = islice(cron.times_after(expression, timezone, first), SHOWN_TIMES - 1)
    return [datetime.fromtimestamp(first, cron.zone(timezone)), *later]
