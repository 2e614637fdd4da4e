"""Tells a supervisor which tools its workers have, so that it gives none a task that it cannot do."""

from typing import Any

from langchain.agents.middleware import ModelRequest

from towpath_graphs import prompts
from towpath_graphs.model.resolve import window_of
from towpath_graphs.model.tokens import clip
from towpath_graphs.runtime.context import current_run, inline_name

SHARE_OF_WINDOW = 0.05


async def worker_tools_section(request: ModelRequest[Any]) -> dict[str, str]:
    """Only the API can ask other graphs for their tools, and it stores them with the job."""
    if inline_name() or not (run := await current_run()):
        return {}
    stored = await run.job_store.worker_tools()
    workers_by_tools: dict[str, list[str]] = {}
    for worker, tools in sorted(stored.items()):
        workers_by_tools.setdefault(", ".join(tools), []).append(worker)
    if not workers_by_tools:
        return {}
    room = int(window_of(request.model) * SHARE_OF_WINDOW) // len(workers_by_tools)
    lines = [f"- {', '.join(workers)}: {_within(tools, room)}" for tools, workers in workers_by_tools.items()]
    return {"worker tools": "\n".join([prompts.WORKER_TOOLS, *lines])}


def _within(tools: str, tokens: int) -> str:
    kept = clip(tools, tokens)
    return tools if kept == tools else f"{kept.rpartition(', ')[0]} and more"
