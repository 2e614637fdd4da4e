"""A job that is submitted again and again, on a cron expression."""

from datetime import datetime
from typing import Literal

from pydantic import BaseModel, Field

from towpath.models.result import FileInfo
from towpath.models.spec import JobSpec, Strict

__all__ = ["Overlap", "Schedule", "ScheduleList", "ScheduleRun", "ScheduleSpec"]

Overlap = Literal["skip", "allow", "replace"]


class ScheduleSpec(Strict):
    """The body of `POST /v1/schedules`."""

    cron: str = Field(max_length=200, description="Five fields, six with seconds first, or a name such as `@daily`.")
    timezone: str = Field("UTC", max_length=100, description="An IANA name, such as `Europe/Paris`.")
    job: JobSpec
    overlap: Overlap = Field(
        "skip", description="While the last job is unfinished: start none, start another, or cancel it and start."
    )


class ScheduleRun(BaseModel):
    """What happened when a schedule last fell due or was run. `job_id` is the job it started or gave way to."""

    at: datetime
    outcome: Literal["started", "skipped", "refused"]
    job_id: str | None = None
    error: str | None = Field(None, description="Why the job was refused.")


class Schedule(BaseModel):
    """A schedule as the API reports it. Each of its jobs has `schedule_id` in its metadata."""

    id: str
    cron: str
    timezone: str
    overlap: Overlap
    job: JobSpec
    files: list[FileInfo] = Field(default_factory=list, description="The originals that `job.inputs` does not hold.")
    description: str = Field(description="The cron expression in words.")
    created_at: datetime
    paused: bool = Field(False, description="It starts no job by itself until it is resumed.")
    next_run_at: datetime | None = None
    next_runs: list[datetime] = Field(default_factory=list, description="Its next five times, in its time zone.")
    last_run: ScheduleRun | None = None

    @property
    def input_sizes(self) -> dict[str, int]:
        """The bytes of every file that it keeps, by path and in order."""
        texts = {path: len(text.encode(errors="replace")) for path, text in self.job.inputs.items()}
        return dict(sorted((texts | {file.path: file.size for file in self.files}).items()))


class ScheduleList(BaseModel):
    """The body of `GET /v1/schedules`, oldest first."""

    items: list[Schedule]
