"""Routes for usage and monthly budgets."""

from datetime import date

from fastapi import APIRouter

from towpath.models.usage import Budget, BudgetList, BudgetSpec, UsageList
from towpath_api.auth.dependencies import Admin, Admitted
from towpath_api.host.local import LocalHost
from towpath_api.http.problems import PROBLEMS, ProblemRoute
from towpath_api.oversight import budgets
from towpath_api.oversight.usage import Period, readable_owner, usage_rows
from towpath_api.storage.owners_month import today


def usage_routes(host: LocalHost) -> APIRouter:
    router = APIRouter(prefix="/v1", tags=["Usage"], route_class=ProblemRoute, responses=PROBLEMS)

    @router.get("/usage")
    async def get_usage(
        caller: Admitted, since: date | None = None, until: date | None = None, owner: str | None = None
    ) -> UsageList:
        """Usage by day, owner, key and model; by default of the last 31 days. An admin gets every owner's."""
        period = Period.asked(since, until, today(host))
        return UsageList(items=await usage_rows(host, period, readable_owner(caller, owner)))

    @router.get("/budgets")
    async def list_budgets(caller: Admitted) -> BudgetList:
        """The caller's owner. For an admin, each owner who has a budget or has used a model this month."""
        owner = readable_owner(caller, None)
        return BudgetList(items=[await budgets.budget_of(host, owner)] if owner else await budgets.every_budget(host))

    @router.get("/budgets/{owner:path}")
    async def get_budget(caller: Admitted, owner: str) -> Budget:
        """An owner's budget, and what they have spent this month."""
        return await budgets.budget_of(host, readable_owner(caller, owner) or caller.owner)

    @router.put("/budgets/{owner:path}")
    async def set_budget(admin: Admin, owner: str, body: BudgetSpec) -> Budget:
        """Set an owner's monthly budget. It counts what they have already spent this month."""
        return await budgets.set_budget(host, owner, body)

    @router.delete("/budgets/{owner:path}", status_code=204)
    async def remove_budget(admin: Admin, owner: str) -> None:
        """Let an owner spend without a monthly limit."""
        await budgets.remove_budget(host, owner)

    return router
