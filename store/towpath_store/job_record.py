"""The stored record of a job and its request. Only the holder of the job lock writes them.

Times are seconds since the epoch, by the job's own clock. The job record's revision orders every change.
"""

from datetime import UTC, date, datetime
from typing import Any, Literal

from pydantic import BaseModel, Field

from towpath.models.job import (
    FINAL,
    JobError,
    Progress,
    ProviderWait,
    Status,
    Usage,
)
from towpath.models.job import WebhookAttempt as Attempt
from towpath.models.result import Outcome
from towpath.models.spec import JobSpec, Limits
from towpath.models.table import Estimate, RowCounts
from towpath_store.stored_model import StoredModel
from towpath_store.task_record import TaskRecord

FORMAT = 2
PREVIOUS = "previous"


class JobRequest(BaseModel):
    """What was asked. The spec has its plan filled in and no file contents. Once the inputs are read, it is fixed."""

    spec: JobSpec
    fingerprint: str = ""
    opening: str = Field("", description="The supervisor's first message.")
    warnings: list[str] = Field(default_factory=list)
    submitted: JobSpec | None = Field(None, description="The spec without its plan, if the inputs are read later.")
    follows: str = Field("", description="What the opening says about the earlier job.")
    previous_folder: str = Field(PREVIOUS, description="Where a follow-up has what the earlier job delivered.")
    opening_workers: list[str] = Field(default_factory=list, description="Those that can open a file with no text.")


class ReadingState(BaseModel):
    """How far the reading of a job's inputs has come."""

    done: int = 0
    total: int = 0
    active: bool = Field(False, description="A replica may be storing contents, so the job cannot be deleted yet.")
    folder_warnings: list[str] | None = Field(None, description="Null until the job's folders have been taken.")


class UserMessage(BaseModel):
    """Something that the user sent to the supervisor."""

    kind: Literal["message", "compact"]
    text: str = ""
    at: float
    by: str | None = None
    revision: int

    @property
    def message_id(self) -> str:
        """Its id among the supervisor's messages."""
        return f"note-{self.revision}"


class PendingWebhook(BaseModel):
    """A webhook, or a notification to `channel`, that has not been delivered yet."""

    id: str
    status: Status
    at: float
    channel: str | None = None
    tries: int = 0
    not_before: float = 0


class JobRecord(StoredModel):
    """The state of the job as a whole. Each task has a `TaskRecord` beside it."""

    format: int = FORMAT
    id: str
    owner: str
    submitted_by: str | None = Field(default=None, description="The name of the key.")
    run_secret: str = Field(
        description="Given to the job's runs, as proof that the reconciler started them.", alias="ticket"
    )
    revision: int = 0
    prompt: str = Field(description="Its beginning; the job request has all of it.")
    metadata: dict[str, Any] = Field(default_factory=dict)
    model: str | None = None
    chosen_model: str | None = Field(None, description="The job's own choice, in place of the project's model.")
    web: bool = Field(default=False, description="Whether its agents may fetch pages.")
    webhook: str | None = None
    page_url: str = ""
    limits: Limits
    supervisor: TaskRecord
    retry_count: int = Field(0, description="How many times the job has been retried.", alias="round")
    restarts: int = Field(0, description="How many times in a row the supervisor was run again for the same reason.")
    restart_revision: int = Field(0, description="The revision at which it last was.")

    status: Status = "queued"
    partial: bool = Field(default=False, description="Whether its last result was.")
    replaces: str | None = Field(default=None, description="The digest of the receipt that a retry has set aside.")
    activity: str = ""
    error: JobError | None = None
    progress: Progress = Field(default_factory=Progress)
    rows: RowCounts | None = None
    estimate: Estimate | None = None
    usage: Usage = Field(default_factory=Usage)
    daily_usage: dict[date, dict[str, Usage]] = Field(default_factory=dict, description="By day in UTC, and model.")
    provider_wait: ProviderWait | None = None
    reading: ReadingState | None = Field(None, description="Null once the inputs are read.")
    created_at: float
    updated_at: float
    finished_at: float | None = None
    seconds: float = Field(0, description="Time counted against `max_seconds` up to `updated_at`.")
    works_meanwhile: bool = Field(False, description="It needs input, and other work goes on.")
    clock_lead: float = Field(0, description="How far the job's clock is ahead of the host's, which was set back.")
    inbox: list[UserMessage] = Field(default_factory=list)
    pending_webhooks: list[PendingWebhook] = Field(default_factory=list, alias="announcements")
    webhook_attempts: list[Attempt] = Field(default_factory=list)
    deleting: bool = False

    @property
    def open(self) -> bool:
        return self.status not in FINAL

    @property
    def outcome(self) -> Outcome | None:
        return None if self.status != "succeeded" else "partial" if self.partial else "complete"

    @property
    def clock_runs(self) -> bool:
        """Whether time counts against `max_seconds`."""
        return self.status in ("queued", "running") or self.works_meanwhile

    @property
    def compaction_asked_at(self) -> datetime | None:
        """When the user last asked for a compaction."""
        asked = [message.at for message in self.inbox if message.kind == "compact"]
        return datetime.fromtimestamp(asked[-1], UTC) if asked else None

    def time_at(self, host_time: float) -> float:
        """The job's clock. It runs with the host's, and never goes back."""
        return max(host_time + self.clock_lead, self.updated_at)
