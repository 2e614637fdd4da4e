"""When a cron expression falls due. Times are seconds since the epoch."""

from datetime import UTC, datetime
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from cronsim import CronSim, CronSimError

from towpath_api.problems import Invalid

NAMED = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
    "@yearly": "0 0 1 1 *",
}


def next_time(cron: str, timezone: str, after: float) -> float | None:
    """The first time later than `after`, or None if there is none. It may read the zone's file, so it blocks."""
    moments = _parse(cron, datetime.fromtimestamp(after, _zone(timezone)))
    # In the second pass of a repeated hour, cronsim offers a time from the first pass, which is over.
    return next((moment.timestamp() for moment in moments if moment.timestamp() > after), None)


def in_words(cron: str) -> str:
    """Such as "At 09:00 on Monday through Friday"."""
    return _parse(cron, datetime.fromtimestamp(0, UTC)).explain()


def _parse(cron: str, start: datetime) -> CronSim:
    try:
        return CronSim(NAMED.get(cron.strip().lower(), cron), start)
    except (CronSimError, ValueError) as error:
        raise Invalid(f"cron: {cron!r} is not a cron expression such as '0 9 * * 1-5'. {error}.") from error


def _zone(name: str) -> ZoneInfo:
    try:
        return ZoneInfo(name)
    except (ZoneInfoNotFoundError, ValueError, OSError) as error:
        raise Invalid(f"timezone: {name!r} is not an IANA time zone such as 'Europe/Paris'.") from error
