"""What each thread reports to the reconciler: its usage, its activity and the cause of a failure."""

from typing import Literal

from pydantic import BaseModel, Field

from towpath.models.job import Compaction, CompactionRequest, PlanItem, ProviderWait, TaskProgress, Usage, WaitReason
from towpath.models.table import Estimate, RowCounts
from towpath_store.stored_model import StoredModel


class RunFailure(BaseModel):
    """Why a run failed."""

    code: str
    message: str
    limit: str | None = Field(None, description="The name of the job's limit that was reached.")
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


class RunReport(StoredModel):
    """One thread's running totals and signs of life. Only that thread's run writes it."""

    at: float = 0
    usage: Usage = Field(default_factory=Usage)
    by_model: dict[str, Usage] = Field(default_factory=dict, description="Without what release 0.1.0 counted.")
    activity: str | None = None
    progress: TaskProgress | None = None
    rows: RowCounts | None = None
    estimate: Estimate | None = None
    plan: list[PlanItem] = Field(default_factory=list)
    compactions: list[Compaction] = Field(default_factory=list)
    compaction_request: CompactionRequest | None = None
    failure: RunFailure | None = Field(None, alias="fault")
    failure_request: str | None = Field(
        None, description="The key of the run request that failed.", alias="fault_order"
    )
    wait: ProviderWait | None = None
    failing: dict[str, FailingRequest] = Field(default_factory=dict, description="By model.")

    def add_usage(self, model: str, used: Usage) -> None:
        self.usage += used
        self.by_model = self.by_model | {model: self.by_model.get(model, Usage()) + used}
