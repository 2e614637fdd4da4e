"""Who may read whose usage, and for which days."""

import asyncio
import logging
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta

from towpath.models.usage import UsageRow
from towpath_api.auth.caller import Caller
from towpath_api.concurrency import each
from towpath_api.errors import Forbidden, Invalid
from towpath_api.host.local import LocalHost
from towpath_store.namespaces import owner_label
from towpath_store.usage_log import UsageLog, month_of

log = logging.getLogger(__name__)

USUAL_DAYS, MOST_DAYS = 31, 366
SUM_UP_SECONDS = 600.0
"""Also the pause before the first time, in which the sweep copies any usage that a crash had left out of the log."""
DAY_IS_OVER_SECONDS = 3_600.0


@dataclass(frozen=True)
class Period:
    """From the first day to the last, with both."""

    since: date
    until: date

    @classmethod
    def asked(cls, since: date | None, until: date | None, today: date) -> "Period":
        until = until or max(today, since or today)
        since = since or date.fromordinal(max(until.toordinal() - USUAL_DAYS + 1, 1))
        if since > until:
            raise Invalid(f"since is {since}, which is after until, {until}.", "since")
        if (until - since).days >= MOST_DAYS:
            raise Invalid(f"From {since} to {until} is more than {MOST_DAYS} days. Ask for a year at a time.", "since")
        return cls(since, until)

    @property
    def days(self) -> list[date]:
        return [self.since + timedelta(days=number) for number in range((self.until - self.since).days + 1)]


def readable_owner(caller: Caller, owner: str | None) -> str | None:
    """The owner whose usage or budget the caller gets. None is everyone."""
    if caller.role == "admin":
        return owner or None
    if owner and owner != caller.owner:
        raise Forbidden(f"Only an admin may see what another owner spends, and this key is a {caller.role}'s.")
    return caller.owner


async def usage_rows(host: LocalHost, period: Period, owner: str | None) -> list[UsageRow]:
    """By day, owner, key and model. With no owner, everyone's."""
    usage_log, label = UsageLog(host.store), owner and owner_label(owner)
    months = await each(sorted(set(map(month_of, period.days))), lambda month: usage_log.rows(month, label))
    return [row for rows in months for row in rows if period.since <= row.day <= period.until]


async def keep_summing_up(host: LocalHost) -> None:
    """Keeps the usage log short. Runs for as long as the API does. Any number of replicas may."""
    while True:
        await asyncio.sleep(SUM_UP_SECONDS)
        try:
            await UsageLog(host.store).sum_up(
                datetime.fromtimestamp(host.clock.now() - DAY_IS_OVER_SECONDS, UTC).date()
            )
        except Exception as error:
            log.warning("The usage of past days could not be summed up, and will be later: %r", error)
