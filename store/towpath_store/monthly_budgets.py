"""Owners' monthly budgets. Admins write them through the API, and graphs read them."""

from pydantic import BaseModel

from towpath_store.kv import KeyValueStore
from towpath_store.namespaces import MONTHLY_BUDGETS, owner_label
from towpath_store.telemetry import RunFailure

MONTHLY_LIMIT = "monthly_usd"
"""The `limit` in the error of a job that has reached its owner's budget."""


class MonthlyBudget(BaseModel):
    owner: str
    monthly_usd: float

    def failure(self, spent: float, *, another_call: bool = False) -> RunFailure | None:
        """Whether `spent` has passed the budget, or leaves nothing for another call."""
        spent = round(spent, 10)
        if spent < self.monthly_usd or (spent == self.monthly_usd and not another_call):
            return None
        message = (
            f"The owner {self.owner} has spent {_dollars(spent)} this month, and its monthly budget is "
            f"{_dollars(self.monthly_usd)}. Retry the job next month, or when an admin has raised it."
        )
        return RunFailure(code="budget_exceeded", message=message, limit=MONTHLY_LIMIT)

    def without_price(self, model: str) -> str:
        """Why a model that has no price is refused."""
        return (
            f"The monthly budget of {self.owner} cannot be kept: no price is known for the model {model}. "
            "Give it one in TOWPATH_MODEL_PRICES, which may be 0."
        )


class MonthlyBudgets:
    def __init__(self, store: KeyValueStore) -> None:
        self._kv = store

    async def get(self, label: str) -> MonthlyBudget | None:
        """By `owner_label`."""
        stored = await self._kv.get(MONTHLY_BUDGETS, label)
        return MonthlyBudget.model_validate(stored) if stored else None

    async def all(self) -> list[MonthlyBudget]:
        return [MonthlyBudget.model_validate(each) for each in (await self._kv.search(MONTHLY_BUDGETS)).values()]

    async def put(self, budget: MonthlyBudget) -> None:
        await self._kv.put(MONTHLY_BUDGETS, owner_label(budget.owner), budget.model_dump(mode="json"))

    async def delete(self, owner: str) -> None:
        await self._kv.delete(MONTHLY_BUDGETS, [owner_label(owner)])


def _dollars(amount: float) -> str:
    return f"${amount:,.2f}" if amount >= 1 or not amount else f"${amount:.4f}"
