"""How a supervisor's run tells the reconciler that it has ended."""

from pydantic import BaseModel, Field

from towpath.models.result import Check, Receipt, Result

ERROR_KEY = "job_error"
"""The state key in which a supervisor that ends without a result leaves its `JobError`."""
PARTIAL_KEY = "job_partial"
"""The state key in which a supervisor says that its result is partial."""
ABANDON = "abandon"
"""The resume value that tells a parked supervisor on another host to give up."""
ABANDONED = "The job of this thread has been cancelled or has ended."
"""The error with which it does."""
CANCEL_SENT = "cancel sent"
"""In `GateResult.tasks`: the supervisor has cancelled the task, and has not waited for that to take effect."""


class GateResult(BaseModel):
    """A receipt, or the draft that the gate refused. The supervisor had read everything up to revision `seen`."""

    seen: int
    tasks: dict[str, str] | None = Field(None, description="With a receipt: the `outcome_key` it knew of each task.")
    receipt: Receipt | None = None
    draft: Result | None = None
    checks: list[Check] = Field(default_factory=list)
