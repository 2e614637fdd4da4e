"""The worker that needs no model: it quotes the passages of its inputs that best match a question."""

import asyncio
import time
from functools import partial
from typing import Any, NotRequired

from langchain_core.messages import AIMessage, HumanMessage
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.graph.state import CompiledStateGraph

from towpath.models.result import Passage
from towpath_graphs.finder.corpus_stats import input_paths, input_texts, job_corpus_stats
from towpath_graphs.finder.passages import best_passages, render_passages
from towpath_graphs.finder.ranking import CorpusStats, rank
from towpath_graphs.finder.tokenizer import question_terms
from towpath_graphs.runtime.context import RunContext, current_run
from towpath_store.files.job_files import JobFiles
from towpath_store.files.job_path import JobPath
from towpath_store.files.text import with_plain_newlines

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
    question = question_terms(asked)
    if run := await current_run():
        found = await _search_share(run, question)
    else:
        found = await asyncio.to_thread(_search_state, state.get("files") or {}, question)
    return {"passages": [passage.model_dump() for passage in found], "messages": [AIMessage(render_passages(found))]}


async def _search_share(run: RunContext, question: list[str]) -> list[Passage]:
    files, report = JobFiles(run.store, run.job_key), partial(_report, run)
    stats = await job_corpus_stats(files, run.job_key, question, report)
    if not stats.document_frequency:
        return []
    share = await input_paths(files) if run.record.inputs is None else run.record.inputs
    best: list[Passage] = []
    async for texts in input_texts(files, share, "searching", report):
        best = best_passages(best + await asyncio.to_thread(rank, texts, question, stats))
    return best


def _search_state(files: dict[str, Any], question: list[str]) -> list[Passage]:
    texts = {
        JobPath.input_name(path): with_plain_newlines(file["content"])
        for path, file in files.items()
        if file and file.get("encoding") != "base64"
    }
    stats = CorpusStats()
    stats.count(texts)
    return rank(texts, question, stats)


async def _report(run: RunContext, activity: str) -> None:
    run.report.activity = activity
    if time.time() - run.report.at >= REPORT_SECONDS:
        await run.save_report()
