"""What owners have used, and their monthly budgets. Days and months are those of UTC."""

from datetime import date

from pydantic import BaseModel, Field

from towpath.models.job import Usage
from towpath.models.spec import Strict


class UsageRow(BaseModel):
    """What one key's jobs used of one model on one day."""

    day: date
    owner: str
    key: str | None = Field(None, description="The name of the key that submitted the jobs; null if there was none.")
    model: str
    input_tokens: int = 0
    output_tokens: int = 0
    cost_usd: float | None = Field(None, description="Null if the model has no price.")

    @property
    def usage(self) -> Usage:
        return Usage(input_tokens=self.input_tokens, output_tokens=self.output_tokens, cost_usd=self.cost_usd)


class UsageList(BaseModel):
    """The body of `GET /v1/usage`."""

    items: list[UsageRow]


class BudgetSpec(Strict):
    """The body of `PUT /v1/budgets/{owner}`."""

    monthly_usd: float = Field(ge=0, le=1e9, allow_inf_nan=False, strict=True, description="Dollars a month.")


class Budget(BaseModel):
    """An owner's monthly budget, and how much of it is gone."""

    owner: str
    monthly_usd: float | None = Field(None, description="Null if the owner has no budget.")
    month: str = Field(description="The present one, such as `2026-05`.")
    spent_usd: float


class BudgetList(BaseModel):
    """The body of `GET /v1/budgets`."""

    items: list[Budget]
