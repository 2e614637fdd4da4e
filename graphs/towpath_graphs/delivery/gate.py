"""Decides what happens when the supervisor's model stops: the run parks, returns to the model, or delivers."""

from functools import partial
from itertools import takewhile
from typing import Any

from langchain.agents.middleware import AgentMiddleware, hook_config
from langchain_core.messages import AIMessage, HumanMessage, ToolMessage
from langgraph.runtime import Runtime

from towpath.models.job import JobError
from towpath.models.result import Check, Result
from towpath.models.spec import JobSpec
from towpath_graphs import prompts
from towpath_graphs.compaction.middleware import CompactionMiddleware
from towpath_graphs.delivery import candidates
from towpath_graphs.delivery.changes import add_changes
from towpath_graphs.delivery.checks.builtin import schema_problems
from towpath_graphs.delivery.checks.command import run_check
from towpath_graphs.delivery.checks.review import NOT_EMPTY, WELL_FORMED, Review
from towpath_graphs.delivery.task_answers import send_back_misfits
from towpath_graphs.model.notices import SOURCE
from towpath_graphs.runtime.context import RunContext
from towpath_graphs.runtime.errors import record_failure
from towpath_graphs.sandbox.base import SandboxUnavailable
from towpath_graphs.sandbox.choice import Sandboxes
from towpath_graphs.tasks.middleware import park, supervisor_run
from towpath_graphs.tasks.state import SupervisorState
from towpath_graphs.tasks.updates import JobUpdates, read_task_records, read_updates
from towpath_graphs.workspace.middleware import sandbox_failure
from towpath_graphs.workspace.patches import NoPatch
from towpath_store.files.job_files import JobFiles
from towpath_store.gate_result import GateResult
from towpath_store.outcome import BLOCKED, REASON_CHARS
from towpath_store.task_record import Park, TaskRecord

TO_MODEL = {"jump_to": "model", "job_waiting": False}


class Gate(AgentMiddleware[SupervisorState, Any]):
    """The gate is one hook, because only `after_agent` sees plain text, `submit_result` and structured output alike."""

    state_schema = SupervisorState

    def __init__(
        self,
        review: Review,
        shape: dict[str, Any] | None,
        max_refusals: int,
        window: int,
        compaction: CompactionMiddleware,
        sandboxes: Sandboxes | None,
    ) -> None:
        self.tools = [candidates.submit_result]
        self._review = review
        self._shape = shape
        self._max_refusals = max_refusals
        self._window = window
        self._compaction = compaction
        self._sandboxes = sandboxes

    @hook_config(can_jump_to=["model"])
    async def aafter_agent(self, state: SupervisorState, runtime: Runtime[Any]) -> dict[str, Any]:
        run = await supervisor_run()
        spec = await run.spec() or JobSpec(prompt=run.record.description)
        updates = await _wait(run, state, planned=bool(spec.tasks))
        if updates.compact:  # other updates are read next time, and `job_waiting` skips the model until then
            compacted = await self._compaction.compact_parked(state)
            return compacted | {"job_compacted": updates.compact, "jump_to": "model", "job_waiting": True}
        if sent_back := await send_back_misfits(run, spec, updates):
            return {"async_tasks": sent_back, "jump_to": "model", "job_waiting": True}
        update = updates.update(self._window, tell_outcomes=spec.synthesize or bool(updates.user_messages))
        if "messages" in update:
            return update | TO_MODEL

        files = JobFiles(run.store, run.job_key)
        if spec.synthesize:
            result = await candidates.from_model(state, files, spec.output_schema or self._shape)
        else:
            records = await read_task_records(run)
            if any(
                record.open or record.stopped for record in records
            ):  # retried or stopped since the updates were read
                return update | {"jump_to": "model", "job_waiting": True}
            if error := _plan_failure(records):
                return update | {"job_error": error.model_dump()}
            result = await candidates.from_plan(records, files, spec.output_schema)

        outcome = candidates.stated_outcome(state) if spec.synthesize else "complete"
        if outcome == BLOCKED and result.text.strip():
            error = JobError(code=BLOCKED, message=result.text.strip()[:REASON_CHARS])
            return update | {"job_error": error.model_dump(), "job_candidate": None}
        checks = _malformed(state) or (await self._misshapen(state, result) if spec.synthesize else [])
        checks = checks or await self._reviewed(run, result, spec, runtime)
        if all(check.passed for check in checks):
            result.verdict = "passed" if checks else "unchecked"
            update["job_said_partial"] = outcome == "partial"
            verdicts = [check.model_dump() for check in checks]
            return update | {"job_result": result.model_dump(), "job_checks": verdicts, "job_candidate": None}
        if run.is_supervisor:
            refused = GateResult(seen=updates.seen, draft=result, checks=checks)
            await run.job_store.put_gate_result(refused)
        tries_left = self._max_refusals - state.get("job_refusals", 0) if spec.synthesize else 0
        return update | _refuse(checks, state.get("job_refusals", 0) + 1, tries_left)

    async def _reviewed(self, run: RunContext, result: Result, spec: JobSpec, runtime: Runtime[Any]) -> list[Check]:
        """Add what the tasks made in their workspaces to the result, and check it."""
        try:
            edits = await add_changes(run, result, from_model=spec.synthesize, has_check=bool(spec.check))
            command = partial(run_check, self._sandboxes, run, spec.check, result, edits) if spec.check else None
            return await self._review.run(result, spec, run.job_store.files, runtime, command)
        except NoPatch as refusal:
            return [Check(name="patch", passed=False, problems=list(refusal.args))]
        except SandboxUnavailable as error:
            raise await record_failure(sandbox_failure(error)) from error

    async def _misshapen(self, state: SupervisorState, result: Result) -> list[Check]:
        """Structured output has been validated already. Any other ending must fit the `response_format` too."""
        if self._shape is None or state.get("structured_response") is not None:
            return []
        problems = await schema_problems(result, self._shape)
        return [Check(name="response format", passed=False, problems=problems)] if problems else []


async def _wait(run: RunContext, state: SupervisorState, *, planned: bool) -> JobUpdates:
    """Park until there is something to do. A plan waits for all its tasks, and a model for any one."""
    while True:
        updates = await read_updates(run, state)
        if not updates.any_open:  # a result may follow, and it must account for every task
            updates = await read_updates(run, state, every_task=True)
        waiting = Park(seen=updates.seen, until="settled" if planned else "news")
        asked = bool(updates.user_messages or updates.compact)
        if waiting.is_over(user_message=asked, outcome=bool(updates.outcomes), open_tasks=updates.any_open):
            return updates
        park(waiting)


def _plan_failure(records: list[TaskRecord]) -> JobError | None:
    """A plan with no model to decide fails with any task that did not succeed, unless the user cancelled that one."""
    lost = [record for record in records if record.error and not record.skipped]
    if any(record.phase == "succeeded" for record in records):
        lost = [record for record in lost if record.error and record.error.code != "cancelled"]
    if not lost or not (cause := lost[0].error):
        return None
    others = f" {len(lost) - 1} more did not succeed." if len(lost) > 1 else ""
    message = f"Task {lost[0].plan_id or lost[0].index + 1} ({lost[0].worker}) did not succeed: {cause.message}{others}"
    return JobError(code="task_failed", message=message)


def _malformed(state: SupervisorState) -> list[Check]:
    """The model has not seen the answers to its last turn's calls, so none of them may be an error."""
    answers = list(takewhile(lambda message: isinstance(message, ToolMessage), reversed(state["messages"])))
    failed = [each for each in answers if isinstance(each, ToolMessage) and each.status == "error"]
    problems = [f"The call of {each.name} failed: {each.text[-1000:]}" for each in failed]
    if answers and isinstance(turn := state["messages"][-1 - len(answers)], AIMessage):
        problems += [f"The call of {call['name']} was not valid JSON." for call in turn.invalid_tool_calls]
    return [Check(name=WELL_FORMED, passed=False, problems=problems)] if problems else []


def _refuse(checks: list[Check], refusals: int, tries_left: int) -> dict[str, Any]:
    problems = [f"{check.name}: {problem}" for check in checks for problem in check.problems]
    update = {"job_refusals": refusals, "job_candidate": None}
    if tries_left > 0:
        refusal = HumanMessage(prompts.refusal(problems[:30], tries_left), additional_kwargs={SOURCE: "refusal"})
        return update | TO_MODEL | {"messages": [refusal]}
    if checks[0].name == NOT_EMPTY:
        error = JobError(code="model_error", message="The model kept giving an empty reply.")
    else:
        error = JobError(code="verification_failed", message="The result was refused. " + " ".join(problems)[:2000])
    return update | {"job_error": error.model_dump()}
