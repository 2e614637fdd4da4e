"""When a cron expression falls due. Times are seconds since the epoch."""

import re
from collections.abc import Iterator
from datetime import UTC, datetime
from functools import cache
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError, available_timezones

from cronsim import CronSim, CronSimError

NAMED = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
    "@yearly": "0 0 1 1 *",
}
DAY_NAMES = ("SUN", "MON", "TUE", "WED", "THU", "FRI", "SAT")
DAYS = {name: day for day, word in enumerate(DAY_NAMES) for name in (word, str(day))} | {"7": 7}
DAY_RANGE = re.compile(r"(\w+)-(\w+)(?:/([1-9][0-9]?))?")


class InvalidExpression(ValueError):
    """The text is not a cron expression."""


class InvalidTimezone(ValueError):
    """The text names no time zone."""


def next_time(expression: str, timezone: str, after: float) -> float | None:
    """The first time later than `after`, or None if there is none. It may read the zone's file, so it blocks."""
    return next((moment.timestamp() for moment in times_after(expression, timezone, after)), None)


def times_after(expression: str, timezone: str, after: float) -> Iterator[datetime]:
    """Every time later than `after`, in the zone. It blocks, as `next_time` does."""
    moments = _parse(expression, datetime.fromtimestamp(after, zone(timezone)))
    # When clocks go back and an hour repeats, cronsim can return a time in the first, which is past.
    return (moment for moment in moments if moment.timestamp() > after)


def in_words(expression: str) -> str:
    """Such as "At 09:00 on Monday through Friday"."""
    return _parse(expression, datetime.fromtimestamp(0, UTC)).explain()


def zone(name: str) -> ZoneInfo:
    """The zone of that name, in any case. Its `key` is the usual spelling. It blocks."""
    try:
        return ZoneInfo(name if name == "UTC" else _zone_names().get(name.strip().lower(), name))
    except (ZoneInfoNotFoundError, ValueError, OSError) as error:
        raise InvalidTimezone(f"{name!r} is not an IANA time zone such as 'Europe/Paris'.") from error


@cache
def _zone_names() -> dict[str, str]:
    return {name.lower(): name for name in available_timezones()}


def _parse(expression: str, start: datetime) -> CronSim:
    *fields, days = NAMED.get(expression.strip().lower(), expression).upper().split() or [""]
    try:
        return CronSim(" ".join([*fields, ",".join(map(_forward_range, days.split(",")))]), start)
    except (CronSimError, ValueError) as error:
        raise InvalidExpression(f"{expression!r} is not a cron expression such as '0 9 * * 1-5'. {error}.") from error


def _forward_range(days: str) -> str:
    """Rewrite a range that reaches or passes Sunday, such as `MON-SUN` or `FRI-MON`, which cronsim refuses."""
    match = DAY_RANGE.fullmatch(days)
    if not match or not {match[1], match[2]} <= DAYS.keys() or DAYS[match[1]] <= DAYS[match[2]]:
        return days
    first, last = DAYS[match[1]], DAYS[match[2]] + 7
    if last == 7 and not match[3]:
        return f"{first}-7"
    return ",".join(str(day % 7) for day in range(first, last + 1, int(match[3] or 1)))
