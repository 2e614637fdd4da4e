"""The worker that needs no model: it quotes the passages of its inputs that best match a question."""

import asyncio
import time
from functools import partial
from typing import Any, NotRequired

from langchain_core.messages import AIMessage, HumanMessage
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.graph.state import CompiledStateGraph

from towpath_graphs.finder.passages import BEST, render_passages
from towpath_graphs.runtime.context import RunContext, current_run
from towpath_graphs.search.inputs import search_inputs, search_texts, state_texts
from towpath_store.files.job_files import JobFiles
from towpath_store.files.job_path import JobPath

REPORT_SECONDS = 1.0


class FinderState(MessagesState):
    """`files` are the inputs outside a job, in deepagents' shape. `passages` are `Passage` dicts, best first."""

    files: NotRequired[dict[str, Any]]
    passages: NotRequired[list[dict[str, Any]]]


def create_finder() -> CompiledStateGraph[FinderState, None, FinderState, FinderState]:
    """Build the finder. The last user message is the question."""
    return StateGraph(FinderState).add_node("find", _find).add_edge(START, "find").compile(name="finder")


async def _find(state: FinderState) -> dict[str, Any]:
    asked = next((message.text for message in reversed(state["messages"]) if isinstance(message, HumanMessage)), "")
    if run := await current_run():
        files = JobFiles(run.store, run.job_key)
        found = await search_inputs(files, asked, run.record.inputs, BEST, partial(_report, run))
    else:
        texts = {JobPath.input_name(path): text for path, text in state_texts(state.get("files") or {}).items()}
        found = await asyncio.to_thread(search_texts, texts, asked, BEST)
    return {"passages": [passage.model_dump() for passage in found], "messages": [AIMessage(render_passages(found))]}


async def _report(run: RunContext, activity: str) -> None:
    run.report.activity = activity
    if time.time() - run.report.at >= REPORT_SECONDS:
        await run.save_report()
