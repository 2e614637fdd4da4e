"""Adds up a job's usage, by day and model too, and ends a job that has passed a budget."""

from collections.abc import Iterable, Mapping
from datetime import UTC, datetime
from fractions import Fraction

from towpath.models.job import JobError, Usage
from towpath_api.state.observations import Observations, ThreadObservation
from towpath_api.state.snapshot import JobSnapshot, JobUpdate
from towpath_api.state.transitions import stop
from towpath_store.budget import budget_failure
from towpath_store.monthly_budgets import MONTHLY_LIMIT
from towpath_store.telemetry import RunFailure, RunReport


def count_usage(update: JobUpdate) -> None:
    """What the threads have used beyond the days in the job record was used today."""
    job, index, own = update.job, update.snapshot.index, update.job.supervisor
    cost = round(float(index.cost_usd + Fraction(own.usage.cost_usd or 0)), 10)
    job.usage = Usage(
        input_tokens=index.input_tokens + own.usage.input_tokens,
        output_tokens=index.output_tokens + own.usage.output_tokens,
        cost_usd=cost if index.priced or own.usage.cost_usd is not None else None,
    )
    if job.usage == update.base.job.usage:
        return
    today = datetime.fromtimestamp(update.now, UTC).date()
    left = dict(index.by_model)
    for model, used in own.by_model.items():
        left[model] = left.get(model, Usage()) + used
    for day, models in job.daily_usage.items():
        for model, used in models.items() if day != today else ():
            left[model] = left.get(model, Usage()) - used
    job.daily_usage[today] = {model: used for model, used in left.items() if used.tokens}


def enforce_budgets(update: JobUpdate, observations: Observations) -> None:
    job = update.job
    refused = any(
        report.failure and report.failure.code == "budget_exceeded" for report in observations.reports.values()
    )
    if failure := budget_failure(job.usage, job.limits, another_call=refused) or _monthly_failure(update, observations):
        error = JobError(code=failure.code, message=failure.message, limit=failure.limit)
        stop(update, job.supervisor, "failed", error)


def unreported(snapshot: JobSnapshot, threads: Iterable[ThreadObservation], reports: Mapping[str, RunReport]) -> bool:
    """Whether a thread has spent money that neither its record nor its run report has, as a plain graph does."""
    return any(
        seen.usage.tokens > max(record.usage.tokens, reports.get(record.id, record).usage.tokens)
        for seen in threads
        if seen.usage.cost_usd and (record := snapshot.find(seen.thread_id))
    )


def _monthly_failure(update: JobUpdate, observations: Observations) -> RunFailure | None:
    """A call that the owner's budget refuses ends the whole job. So does passing it without having reserved."""
    for thread_id, report in observations.reports.items():
        record = update.base.find(thread_id)
        is_current = record and record.open and report.failure_request == record.run_request_key
        if is_current and report.failure and report.failure.limit == MONTHLY_LIMIT:
            return report.failure
    added = (update.job.usage - update.base.job.usage).cost_usd
    if added and (month := observations.month):
        return month.budget.failure(month.spent + added)
    return None
