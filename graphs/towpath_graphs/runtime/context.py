"""The context of a run: its job, its task record, and the run report that it writes."""

import asyncio
import hashlib
import time
from dataclasses import dataclass, field
from hmac import compare_digest
from typing import NamedTuple
from uuid import UUID
from weakref import WeakKeyDictionary, WeakValueDictionary

from langgraph.config import get_config, get_store
from langgraph.runtime import RunControl, get_runtime
from langgraph.types import StreamWriter

from towpath.models.spec import JobSpec
from towpath_graphs.runtime.store import GraphStore
from towpath_store.files.job_path import JobPath
from towpath_store.job_record import JobRecord
from towpath_store.job_store import JobStore
from towpath_store.kv import KeyValueStore
from towpath_store.namespaces import JobKey
from towpath_store.run_credentials import CONFIG_KEY, RunCredentials
from towpath_store.task_record import TaskRecord
from towpath_store.telemetry import RunReport


@dataclass
class RunContext:
    """What a run may read and write. `record` is as it stood when the context was loaded."""

    store: KeyValueStore
    job_key: JobKey
    record: TaskRecord
    request_key: str
    """The key of the run request that this run carries out."""
    report: RunReport
    web: bool = False
    """Whether the job's agents may fetch pages."""
    calls: dict[UUID, str | None] = field(default_factory=dict)
    """The model that each call in flight asked for."""
    reports_each_call: bool = True
    """A run that makes many calls at once stores its report by itself."""
    loop: asyncio.AbstractEventLoop = field(default_factory=asyncio.get_running_loop)
    _writing: asyncio.Lock = field(default_factory=asyncio.Lock)
    _report_due: bool = False

    @property
    def job_store(self) -> JobStore:
        return JobStore(self.store, self.job_key)

    @property
    def is_supervisor(self) -> bool:
        """Whether this is the job's own thread, and not one of its tasks."""
        return self.record.parent is None

    @property
    def folder(self) -> str:
        """The one folder that this thread may write in."""
        return JobPath.OUTPUTS if self.is_supervisor else JobPath.task_folder(self.record.id)

    async def job(self) -> JobRecord:
        """The job record as it stands now."""
        return await _read_job_record(self.job_store)

    async def spec(self) -> JobSpec | None:
        """What the user asked of this thread: the job's spec for its supervisor, and None for a task."""
        if not self.is_supervisor:
            return None
        return (await self.job_store.request()).spec

    async def save_report(self) -> None:
        """Store the run report, which also serves as a heartbeat."""
        async with self._writing:
            self.report.at = time.time()
            await self.job_store.put_report(self.record.id, self.report)

    def save_report_soon(self) -> None:
        """Store the run report from any thread, without waiting. A burst of calls makes few writes."""
        if not self._report_due:
            self._report_due = True
            asyncio.run_coroutine_threadsafe(self._report_when_free(), self.loop)

    async def _report_when_free(self) -> None:
        async with self._writing:
            self._report_due = False
        await self.save_report()


class _Attempt(NamedTuple):
    """One attempt at one run. LangGraph makes a new `control` for each, and hands it down to subgraphs."""

    control: RunControl | None
    thread_id: str
    run_secret: str
    request_key: str


_contexts: WeakValueDictionary[_Attempt, RunContext] = WeakValueDictionary()
_holders: WeakKeyDictionary[StreamWriter, dict[_Attempt, RunContext]] = WeakKeyDictionary()
"""Only these keep a context alive. A stream writer lasts as long as the call of the graph that it was made for."""


async def current_run() -> RunContext | None:
    """The context of the running graph, or None when it was started outside a job or on a remote host."""
    if (run := known_run()) or not (attempt := _attempt()):
        return run
    run = await load_run(GraphStore(get_store()))
    return run and _hold(attempt, _contexts.setdefault(attempt, run))


def known_run() -> RunContext | None:
    """The context, if this attempt has loaded it already. This reads nothing, so any thread may call it."""
    return _hold(attempt, run) if (attempt := _attempt()) and (run := _contexts.get(attempt)) else None


async def job_has_web() -> bool:
    return bool((run := await current_run()) and run.web)


def _hold(attempt: _Attempt, run: RunContext) -> RunContext:
    _holders.setdefault(get_runtime().stream_writer, {})[attempt] = run
    return run


def _attempt() -> _Attempt | None:
    configurable = get_config().get("configurable", {})
    if not (given := configurable.get(CONFIG_KEY)):
        return None
    return _Attempt(get_runtime().control, str(configurable["thread_id"]), given["ticket"], given["order"])


async def _read_job_record(job_store: JobStore) -> JobRecord:
    if (job := await job_store.record()) is None:
        raise PermissionError("This run belongs to no job.")
    return job


async def load_run(store: KeyValueStore) -> RunContext | None:
    """Read the running graph's context from the store."""
    if not (attempt := _attempt()):
        return None
    thread_id, given = attempt.thread_id, RunCredentials.model_validate(get_config()["configurable"][CONFIG_KEY])
    # A graph reaches the whole store, and anyone can write a run's config, so the credentials are checked.
    job_key = JobKey(given.owner, given.job)
    job_store = JobStore(store, job_key)
    job = await _read_job_record(job_store)
    record = job.supervisor if thread_id == job.id else await job_store.task(thread_id)
    if record is None or not compare_digest(job.run_secret.encode(), given.run_secret.encode()):
        raise PermissionError("This run belongs to no job.")
    so_far = {"usage": record.usage, "plan": record.plan, "compactions": record.compactions, "rows": record.rows}
    so_far["by_model"] = record.by_model
    report = await job_store.report(thread_id) or RunReport.model_validate(so_far)
    report.at = 0  # it was another runner's clock
    return RunContext(store, job_key, record, given.order, report, job.web)


def inline_name() -> str:
    """A suffix that identifies an inline subagent, which shares its parent's run. Empty for the thread's own agent."""
    outer = str(get_config()["configurable"].get("checkpoint_ns", "")).rpartition("|")[0]
    return outer and "-" + hashlib.sha256(outer.encode()).hexdigest()[:8]


def in_event_loop() -> bool:
    """Whether an event loop is running in this thread."""
    try:
        return asyncio.get_running_loop().is_running()
    except RuntimeError:
        return False
