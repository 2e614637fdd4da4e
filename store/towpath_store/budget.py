"""What each process has spent of a budget, and whether a job has passed its limits."""

from pydantic import BaseModel, Field

from towpath.models.job import Usage
from towpath.models.spec import Limits
from towpath_store.telemetry import RunFailure


class LargestCall(BaseModel):
    """The most that a model has counted for each estimated token of input, and its longest reply."""

    input_ratio: float
    output_tokens: int

    def __or__(self, other: "LargestCall") -> "LargestCall":
        return LargestCall(
            input_ratio=max(self.input_ratio, other.input_ratio),
            output_tokens=max(self.output_tokens, other.output_tokens),
        )


class Spending(BaseModel):
    """What one process has spent of a budget, and has reserved for its `calls` in flight. Only it writes this."""

    revision: int = 0
    at: float = Field(0, description="When it was written, by its own process's clock.")
    spent: Usage = Field(default_factory=Usage)
    unrecorded: Usage = Field(default_factory=Usage, description="What it knows to have been used beyond all records.")
    reserved: Usage = Field(default_factory=Usage)
    calls: int = 0
    largest: dict[str, LargestCall] = Field(default_factory=dict, description="By model.")


def budget_failure(usage: Usage, limits: Limits, *, another_call: bool = False) -> RunFailure | None:
    """Name the limit that the usage has passed, or that leaves nothing for another call."""
    for name, used, limit, shown in (
        ("max_tokens", usage.tokens, limits.max_tokens, "{:,} tokens"),
        ("max_cost_usd", usage.cost_usd or 0, limits.max_cost_usd, "${:.4f}"),
    ):
        if limit is not None and (used > limit or (another_call and used == limit)):
            message = f"The job has used {shown.format(used)}, and its limit {name} is {shown.format(limit)}."
            return RunFailure(code="budget_exceeded", message=message, limit=name)
    return None
