"""A job as the API reports it."""

from datetime import datetime
from typing import Any, Literal

from pydantic import BaseModel, Field

from towpath.models.decision import Decision
from towpath.models.result import Check, Outcome, Result
from towpath.models.spec import Limits
from towpath.models.table import Estimate, RowCounts

Status = Literal["queued", "running", "needs_input", "succeeded", "failed", "cancelled"]
FINAL: frozenset[str] = frozenset({"succeeded", "failed", "cancelled"})
TaskChoice = Literal["all", "none", "changed"]
"""Which of a job's tasks an answer holds."""
Span = Literal["queued", "running", "waiting", "succeeded", "failed", "cancelled"]
Mark = Literal["retry", "recovery", "compaction"]
WaitReason = str
"""`outage`, `rate_limit`, or `model_limits` for the pace that the operator has set. New reasons may be added."""


class Usage(BaseModel):
    """What model calls have used. `cost_usd` is null until a call with a known price is made."""

    input_tokens: int = 0
    output_tokens: int = 0
    cost_usd: float | None = None

    @property
    def tokens(self) -> int:
        return self.input_tokens + self.output_tokens

    def __add__(self, other: "Usage") -> "Usage":
        costs = [cost for cost in (self.cost_usd, other.cost_usd) if cost is not None]
        return Usage(
            input_tokens=self.input_tokens + other.input_tokens,
            output_tokens=self.output_tokens + other.output_tokens,
            cost_usd=sum(costs) if costs else None,
        )

    def __neg__(self) -> "Usage":
        cost = self.cost_usd and -self.cost_usd
        return Usage(input_tokens=-self.input_tokens, output_tokens=-self.output_tokens, cost_usd=cost)

    def __sub__(self, other: "Usage") -> "Usage":
        return self + -other


class Progress(BaseModel):
    """Finished tasks out of all tasks, or files that are read out of all files."""

    done: int = 0
    total: int = 0


class TaskProgress(BaseModel):
    """What a worker reported about itself with `report_progress`."""

    done: float
    total: float | None = None
    message: str | None = None


class Event(BaseModel):
    """A point on a timeline. A span lasts until the next span begins; a mark is an instant."""

    at: datetime
    kind: Span | Mark
    note: str | None = None
    waiting_for: str | None = Field(None, description="Of a `waiting` span: `tasks` or `input`. More may be added.")


class Compaction(BaseModel):
    """One summary of an agent's history, which stays readable in `history_file`."""

    at: datetime
    trigger: Literal["automatic", "model", "user"]
    tokens_before: int
    tokens_after: int
    history_file: str | None = None


class CompactionRequest(BaseModel):
    """A user's request for a compaction, and what came of it."""

    at: datetime
    outcome: str = Field(description="`pending`, `done`, `failed` or `nothing_to_compact`. More may be added.")
    error: str | None = None


class PlanItem(BaseModel):
    """An item of the supervisor's to-do list."""

    content: str
    status: str


class ProviderWait(BaseModel):
    """Work that waits for a model's provider."""

    model: str | None = Field(None, description="Null for a graph that does not say, such as a remote one.")
    reason: WaitReason = Field(description="`outage`, `rate_limit`, or `model_limits` for `TOWPATH_MODEL_LIMITS`.")
    cause: str = Field("", description="The provider's last error.")
    since: datetime


class Task(BaseModel):
    """One delegated piece of a job."""

    id: str
    worker: str
    description: str
    status: Status
    attempts: int = 1
    activity: str | None = None
    result: str | None = Field(None, description="Cut after 4,000 characters; `result_file` holds all of it.")
    error: str | None = None
    result_file: str | None = None
    inputs: list[str] | None = Field(None, description="Its share of the files; null for all of them.")
    parent_id: str | None = Field(None, description="The task that started this one; null for the supervisor's.")
    plan_id: str | None = Field(default=None, description="Its `id` in the job's plan.")
    needs: list[str] = Field(default_factory=list, description="The ids of the tasks that must succeed before it.")
    outcome: Outcome | None = Field(default=None, description="By its own account. Null until it has succeeded.")
    host: str | None = Field(None, description="The remote host that runs it, if any.")
    progress: TaskProgress | None = None
    usage: Usage = Field(default_factory=Usage)
    last_seen_at: datetime | None = Field(None, description="Its last sign of life.")
    provider_wait: ProviderWait | None = None
    timeline: list[Event] = Field(default_factory=list)
    compactions: list[Compaction] = Field(default_factory=list)


class Message(BaseModel):
    """One entry of a transcript."""

    role: Literal["user", "assistant", "tool", "system"] = Field(description="Towpath's own notices are `system`.")
    text: str
    name: str | None = Field(None, description="The tool that answered, or the kind of notice.")
    failed: bool = Field(False, description="Whether a tool's answer is an error.")
    tool_calls: list[dict[str, Any]] = Field(
        default_factory=list, description="Each has `name` and `args`, and `decision` if a person gave one."
    )
    call_index: int | None = Field(None, description="Of a tool's answer: its call's place in the last `tool_calls`.")
    by: str | None = Field(default=None, description="Of a message that was sent to the job: the name of the key.")
    at: datetime | None = Field(default=None, description="When that was sent.")


class TaskDetail(Task):
    """A task with its whole result and its transcript."""

    transcript: list[Message] = Field(default_factory=list)


class InputRequest(BaseModel):
    """A question or an approval that waits for a person."""

    id: str
    task_id: str | None
    value: Any = Field(description="What the graph passed to `interrupt()`.")
    kind: Literal["question", "approval"] = "question"
    response_schema: dict[str, Any] | None = Field(None, description="A JSON Schema that the answer must fit.")
    expires_at: datetime | None = None


class JobError(BaseModel):
    """Why a job failed. New codes may be added."""

    code: str
    message: str
    limit: str | None = Field(None, description="The name of the limit that was reached, such as `max_tokens`.")


class SentMessage(BaseModel):
    """A message that the user sent to the job."""

    at: datetime
    text: str
    by: str | None = None


class WebhookAttempt(BaseModel):
    """One try at delivering a webhook or a notification. `error` is null when it was accepted."""

    id: str
    event: str
    at: datetime
    status_code: int | None = None
    error: str | None = None
    channel: str | None = Field(default=None, description="The channel of a notification; null for the webhook.")


class JobSummary(BaseModel):
    """A job as lists show it."""

    id: str
    url: str
    prompt: str
    metadata: dict[str, Any] = Field(default_factory=dict)
    submitted_by: str | None = Field(default=None, description="The name of the key; null on a server with no keys.")
    status: Status
    outcome: Outcome | None = Field(default=None, description="Null until the job has succeeded.")
    activity: str = Field("", description="One sentence on what the job is doing or waiting for.")
    created_at: datetime
    finished_at: datetime | None = None
    progress: Progress = Field(default_factory=Progress)
    rows: RowCounts | None = Field(None, description="Of all its maps, once one has read its items.")
    usage: Usage = Field(default_factory=Usage)
    error: JobError | None = None
    revision: int = 0
    provider_wait: ProviderWait | None = Field(None, description="The longest wait of its supervisor and tasks.")
    reading: Progress | None = Field(None, description="Files read out of those found, while its inputs are read.")

    @property
    def finished(self) -> bool:
        return self.status in FINAL


class Job(JobSummary):
    """A job in full."""

    tasks: list[Task] = Field(default_factory=list, description="All, unless the request asked for fewer.")
    task_counts: dict[str, int] = Field(default_factory=dict, description="How many of all tasks have each status.")
    requests: list[InputRequest] = Field(default_factory=list)
    result: Result | None = None
    gaps: list[str] = Field(default_factory=list, description="Why the outcome is partial.")
    draft: Result | None = Field(None, description="The last candidate that the checks refused.")
    checks: list[Check] = Field(default_factory=list, description="The verdicts on the result, or on the draft.")
    model: str | None = Field(None, description="The supervisor's model; null when none is set.")
    is_map: bool = Field(False, description="Whether the job itself is a map. Any job with `rows` has one.")
    estimate: Estimate | None = Field(None, description="For the whole of a map, once its `sample` is done.")
    limits: Limits = Field(default_factory=Limits)
    seconds_used: float = Field(0, description="Time counted against `max_seconds`, up to `updated_at`.")
    updated_at: datetime | None = None
    after: str | None = None
    warnings: list[str] = Field(default_factory=list, description="What was left out of the inputs' text.")
    plan: list[PlanItem] = Field(default_factory=list)
    messages: list[SentMessage] = Field(default_factory=list)
    decisions: list[Decision] = Field(default_factory=list, description="Who did what to it, oldest first.")
    timeline: list[Event] = Field(default_factory=list, description="The supervisor's.")
    compactions: list[Compaction] = Field(default_factory=list, description="The supervisor's.")
    compaction_request: CompactionRequest | None = Field(None, description="The newest.")
    notify: list[str] = Field(default_factory=list, description="The channels that it tells.")
    webhook_attempts: list[WebhookAttempt] = Field(default_factory=list)


class TaskList(BaseModel):
    """One page of a job's tasks, in the order of their launch."""

    items: list[Task]
    next: str | None = None


class JobList(BaseModel):
    """One page of jobs, newest first."""

    items: list[JobSummary]
    next: str | None = None


class Worker(BaseModel):
    """A kind of subagent that takes tasks. `tools` is null when the graph does not say."""

    name: str
    description: str
    graph_id: str
    host: str | None = None
    model: str | None = None
    tools: list[str] | None = None


class WorkerList(BaseModel):
    """The body of `GET /v1/workers`."""

    items: list[Worker]
