"""Counts every model call of a run, and sends it through the limiter and the budgets."""

import asyncio
from typing import Any
from uuid import UUID

from langchain_core.messages import AIMessage, ToolCall
from langchain_core.outputs import ChatGeneration, LLMResult

from towpath.settings import ModelSettings
from towpath_graphs.provider.intercept import LimitCalls, loaded_run
from towpath_store.files.job_path import JobPath
from towpath_store.pricing import model_label, price_list, usage_of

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


class Metering(LimitCalls):
    """A callback and not middleware, because summaries, graders and inline subagents call models too.

    Give it to a graph, or to one call: `model.ainvoke(messages, {"callbacks": [metering]})`. Build it once, off the
    event loop, since it reads the settings.
    """

    def __init__(self, settings: ModelSettings | None = None) -> None:
        super().__init__(settings or ModelSettings())
        price_list()  # its first use reads a file

    async def on_chat_model_start(
        self, serialized: Any, messages: Any, *, run_id: UUID, metadata: dict[str, Any] | None = None, **kwargs: Any
    ) -> None:
        if run := loaded_run():
            run.calls[run_id] = (metadata or {}).get("ls_model_name")

    async def on_llm_end(self, response: LLMResult, *, run_id: UUID, **kwargs: Any) -> None:
        url = self.answered_at.pop(run_id, None)
        if not (run := loaded_run()):
            return
        asked_for = run.calls.pop(run_id, None)
        for choice, *_ in filter(None, response.generations):
            if isinstance(choice, ChatGeneration) and isinstance(reply := choice.message, AIMessage):
                answered_by = reply.response_metadata.get("model_name")
                used = usage_of(reply.usage_metadata or {}, asked_for, answered_by, endpoint=url)
                run.report.add_usage(model_label(asked_for, answered_by), used)
                run.report.activity = _activity(reply.tool_calls[0]) if reply.tool_calls else None
        if not run.reports_each_call:
            return
        if run.loop is asyncio.get_running_loop():
            await run.save_report()
        else:  # a synchronous call, from a tool's thread
            run.save_report_soon()


def _activity(call: ToolCall) -> str:
    arguments = {key: str(value).removeprefix(JobPath.model_input(""))[:120] for key, value in call["args"].items()}
    try:
        return DOING[call["name"]].format_map(arguments)
    except KeyError:
        return f"using {call['name'][:120]}"
