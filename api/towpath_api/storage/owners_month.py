"""Reads how an owner's monthly budget stands."""

from datetime import UTC, date, datetime

from towpath_api.errors import Conflict
from towpath_api.host.local import LocalHost
from towpath_api.state.observations import OwnersMonth
from towpath_store.job_record import JobRecord
from towpath_store.monthly_budgets import MONTHLY_LIMIT, MonthlyBudgets
from towpath_store.namespaces import owner_label
from towpath_store.usage_log import UsageLog, month_of


def today(host: LocalHost) -> date:
    """In UTC."""
    return datetime.fromtimestamp(host.clock.now(), UTC).date()


async def owners_month(host: LocalHost, label: str) -> OwnersMonth | None:
    """None if the owner with that `owner_label` has no budget."""
    if (budget := await MonthlyBudgets(host.store).get(label)) is None:
        return None
    return OwnersMonth(budget, await UsageLog(host.store).spent(month_of(today(host)), label))


async def require_room(host: LocalHost, job: JobRecord) -> None:
    """Refuse to retry a job that its owner's budget has ended, and would end again at once."""
    if not (job.error and job.error.limit == MONTHLY_LIMIT):
        return
    month = await owners_month(host, owner_label(job.owner))
    if month and (failure := month.budget.failure(month.spent, another_call=True)):
        raise Conflict(failure.message)
