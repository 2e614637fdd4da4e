"""The `search` tool: the passages of the inputs that best match some words."""

import asyncio
from collections.abc import Iterable

from langchain.tools import ToolRuntime
from langchain_core.tools import BaseTool, StructuredTool, ToolException
from pydantic import BaseModel

from towpath.models.result import Passage
from towpath_graphs import prompts
from towpath_graphs._compat import FileTools
from towpath_graphs.files.access import FileAccess
from towpath_graphs.files.line_numbers import numbered
from towpath_graphs.model.tokens import text_tokens
from towpath_graphs.runtime.context import current_run
from towpath_graphs.search.inputs import search_inputs, search_texts, state_texts
from towpath_graphs.tools.grep import readable_path, unread_note
from towpath_store.files.job_path import JobPath

NAME = "search"
PASSAGES = 8
INPUTS = JobPath.for_model(JobPath.INPUTS)


class SearchArguments(BaseModel):
    query: str
    path: str | None = None


def search_tool(owner: FileTools, tokens: int) -> BaseTool:
    async def search(query: str, runtime: ToolRuntime, path: str | None = None) -> str:
        folder = readable_path(owner, path if path and path.strip("/.") else INPUTS)
        unread: list[str] = []
        if run := await current_run():
            view = FileAccess(run)
            problems = {JobPath.for_model(info.path): info.problem for info in await view.under(JobPath.INPUTS)}
            paths = await asyncio.to_thread(_searched, owner, problems, folder)
            unread = [each for each in paths if problems[each]]
            names = [JobPath.input_name(each) for each in paths]
            found = await search_inputs(view.files, query, names, PASSAGES)
        else:
            texts = state_texts(runtime.state.get("files") or {})
            paths = _searched(owner, texts, folder)
            named = {JobPath.input_name(each): texts[each] for each in paths}
            found = await asyncio.to_thread(search_texts, named, query, PASSAGES)
        parts = _within([_shown(passage) for passage in found], tokens) or ["No passage matches."]
        return "\n".join([*parts, *([unread_note(unread)] if unread else [])])

    return StructuredTool(
        name=NAME,
        description=prompts.FILE_TOOLS[NAME],
        args_schema=SearchArguments,
        coroutine=search,
        handle_tool_error=True,
    )


def _searched(owner: FileTools, paths: Iterable[str], folder: str) -> list[str]:
    """A search asks nobody for approval, so it leaves out the files that need one."""
    prefix = folder.rstrip("/") + "/"
    inside = [path for path in paths if f"{path}/".startswith(prefix) and path.startswith(f"{INPUTS}/")]
    if not (allowed := [path for path in inside if owner.may_read(path)]):
        raise ToolException(f"Error: {folder} has no input that you may search. search covers {INPUTS}/ only.")
    return allowed


def _shown(passage: Passage) -> str:
    lines = "".join(numbered(*line) for line in enumerate(passage.quote.split("\n"), passage.line))
    return f"{INPUTS}/{passage.path}{f' (page {passage.page})' if passage.page else ''}\n{lines}"


def _within(parts: list[str], tokens: int) -> list[str]:
    while len(parts) > 1 and sum(map(text_tokens, parts)) > tokens:
        parts = parts[:-1]
    return parts
