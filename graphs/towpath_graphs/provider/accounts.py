"""The two things that a budget can be kept for: a job, and an owner's month."""

import time
from typing import Protocol

from towpath.models.job import Usage
from towpath.models.spec import Limits
from towpath_graphs.runtime.context import RunContext
from towpath_store.budget import budget_failure
from towpath_store.kv import KeyValueStore, Namespace
from towpath_store.monthly_budgets import MonthlyBudget, MonthlyBudgets
from towpath_store.namespaces import JobKey, Part, spending_of
from towpath_store.telemetry import RunFailure
from towpath_store.usage_log import UsageLog

READ_AGAIN_SECONDS = 2.0
"""How long it takes a running job to learn of a new monthly budget, and a budget to learn of unreserved spending."""
READING_SHARE = 0.05
"""Reading a long usage log takes at most this part of the time."""


class Account(Protocol):
    """A limit, as it stood at the last `read`."""

    namespace: Namespace
    """Where each process keeps its `Spending`."""

    @property
    def limits_cost(self) -> bool: ...

    async def read(self, run: RunContext) -> Usage:
        """Read the limit, and return the usage that the reconciler has counted against it."""

    def failure(self, usage: Usage, *, another_call: bool = False) -> RunFailure | None:
        """Whether the usage has passed the limit, or leaves nothing for another call."""


class JobAccount:
    """A job's `max_tokens` and `max_cost_usd`. It also notes whether the job's owner has a monthly budget."""

    def __init__(self, job_key: JobKey) -> None:
        self.namespace = job_key.part(Part.BUDGET)
        self.monthly: MonthlyBudget | None = None
        self._monthly_due = 0.0
        self._limits = Limits()
        self._ended: RunFailure | None = None

    @property
    def limits_cost(self) -> bool:
        return self._limits.max_cost_usd is not None

    async def read(self, run: RunContext) -> Usage:
        job = await run.job()
        self._limits = job.limits
        self._ended = None if job.open else RunFailure(code="stopped", message=f"The job has ended as {job.status}.")
        if time.monotonic() >= self._monthly_due:
            self.monthly = await MonthlyBudgets(run.store).get(run.job_key.owner)
            self._monthly_due = time.monotonic() + READ_AGAIN_SECONDS
        return job.usage

    def failure(self, usage: Usage, *, another_call: bool = False) -> RunFailure | None:
        return (self._ended if another_call else None) or budget_failure(usage, self._limits, another_call=another_call)


class MonthAccount:
    """An owner's budget for one month. `label` is an `owner_label`."""

    limits_cost = True

    def __init__(self, label: str, month: str) -> None:
        self.namespace = spending_of(label, month)
        self._label, self._month = label, month
        self._budget: MonthlyBudget | None = None
        self._logged = 0.0
        self._log_due = 0.0

    async def read(self, run: RunContext) -> Usage:
        budget = await MonthlyBudgets(run.store).get(self._label)
        if budget != self._budget or time.monotonic() >= self._log_due:
            await self._read_log(run.store)
        self._budget = budget
        return Usage(cost_usd=self._logged)

    def failure(self, usage: Usage, *, another_call: bool = False) -> RunFailure | None:
        return self._budget.failure(usage.cost_usd or 0, another_call=another_call) if self._budget else None

    async def _read_log(self, store: KeyValueStore) -> None:
        began = time.monotonic()
        self._logged = await UsageLog(store).spent(self._month, self._label)
        self._log_due = began + max(READ_AGAIN_SECONDS, (time.monotonic() - began) / READING_SHARE)
