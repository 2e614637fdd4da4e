"""The tool with which the agents of a job that has `web` fetch a page."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import Any

from deepagents import FilesystemPermission
from langchain.agents.middleware import AgentMiddleware, ModelRequest, ToolCallRequest
from langchain_core.messages import ToolMessage
from langchain_core.tools import StructuredTool, ToolException
from langgraph.types import Command

from towpath.models.result import FileInfo
from towpath.settings import WebSettings
from towpath_graphs import prompts
from towpath_graphs._compat import may_read
from towpath_graphs.files.line_numbers import numbered
from towpath_graphs.model.tokens import clip
from towpath_graphs.runtime.context import current_run, job_has_web
from towpath_graphs.tools.read_file import warning_notices
from towpath_graphs.web.download import NotFetched
from towpath_graphs.web.pages import copy_of
from towpath_store.files.job_path import JobPath

FETCH_URL = "fetch_url"
SHOWN_TOKENS = 4_000
SHOWN_SITES = 30


class FetchUrl(AgentMiddleware[Any, Any]):
    """The tool is added to each request and is not one of the graph's, so other jobs see no sign of it."""

    def __init__(self, settings: WebSettings, permissions: list[FilesystemPermission], result_tokens: int) -> None:
        self._settings = settings
        self._may_read = may_read(permissions, JobPath.for_model(f"{JobPath.WEB}/page"))
        self._tokens = min(SHOWN_TOKENS, result_tokens // 2)
        self._tool = StructuredTool.from_function(
            coroutine=self._fetch, name=FETCH_URL, description=prompts.FETCH_URL, handle_tool_error=True
        )

    async def section(self, request: ModelRequest[Any]) -> dict[str, str]:
        """The sites are named here and not in the tool, whose text must not change during a conversation."""
        if not await job_has_web():
            return {}
        entries = self._settings.web_allow
        sites = ", ".join(entries[:SHOWN_SITES]) + (" and more" if entries[SHOWN_SITES:] else "")
        return {"web access": prompts.WEB.format(sites="any public one" if entries == ("*",) else sites or "none now")}

    async def prepare_request(self, request: ModelRequest[Any]) -> ModelRequest[Any]:
        return request.override(tools=[*request.tools, self._tool]) if await job_has_web() else request

    async def awrap_tool_call(
        self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], Awaitable[ToolMessage | Command[Any]]]
    ) -> ToolMessage | Command[Any]:
        is_ours = await job_has_web() and request.tool_call["name"] == FETCH_URL
        return await handler(request.override(tool=self._tool) if is_ours else request)

    async def _fetch(self, url: str, refresh: bool = False) -> str:
        run = await current_run()
        assert run is not None
        files = run.job_store.files
        try:
            if not self._may_read:
                raise NotFetched("you have no permission to read /web/, where pages are kept.")
            info = await copy_of(url, files, self._settings, refresh=refresh)
        except NotFetched as refusal:
            raise ToolException(f"Error: {url[:200]!r} was not fetched: {refusal}") from None
        return await asyncio.to_thread(_beginning, info, await files.text(info.path) or "", self._tokens)


def _beginning(info: FileInfo, text: str, tokens: int) -> str:
    """What the model is told of a copy, with as many of its first lines as fit."""
    path, lines = JobPath.for_model(info.path), text.removesuffix("\n").split("\n")
    heading = prompts.PAGE_KEPT.format(url=info.url, at=info.fetched_at, path=info.path) + warning_notices(info)
    if not text.strip():
        return f"{heading}It has no text. Scripts on a page are not run."
    whole = "".join(numbered(number, line) for number, line in enumerate(lines, 1)).removesuffix("\n")
    if (shown := clip(whole, tokens)) == whole:
        return heading + prompts.file_read(path, whole)
    shown = shown.rpartition("\n")[0] or shown
    last = int(shown.rpartition("\n")[2].partition(":")[0])
    rest = prompts.READ_ON.format(path=path, last=last, total=len(lines)) if last < len(lines) else prompts.LONG_LINE
    return f"{heading}{prompts.file_read(path, shown)}\n{rest}"
