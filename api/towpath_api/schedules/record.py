"""A schedule as it is stored. Only the holder of its lock writes it."""

from datetime import UTC, datetime

from pydantic import BaseModel, Field

from towpath.models.result import FileInfo
from towpath.models.schedule import Schedule, ScheduleRun, ScheduleSpec
from towpath.models.spec import JobSpec
from towpath_api.errors import Conflict
from towpath_api.schedules.times import times_from
from towpath_store.files.blobs import Blob
from towpath_store.kv import Value

FORMAT = 2
NEVER = 9_999_999_999


def moment(seconds: float) -> datetime:
    return datetime.fromtimestamp(seconds, UTC)


class Record(BaseModel):
    """`latest_job` is the newest job that it started, which the rule for overlap is about."""

    format: int = FORMAT
    id: str
    owner: str
    created_by: str | None = None
    spec: ScheduleSpec
    description: str
    base_url: str
    created_at: float
    next_at: float = Field(description="`NEVER` while it is paused.")
    paused: bool = False
    last_run: ScheduleRun | None = None
    latest_job: str | None = None
    files: dict[str, Blob] = Field(default_factory=dict, description="The originals that it holds, by name.")
    discarded: bool = Field(False, description="It is half made or half deleted. When it falls due, it is erased.")

    @classmethod
    def load(cls, stored: Value) -> "Record":
        if stored["format"] > FORMAT:
            raise Conflict("This schedule was stored by a newer release of Towpath. Upgrade to open it.")
        return cls.model_validate(stored)

    def dump(self) -> Value:
        return self.model_dump(mode="json", exclude_unset=True) | {"format": self.format}

    @property
    def job(self) -> JobSpec:
        """What each firing submits beside `files`. A text whose original is there is only for show."""
        job = self.spec.job
        inputs = {name: text for name, text in job.inputs.items() if name not in self.files}
        return job.model_copy(update={"inputs": inputs, "metadata": job.metadata | {"schedule_id": self.id}})

    def view(self) -> Schedule:
        """It may read the zone's file, so it blocks."""
        times = [] if self.next_at == NEVER else times_from(self.spec.cron, self.spec.timezone, self.next_at)
        return Schedule(
            **dict(self.spec),
            id=self.id,
            files=[FileInfo(path=name, size=blob.size, sha256=blob.sha256) for name, blob in self.files.items()],
            description=self.description,
            created_at=moment(self.created_at),
            paused=self.paused,
            next_run_at=moment(self.next_at) if times else None,
            next_runs=times,
            last_run=self.last_run,
        )
