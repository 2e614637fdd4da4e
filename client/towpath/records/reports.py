"""What a job's graphs write for the reconciler: mail, meters and the gate's verdict."""

from typing import Any, Literal

from pydantic import BaseModel, Field

from towpath.job import Compaction, PlanItem, ProviderWait, TaskProgress, Usage, WaitReason
from towpath.result import Check, Receipt, Result
from towpath.spec import Limits

CONFIG_KEY = "towpath"
"""The key of `configurable` that holds a `Pass`."""

ERROR_KEY = "job_error"
"""The state key in which a supervisor that ends without a result leaves its `JobError`."""
ABANDON = "abandon"
"""The resume value that tells a parked supervisor on another host to give up."""
ABANDONED = "The job of this thread has been cancelled or has ended."
"""The error with which it does."""
CANCEL_SENT = "cancel sent"
"""In `Verdict.tasks`: the supervisor has cancelled the task, and has not waited for that to take effect."""


class Pass(BaseModel):
    """Tells a run which job it belongs to."""

    owner: str
    job: str
    ticket: str
    order: str
    model: str | None = None


class Launch(BaseModel):
    """A task that a supervisor wants started."""

    id: str
    worker: str
    graph_id: str
    url: str | None = None
    description: str
    inputs: list[str] | None = None
    history: list[dict[str, Any]] | None = None
    update_strategy: Literal["interrupt", "enqueue"] = "interrupt"


class Mail(BaseModel):
    """A supervisor's wish. Its id is derived from the step that made it, so a replayed step sends the same mail."""

    id: str
    sender: str
    order: tuple[int, int] = Field(description="The sender's step, and the call's place in it.")
    kind: Literal["launch", "update", "cancel"]
    launches: list[Launch] = Field(default_factory=list)
    task: str = ""
    text: str = ""


class Fault(BaseModel):
    """Why a run failed."""

    code: str
    message: str
    retry: Literal["never", "counted", "free"] = Field("never", description="Only `counted` uses `task_retries`.")
    retry_after: float = 0
    wait_reason: WaitReason = Field("rate_limit", description="What a `free` retry waits for.")


class FailingRequest(BaseModel):
    """A model request that has not been answered yet, and its limiter's clock and counts when it last failed."""

    id: str
    failed_at: float = 0
    answers: int = 0
    failures: int = 0
    at_fault: bool = Field(False, description="It fails while others succeed.")


class Meter(BaseModel):
    """One thread's running totals and signs of life. Only that thread's run writes it."""

    at: float = 0
    usage: Usage = Field(default_factory=Usage)
    activity: str | None = None
    progress: TaskProgress | None = None
    plan: list[PlanItem] = Field(default_factory=list)
    compactions: list[Compaction] = Field(default_factory=list)
    fault: Fault | None = None
    fault_order: str | None = Field(None, description="The key of the order whose run had the fault.")
    wait: ProviderWait | None = None
    failing: dict[str, FailingRequest] = Field(default_factory=dict, description="By model.")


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
    """What one process has spent on a job, and has reserved for its `calls` in flight. Only it writes this."""

    revision: int = 0
    spent: Usage = Field(default_factory=Usage)
    reserved: Usage = Field(default_factory=Usage)
    calls: int = 0
    largest: dict[str, LargestCall] = Field(default_factory=dict, description="By model.")


class Verdict(BaseModel):
    """The gate's last word: a receipt, or the draft that it refused. It knew of everything up to revision `seen`."""

    seen: int
    tasks: dict[str, str] | None = Field(None, description="With a receipt: the `outcome_key` it knew of each task.")
    receipt: Receipt | None = None
    draft: Result | None = None
    checks: list[Check] = Field(default_factory=list)


def budget_fault(usage: Usage, limits: Limits, *, another_call: bool = False) -> Fault | None:
    """Name the limit that the usage has passed, or that leaves nothing for another call."""
    for name, used, limit, shown in (
        ("max_tokens", usage.tokens, limits.max_tokens, "{:,} tokens"),
        ("max_cost_usd", usage.cost_usd or 0, limits.max_cost_usd, "${:.4f}"),
    ):
        if limit is not None and (used > limit or (another_call and used == limit)):
            message = f"The job has used {shown.format(used)}, and its limit {name} is {shown.format(limit)}."
            return Fault(code="budget_exceeded", message=message)
    return None
