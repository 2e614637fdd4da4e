"""When a cron expression falls due. Times are seconds since the epoch."""

from datetime import UTC, datetime
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from cronsim import CronSim, CronSimError

NAMED = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
    "@yearly": "0 0 1 1 *",
}


class InvalidExpression(ValueError):
    """The text is not a cron expression."""


class InvalidTimezone(ValueError):
    """The text names no time zone."""


def next_time(expression: str, timezone: str, after: float) -> float | None:
    """The first time later than `after`, or None if there is none. It may read the zone's file, so it blocks."""
    moments = _parse(expression, datetime.fromtimestamp(after, _zone(timezone)))
    # When clocks go back and an hour repeats, cronsim can return a time in the first, which is past.
    return next((moment.timestamp() for moment in moments if moment.timestamp() > after), None)


def in_words(expression: str) -> str:
    """Such as "At 09:00 on Monday through Friday"."""
    return _parse(expression, datetime.fromtimestamp(0, UTC)).explain()


def _parse(expression: str, start: datetime) -> CronSim:
    try:
        return CronSim(NAMED.get(expression.strip().lower(), expression), start)
    except (CronSimError, ValueError) as error:
        raise InvalidExpression(f"{expression!r} is not a cron expression such as '0 9 * * 1-5'. {error}.") from error


def _zone(name: str) -> ZoneInfo:
    try:
        return ZoneInfo(name)
    except (ZoneInfoNotFoundError, ValueError, OSError) as error:
        raise InvalidTimezone(f"{name!r} is not an IANA time zone such as 'Europe/Paris'.") from error
