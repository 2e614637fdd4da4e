"""What the server is doing now, for admins. It takes only counts, names and times from a job, and none of its text."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import UTC, datetime

from pydantic import BaseModel

from towpath_api.concurrency import each
from towpath_api.host.local import LocalHost
from towpath_store.job_record import JobRecord
from towpath_store.job_store import JobStore
from towpath_store.namespaces import ACTIVE_JOBS, JobKey

MOST_JOBS = 1_000


@dataclass
class OwnersJobs:
    """One owner's live jobs."""

    owner: str
    oldest: datetime
    statuses: Counter[str] = field(default_factory=Counter)
    open_tasks: int = 0


@dataclass
class AwaitedProvider:
    """It leaves out the provider's own words, which may quote a prompt."""

    model: str | None
    reason: str
    since: datetime
    jobs: int = 0


class Load(BaseModel):
    name: str
    slots: int
    running: int


class Process(BaseModel):
    api: bool
    graphs: list[str] | None
    load: Load | None


class Runners(BaseModel):
    """Our server's runs and processes."""

    running: int
    pending: int
    age: float
    processes: list[Process]


@dataclass(frozen=True)
class Activity:
    queue: list[OwnersJobs]
    providers: list[AwaitedProvider]
    jobs_left_out: int
    runners: Runners | None
    """None on a host that does not list them."""


async def activity(host: LocalHost) -> Activity:
    job_keys = [JobKey(entry["owner"], job_id) for job_id, entry in (await host.store.search(ACTIVE_JOBS)).items()]
    records = await each(job_keys[:MOST_JOBS], lambda job_key: JobStore(host.store, job_key).record(allow_newer=True))
    live = sorted((job for job in records if job and job.open), key=lambda job: job.created_at)
    path = (await host.features()).runners
    runners = Runners.model_validate(await host.client.http.get(path)) if path else None
    return Activity(_queue(live), _providers(live), len(job_keys[MOST_JOBS:]), runners)


def _queue(oldest_first: Iterable[JobRecord]) -> list[OwnersJobs]:
    owners: dict[str, OwnersJobs] = {}
    for job in oldest_first:
        jobs = owners.setdefault(job.owner, OwnersJobs(job.owner, datetime.fromtimestamp(job.created_at, UTC)))
        jobs.statuses[job.status] += 1
        jobs.open_tasks += job.progress.total - job.progress.done
    return sorted(owners.values(), key=lambda jobs: jobs.owner)


def _providers(jobs: Iterable[JobRecord]) -> list[AwaitedProvider]:
    awaited: dict[tuple[str | None, str], AwaitedProvider] = {}
    for wait in sorted(filter(None, (job.provider_wait for job in jobs)), key=lambda wait: wait.since):
        awaited.setdefault((wait.model, wait.reason), AwaitedProvider(wait.model, wait.reason, wait.since)).jobs += 1
    return list(awaited.values())
