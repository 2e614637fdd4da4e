"""The supervisor's state. Its keys are stored format."""

from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from typing import Annotated, Any, NotRequired

from deepagents.middleware.async_subagents import AsyncTask
from langchain.agents.middleware import AgentState
from langchain.agents.middleware.types import OmitFromInput, PrivateStateAttr
from langgraph.channels.delta import DeltaChannel

from towpath_graphs.runtime.reducers import last
from towpath_store.gate_result import CANCEL_SENT
from towpath_store.task_record import TaskRecord

OUTCOME_CHARS = 200
OPEN = frozenset({"pending", "running", "waiting"})
STATUS = {
    "queued": "pending",
    "running": "running",
    "parked": "running",
    "asking": "waiting",
    "succeeded": "success",
    "failed": "error",
    "cancelled": "cancelled",
}


class TrackedTask(AsyncTask):
    """deepagents' record of a task, with what the model needs after a compaction."""

    description: str
    outcome: NotRequired[str]
    result_file: NotRequired[str]
    heard: NotRequired[str]
    """The key of the last outcome reported to the model, so that each is reported once."""
    awaiting: NotRequired[str]
    """The id of the last command sent about this task. A task record that has not applied it is out of date."""


Tasks = dict[str, TrackedTask]


def _merge(tasks: Tasks | None, updates: Sequence[Tasks]) -> Tasks:
    merged = dict(tasks or {})
    for update in updates:
        merged.update(update)
    return merged


class SupervisorState(AgentState[Any]):
    """No key but `messages` can be written by a run's input."""

    async_tasks: NotRequired[Annotated[Tasks, OmitFromInput, DeltaChannel(_merge, snapshot_frequency=1000)]]
    job_result: NotRequired[Annotated[dict[str, Any] | None, OmitFromInput]]
    job_error: NotRequired[Annotated[dict[str, Any] | None, OmitFromInput]]
    job_partial: NotRequired[Annotated[bool, OmitFromInput]]
    """Whether the delivered result is partial, for any reason."""
    job_said_partial: NotRequired[Annotated[bool, PrivateStateAttr]]
    job_seen: NotRequired[Annotated[int, PrivateStateAttr]]
    """The job's revision up to which task records and user messages have been read."""
    job_compacted: NotRequired[Annotated[int, PrivateStateAttr]]
    """The revision of the user's last request for a compaction that has been handled."""
    job_waiting: NotRequired[Annotated[bool, PrivateStateAttr]]
    """The model has nothing to answer, so the run goes straight to the gate."""
    job_candidate: NotRequired[Annotated[dict[str, Any] | None, PrivateStateAttr, last]]
    job_checks: NotRequired[Annotated[list[dict[str, Any]], PrivateStateAttr]]
    job_refusals: NotRequired[Annotated[int, PrivateStateAttr]]


def tasks_of(state: Mapping[str, Any]) -> Tasks:
    """The tasks in a state or in an update to one."""
    return state.get("async_tasks") or {}


def launched(task_id: str, worker: str, description: str) -> TrackedTask:
    """A task that has just been asked for. Its run id is filled in once the reconciler has started it."""
    now = _now()
    return {
        "task_id": task_id,
        "agent_name": worker,
        "thread_id": task_id,
        "run_id": "",
        "status": "running",
        "created_at": now,
        "last_checked_at": now,
        "last_updated_at": now,
        "description": description,
    }


def refreshed(task: TrackedTask, record: TaskRecord) -> TrackedTask:
    """The task updated from its task record, or the same object if that changes nothing."""
    if (command := task.get("awaiting")) and command not in record.applied_commands:
        return task
    if record.stopped:  # so this run is being stopped too, and must draw no conclusion that a retry would inherit
        return task if task["status"] in OPEN else {**task, "status": "pending"}
    fresh: TrackedTask = {**task, "status": STATUS[record.phase], "run_id": record.run_id or task["run_id"]}
    fresh["outcome"] = " ".join(outcome_of(record).split())[:OUTCOME_CHARS]
    fresh["result_file"] = f"/{record.result_file}" if record.result_file else ""
    if record.phase == "asking" or not record.open:
        fresh["heard"] = record.outcome_key
    if fresh == task:
        return task
    now = _now()
    return {**fresh, "last_checked_at": now, "last_updated_at": now}


def after_command(task: TrackedTask, status: str, command_id: str) -> TrackedTask:
    """The task after the supervisor has sent a command about it."""
    return {**task, "status": status, "awaiting": command_id, "outcome": "", "last_updated_at": _now()}


def known_outcomes(tasks: Tasks) -> dict[str, str]:
    """What the supervisor knows of each task, for the reconciler to compare with the job's record."""
    return {
        task_id: CANCEL_SENT if task["status"] == "cancelled" and task.get("awaiting") else task.get("heard", "")
        for task_id, task in tasks.items()
    }


def outcome_of(record: TaskRecord) -> str:
    """A task's result, its error or its question, as far as the task record holds it."""
    if record.phase == "asking":
        return "; ".join(str(question.value) for question in record.questions)
    return record.error.message if record.error else record.result or ""


def _now() -> str:
    return datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
