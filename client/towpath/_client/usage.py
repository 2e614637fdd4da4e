"""Operations on usage and monthly budgets."""

from datetime import date

from towpath._client.base import BaseClient, parsed, segment
from towpath._client.sans_io import Operation, Steps
from towpath._client.upload import checked
from towpath.models.usage import Budget, BudgetList, BudgetSpec, UsageList, UsageRow


class UsageOperations(BaseClient):
    """`/v1/usage` and `/v1/budgets`."""

    @Operation
    def usage(
        self, *, since: date | str | None = None, until: date | str | None = None, owner: str | None = None
    ) -> Steps[list[UsageRow]]:
        """Usage by day, owner, key and model; by default of the last 31 days. An admin gets every owner's."""
        asked = {"since": since, "until": until, "owner": owner}
        params = {name: str(value) for name, value in asked.items() if value}
        return (yield from self._read(UsageList, "/v1/usage", params=params)).items

    @Operation
    def budgets(self) -> Steps[list[Budget]]:
        """Your owner's. For an admin, that of each owner who has a budget or has used a model this month."""
        return (yield from self._read(BudgetList, "/v1/budgets")).items

    @Operation
    def budget(self, owner: str) -> Steps[Budget]:
        """An owner's monthly budget, and what they have spent this month."""
        return self._read(Budget, f"/v1/budgets/{segment(owner)}")

    @Operation
    def set_budget(self, owner: str, monthly_usd: float) -> Steps[Budget]:
        """Set an owner's monthly budget, in dollars. Only an admin may."""
        body = checked(BudgetSpec, {"monthly_usd": monthly_usd}).model_dump()
        return parsed(Budget, (yield from self._call("PUT", f"/v1/budgets/{segment(owner)}", json=body)))

    @Operation
    def remove_budget(self, owner: str) -> Steps[None]:
        """Let an owner spend without a monthly limit. Only an admin may."""
        yield from self._call("DELETE", f"/v1/budgets/{segment(owner)}")
