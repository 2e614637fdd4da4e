"""Counts every model call of a run, and refuses one that the job has no budget for."""

import asyncio
from typing import Any
from uuid import UUID

from langchain_core.callbacks import AsyncCallbackHandler
from langchain_core.messages import AIMessage, ToolCall
from langchain_core.outputs import ChatGeneration, LLMResult

from towpath.job import Usage
from towpath.records.book import METERS
from towpath.records.pricing import usage_of
from towpath.records.reports import Fault, budget_fault
from towpath_graphs.faults import JobFault
from towpath_graphs.seat import Seat, known_seat

DOING = {
    "read_file": "reading {file_path}",
    "write_file": "writing {file_path}",
    "edit_file": "editing {file_path}",
    "grep": "searching for {pattern}",
    "glob": "looking for {pattern}",
    "ls": "listing {path}",
    "start_async_task": "starting tasks",
    "submit_result": "checking the result",
    "write_todos": "planning",
}


class Metering(AsyncCallbackHandler):
    """A callback and not middleware, because summaries, graders and inline subagents call models too."""

    raise_error = True
    run_inline = True
    ignore_chain = True
    ignore_agent = True

    async def on_chat_model_start(
        self, serialized: Any, messages: Any, *, run_id: UUID, metadata: dict[str, Any] | None = None, **kwargs: Any
    ) -> None:
        if seat := known_seat():
            seat.calls[run_id] = (metadata or {}).get("ls_model_name")
            if seat.loop is asyncio.get_running_loop() and (fault := await _refusal(seat)):
                raise JobFault(fault)

    async def on_llm_end(self, response: LLMResult, *, run_id: UUID, **kwargs: Any) -> None:
        if not (seat := known_seat()):
            return
        asked_for = seat.calls.pop(run_id, None)
        for choice, *_ in filter(None, response.generations):
            if isinstance(choice, ChatGeneration) and isinstance(reply := choice.message, AIMessage):
                answered_by = reply.response_metadata.get("model_name")
                seat.meter.usage += usage_of(reply.usage_metadata or {}, asked_for, answered_by)
                seat.meter.activity = _activity(reply.tool_calls[0]) if reply.tool_calls else None
        if seat.loop is asyncio.get_running_loop():
            await seat.report()
        else:  # a synchronous call, from a tool's thread
            seat.report_soon()


async def _refusal(seat: Seat) -> Fault | None:
    head = await seat.head()
    if not head.open:
        return Fault(code="stopped", message=f"The job has ended as {head.status}.")
    stored = await seat.shelf.search(seat.space.part(METERS)) if len(head.counted) > 1 else {}
    live = {key: Usage(**value["usage"]) for key, value in stored.items()} | {seat.entry.id: seat.meter.usage}
    total = head.usage
    for key, counted in head.counted.items():
        if (now := live.get(key)) and now.tokens > counted.tokens:
            total += Usage(
                input_tokens=now.tokens - counted.tokens, cost_usd=(now.cost_usd or 0) - (counted.cost_usd or 0)
            )
    return budget_fault(total, head.limits, another_call=True)


def _activity(call: ToolCall) -> str:
    arguments = {key: str(value).removeprefix("/inputs/")[:120] for key, value in call["args"].items()}
    try:
        return DOING[call["name"]].format_map(arguments)
    except KeyError:
        return f"using {call['name'][:120]}"
