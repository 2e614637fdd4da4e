"""Sets owners' monthly budgets, and says how each stands."""

from collections import defaultdict

from towpath.models.usage import Budget, BudgetSpec, UsageRow
from towpath_api.errors import Invalid
from towpath_api.host.local import LocalHost
from towpath_api.storage.owners_month import today
from towpath_store.monthly_budgets import MonthlyBudget, MonthlyBudgets
from towpath_store.namespaces import owner_label
from towpath_store.usage_log import UsageLog, cost_in, month_of

OWNER_CHARS = 256


async def budget_of(host: LocalHost, owner: str) -> Budget:
    month, label = month_of(today(host)), owner_label(owner)
    stored, spent = await MonthlyBudgets(host.store).get(label), await UsageLog(host.store).spent(month, label)
    return Budget(owner=owner, monthly_usd=stored.monthly_usd if stored else None, month=month, spent_usd=spent)


async def every_budget(host: LocalHost) -> list[Budget]:
    """Of each owner who has a budget, or has used a model this month."""
    month = month_of(today(host))
    limits = {budget.owner: budget.monthly_usd for budget in await MonthlyBudgets(host.store).all()}
    rows: defaultdict[str, list[UsageRow]] = defaultdict(list)
    for row in await UsageLog(host.store).rows(month):
        rows[row.owner].append(row)
    return [
        Budget(owner=owner, monthly_usd=limits.get(owner), month=month, spent_usd=cost_in(rows[owner]))
        for owner in sorted({*limits, *rows})
    ]


async def set_budget(host: LocalHost, owner: str, spec: BudgetSpec) -> Budget:
    if not (0 < len(owner) <= OWNER_CHARS and owner.isprintable()):
        raise Invalid(f"An owner's name is 1 to {OWNER_CHARS} printable characters.", "owner")
    await MonthlyBudgets(host.store).put(MonthlyBudget(owner=owner, monthly_usd=spec.monthly_usd))
    return await budget_of(host, owner)


async def remove_budget(host: LocalHost, owner: str) -> None:
    await MonthlyBudgets(host.store).delete(owner)
