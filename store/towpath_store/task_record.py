"""The stored record of one thread of a job: a task, or the supervisor."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, Field, PlainSerializer

from towpath.models.job import (
    FINAL,
    Compaction,
    CompactionRequest,
    JobError,
    Mark,
    PlanItem,
    ProviderWait,
    Span,
    TaskProgress,
    Usage,
)
from towpath.models.result import Passage
from towpath.models.table import RowCounts
from towpath_store.map_request import Batch, MapRequest
from towpath_store.stored_model import StoredModel

STOPPED = "stopped"
"""The error code of a task that was cancelled only because its parent ended."""
SKIPPED = "skipped"
"""The error code of a task that was cancelled before it began, because a task that it needs did not succeed."""
Phase = Literal["queued", "running", "parked", "asking", "succeeded", "failed", "cancelled"]

OrderedNames = Annotated[dict[str, str], BeforeValidator(dict), PlainSerializer(lambda names: list(names.items()))]
"""Stored as a list of pairs, because Postgres does not keep the order of an object's keys."""


class RunRequest(BaseModel):
    """A run that must exist on a thread. `key` is stored with the run, so that it is created once."""

    key: str
    kind: Literal["start", "message", "resume", "continue"]
    payload: Any = None


class OpenInterrupt(BaseModel):
    """An interrupt that waits for a person."""

    id: str
    interrupt_id: str
    value: Any
    response_schema: dict[str, Any] | None = None
    asked_at: float
    calls: list[str | None] = Field(default_factory=list, description="Of an approval: each action's call key.")


class Answer(BaseModel):
    """That a request was answered. Only an approval has `value`, `actions`, `asked` and `calls`."""

    request_id: str
    at: float
    by: str | None = None
    value: Any = None
    actions: list[str | None] = Field(default_factory=list, description="The names of the tools.")
    asked: list[str] = Field(default_factory=list, description="The hash of each call's arguments, as they were asked.")
    calls: list[str | None] = Field(default_factory=list, description="Where each stands in the thread's messages.")


class Control(BaseModel):
    """That a person cancelled or retried the task or, on the supervisor's record, the job."""

    kind: Literal["cancel", "retry"]
    at: float
    by: str | None = None


class Park(BaseModel):
    """What a waiting supervisor passes to `interrupt()`. It has read everything up to revision `seen`."""

    towpath: Literal["parked"] = "parked"
    seen: int
    until: Literal["news", "settled"] = "news"

    def is_over(self, *, user_message: bool, outcome: bool, open_tasks: bool) -> bool:
        """The one rule for when a supervisor has something to do, given what it has not read yet.

        The gate parks while this is false, and the reconciler wakes the supervisor when it is true.
        """
        return user_message or not open_tasks or (outcome and self.until == "news")


class TaskRecord(StoredModel):
    """One thread of a job: a task, or the supervisor, which has no parent."""

    id: str
    parent: str | None = None
    index: int = 0
    worker: str
    graph_id: str
    url: str | None = None
    description: str
    inputs: list[str] | None = None
    plan_id: str | None = None
    needs: OrderedNames = Field(default_factory=dict, description="The `plan_id` of each task that it needs, by id.")
    history: list[dict[str, Any]] | None = Field(None, description="The first messages of a forked task.")
    update_strategy: Literal["interrupt", "enqueue"] = "interrupt"
    map: MapRequest | None = Field(default=None, description="The map that the task runs.")
    batch: Batch | None = None
    item: int | None = Field(default=None, description="The index of the one item of its parent's map that it answers.")

    phase: Phase = "queued"
    generation: int = Field(0, description="Grows with each run request and stop.", alias="turn")
    run_requests: list[RunRequest] = Field(
        default_factory=list, description="Those not yet known to be runs.", alias="orders"
    )
    updates: list[RunRequest] = Field(
        default_factory=list, description="Its parent's messages since it last succeeded."
    )
    awaits_needs: bool = Field(default=False, description="It takes no slot until all that it needs have succeeded.")
    cancel_requested: bool = Field(False, description="Its runs must be cancelled at the host.", alias="halt")
    run_id: str | None = None
    run_attempts: int = Field(0, description="The host's count for that run; 0 until it is seen running.")
    not_before: float = 0
    attempts: int = 1
    retries: int = 0
    wait: ProviderWait | None = None
    seconds: float = Field(0, description="Time counted against its limit before this phase.")
    phase_started_at: float = Field(0, description="When the phase began.", alias="since")
    ended_at: float | None = Field(None, description="When its last run ended, by this host's account.")
    park: Park | None = None
    park_id: str | None = None
    questions: list[OpenInterrupt] = Field(default_factory=list)
    answers: dict[str, Any] = Field(default_factory=dict, description="By interrupt id, until they are sent.")
    answered: list[str] = Field(default_factory=list)
    decisions: list[Answer] = Field(default_factory=list)
    controls: list[Control] = Field(default_factory=list)
    applied_commands: list[str] = Field(
        default_factory=list, description="The ids of the commands that have been applied.", alias="heeded"
    )
    blocked_reason: str | None = Field(None, description="Why it is held up.", alias="trouble")
    awaiting_slot: bool = Field(False, description="Its run waits at the host for a slot.", alias="pending")

    result: str | None = None
    result_file: str | None = None
    result_chars: int = 0
    partial: bool = Field(default=False, description="It succeeded, and said that it had left something undone.")
    passages: list[Passage] | None = None
    error: JobError | None = None
    revision: int = Field(0, description="The revision of its last change.", alias="stamp")
    notify_revision: int = Field(
        0, description="The revision of the last change that its parent must wake for.", alias="news"
    )

    usage: Usage = Field(default_factory=Usage)
    by_model: dict[str, Usage] = Field(default_factory=dict, description="Without what release 0.1.0 counted.")
    activity: str | None = None
    progress: TaskProgress | None = None
    rows: RowCounts | None = Field(default=None, description="Its own part of the job's counts.")
    seen_at: float | None = None
    report_at: float | None = Field(
        None, description="The `at` of the last run report, by a runner's clock.", alias="meter_at"
    )
    plan: list[PlanItem] = Field(default_factory=list)
    compactions: list[Compaction] = Field(default_factory=list)
    compaction_request: CompactionRequest | None = Field(None, description="The last that its graph has handled.")
    timeline: list[tuple[float, Span | Mark, str | None]] = Field(default_factory=list)

    @property
    def open(self) -> bool:
        return self.phase not in FINAL

    @property
    def slots(self) -> int:
        """How much of `max_parallel` it takes while it runs."""
        return self.batch.width if self.batch else 1

    @property
    def stopped(self) -> bool:
        """Whether it ended only because its parent did. That is no outcome: it goes on when its parent does."""
        return self.phase == "cancelled" and self.error is not None and self.error.code == STOPPED

    @property
    def skipped(self) -> bool:
        """Whether it ended only because a task that it needs did not succeed. It goes on when that one does."""
        return self.error is not None and self.error.code == SKIPPED

    @property
    def waits(self) -> bool:
        """Whether it is waiting for the tasks that it needs."""
        return self.awaits_needs and self.open

    @property
    def outcome_key(self) -> str:
        """Tells this outcome or question from the task's earlier ones."""
        return f"{self.generation}:{self.phase}"

    @property
    def run_request_key(self) -> str:
        """The key of its newest run request."""
        return f"{self.id}:{self.generation}"
