"""The supervisor's last step: the receipt."""

from datetime import UTC, datetime
from typing import Any

from langchain.agents.middleware import AgentMiddleware
from langchain_core.messages import AIMessage
from langgraph.runtime import Runtime

from towpath.models.result import Check, Result
from towpath_graphs.runtime.context import RunContext
from towpath_graphs.tables.assemble import deliver_tables
from towpath_graphs.tasks.middleware import supervisor_run
from towpath_graphs.tasks.state import SupervisorState, known_outcomes, tasks_of
from towpath_store.decisions import decisions_of
from towpath_store.files.job_files import JobFiles
from towpath_store.files.job_path import JobPath
from towpath_store.gate_result import GateResult
from towpath_store.outcome import SAID_PARTIAL, gaps_of
from towpath_store.receipts import bind_decisions, issue_receipt
from towpath_store.task_record import TaskRecord


class Delivery(AgentMiddleware[SupervisorState, Any]):
    """Runs after every other `after_agent` hook, since any of those can still send the run back to the model."""

    state_schema = SupervisorState

    async def aafter_agent(self, state: SupervisorState, runtime: Runtime[Any]) -> dict[str, Any] | None:
        if state.get("job_error") or not (accepted := state.get("job_result")):
            return None
        result = Result.model_validate(accepted)
        run = await supervisor_run()
        # The job's supervisor answers for tasks at any depth, and one that is a task for its own.
        parent = None if run.is_supervisor else run.record.id
        tasks = await run.job_store.changed_tasks(0, 0, parent) if tasks_of(state) else []
        gaps = _gaps(run, state, tasks)
        if run.is_supervisor:
            await _store_receipt(run, result, state, tasks, gaps)
        # A supervisor can be a worker too, and a worker's last message is its result.
        last = state["messages"][-1]
        said = isinstance(last, AIMessage) and last.text == result.text
        return {"job_partial": bool(gaps)} | ({} if said else {"messages": [AIMessage(result.text)]})


def _gaps(run: RunContext, state: SupervisorState, tasks: list[TaskRecord]) -> list[str]:
    return gaps_of(tasks, run.report.rows.failed if run.report.rows else 0) + (
        [SAID_PARTIAL] if state.get("job_said_partial") else []
    )


async def _store_receipt(
    run: RunContext, result: Result, state: SupervisorState, tasks: list[TaskRecord], gaps: list[str]
) -> None:
    files = JobFiles(run.store, run.job_key)
    tables = await deliver_tables(run, tasks_of(state), result)
    outputs = await files.listing(JobPath.OUTPUTS)
    listed = [info for path in result.files if not JobPath.is_output(path) and (info := await files.info(path))]
    result.files = list(dict.fromkeys([*result.files, *(info.path for info in outputs)]))
    checks = [Check.model_validate(check) for check in state.get("job_checks", [])] + tables
    bound = [*await files.listing(JobPath.INPUTS), *await files.listing(JobPath.WEB), *outputs, *listed]
    receipt = issue_receipt(run.job_key.job, result, checks, bound, datetime.now(UTC))
    receipt.outcome, receipt.gaps = "partial" if gaps else "complete", gaps
    job = await run.job()
    receipt.replaces = job.replaces
    bind_decisions(receipt, decisions_of(job, tasks))
    gate_result = GateResult(seen=state.get("job_seen", 0), tasks=known_outcomes(tasks_of(state)), receipt=receipt)
    await run.job_store.put_gate_result(gate_result)
