"""The supervisor's last step: the receipt."""

from datetime import UTC, datetime
from typing import Any

from langchain.agents.middleware import AgentMiddleware
from langchain_core.messages import AIMessage
from langgraph.runtime import Runtime

from towpath.models.result import Check, Result
from towpath_graphs.runtime.context import Seat
from towpath_graphs.tasks.middleware import supervisor_seat
from towpath_graphs.tasks.state import SupervisorState, known_outcomes, tasks_of
from towpath_store.files.job_files import JobFiles
from towpath_store.gate_result import Verdict
from towpath_store.job_record import JOB, VERDICT
from towpath_store.receipts import issue_receipt


class Delivery(AgentMiddleware[SupervisorState, Any]):
    """Runs after every other `after_agent` hook, since any of those can still send the run back to the model."""

    state_schema = SupervisorState

    async def aafter_agent(self, state: SupervisorState, runtime: Runtime[Any]) -> dict[str, Any] | None:
        if state.get("job_error") or not (accepted := state.get("job_result")):
            return None
        result = Result.model_validate(accepted)
        if (seat := await supervisor_seat()).is_supervisor:
            await _store_receipt(seat, result, state)
        # A supervisor can be a worker too, and a worker's last message is its result.
        last = state["messages"][-1]
        said = isinstance(last, AIMessage) and last.text == result.text
        return None if said else {"messages": [AIMessage(result.text)]}


async def _store_receipt(seat: Seat, result: Result, state: SupervisorState) -> None:
    files = JobFiles(seat.shelf, seat.space)
    outputs = await files.listing("outputs")
    listed = [info for path in result.files if not path.startswith("outputs/") and (info := await files.info(path))]
    result.files = list(dict.fromkeys([*result.files, *(info.path for info in outputs)]))
    checks = [Check.model_validate(check) for check in state.get("job_checks", [])]
    bound = [*await files.listing("inputs"), *outputs, *listed]
    receipt = issue_receipt(seat.space.job, result, checks, bound, datetime.now(UTC))
    verdict = Verdict(seen=state.get("job_seen", 0), tasks=known_outcomes(tasks_of(state)), receipt=receipt)
    await seat.shelf.put(seat.space.part(JOB), VERDICT, verdict.model_dump(mode="json"))
