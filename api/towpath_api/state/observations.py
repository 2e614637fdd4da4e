"""What the reconciler learns from hosts and from a job's graphs."""

import logging
from dataclasses import dataclass, field
from typing import Any, Literal

from towpath.models.job import Usage
from towpath.models.result import Passage
from towpath_store.commands import TaskCommand
from towpath_store.gate_result import GateResult
from towpath_store.graph_info import WorkerSpec
from towpath_store.monthly_budgets import MonthlyBudget
from towpath_store.redaction import redact
from towpath_store.task_record import TaskRecord
from towpath_store.telemetry import RunFailure, RunReport

log = logging.getLogger(__name__)

CRASHED = "run_crashed"
"""The code of a run that kept killing its process. The host has tried it often enough, so the job does not."""


@dataclass(frozen=True)
class DispatchAck:
    """A host has done what a task record asked at `generation`: cancelled its runs, created new ones, or both."""

    thread_id: str
    generation: int
    sent: tuple[str, ...] = ()
    run_id: str | None = None


@dataclass(frozen=True)
class TaskResult:
    """A finished task's result. `text` is its beginning, and `file` holds all `chars` of it."""

    text: str
    chars: int = 0
    file: str | None = None
    passages: list[Passage] | None = None
    partial: bool = False


@dataclass(frozen=True)
class ThreadObservation:
    """How a thread stood while its task record was at `generation`. `refused`: the host will not create its run."""

    thread_id: str
    generation: int
    state: Literal["pending", "running", "paused", "done", "failed", "cancelled", "refused", "unreachable"]
    run_id: str | None = None
    run_attempts: int = 1
    interrupts: list[dict[str, Any]] = field(default_factory=list)
    outcome: TaskResult | None = None
    failure: RunFailure | None = None
    blocked_reason: str | None = None
    by_model: dict[str, Usage] = field(default_factory=dict)
    """What its messages say that it has used."""
    ended_at: float | None = None
    calls: dict[str, list[str | None]] = field(default_factory=dict)
    """By interrupt id: the keys of the tool calls that an approval is about."""

    @property
    def usage(self) -> Usage:
        return sum(self.by_model.values(), Usage())


@dataclass(frozen=True)
class OwnersMonth:
    """An owner's budget, and the dollars that the usage log has for this month."""

    budget: MonthlyBudget
    spent: float


@dataclass(frozen=True)
class Observations:
    """Read in this order, so that whatever a run wrote before it ended is here with its ending."""

    threads: list[ThreadObservation] = field(default_factory=list)
    commands: list[TaskCommand] = field(default_factory=list)
    reports: dict[str, RunReport] = field(default_factory=dict)
    gate_result: GateResult | None = None
    workers: list[WorkerSpec] | None = None
    """The supervisor's workers. They are read only while tasks of the job's plan are missing."""
    month: OwnersMonth | None = None
    """It is read only when a thread has used more than it has reported, and so has not reserved."""


def unexpected(record: TaskRecord, error: Exception) -> RunFailure:
    """The failure of a thread that holds something that the job cannot take."""
    log.warning("Thread %s cannot be handled", record.id, exc_info=error)
    message = redact(f"What its thread holds cannot be read. {type(error).__name__}: {error}")
    return RunFailure(code="graph_error", message=message[:1000])
