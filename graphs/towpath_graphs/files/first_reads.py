"""A planned task starts with its files already read, which saves a model call and leaves a small model no choice.

The reads are stored and run as calls of `read_file`, so permissions and the user's middleware apply to them. The model
is sent their results as text, because providers refuse a tool call that lacks the model's own reasoning.
"""

import asyncio
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import Any, NamedTuple

from deepagents import FilesystemPermission
from langchain.agents.middleware import AgentMiddleware, ModelRequest, ModelResponse
from langchain_core.messages import AIMessage, AnyMessage, HumanMessage, ToolCall, ToolMessage

from towpath.models.result import FileInfo
from towpath_graphs import prompts
from towpath_graphs._compat import may_read
from towpath_graphs.files.access import FileAccess
from towpath_graphs.files.job_backend import IMAGES
from towpath_graphs.files.line_numbers import READ_HEADER, numbered
from towpath_graphs.model.resolve import reply_tokens, window_of
from towpath_graphs.model.retry_replies import Handler
from towpath_graphs.model.tokens import CHARS_PER_TOKEN, message_tokens, text_tokens, tool_tokens
from towpath_graphs.runtime.context import RunContext, current_run, inline_name
from towpath_store.commands import planned_task_id
from towpath_store.files.job_path import JobPath

MARK = "towpath_first_reads"
"""The key of `response_metadata` on the message of tool calls that Towpath wrote in the model's place."""
MOST_FILES = 20
MOST_BYTES_UNASSIGNED = 2**21
"""A task that was assigned no files has all of the job's. Past this size, they are not opened to see if they fit."""
LEAST_TOKENS, MOST_TOKENS = 12_000, 50_000
"""Half of the window goes to the files, within these bounds, and never so much that a compaction is due."""
BEGINNING_TOKENS = 7_000
"""The most that is spent on a file that does not fit."""
CALL_TOKENS = 65
HEADER_CHARS = 100


class Read(NamedTuple):
    offset: int
    limit: int
    tokens: int


class FirstReads(AgentMiddleware[Any, Any]):
    """Makes a task's first tool calls. `result_tokens` is the most that one call of `read_file` returns."""

    def __init__(self, permissions: Sequence[FilesystemPermission], compact_at: float, result_tokens: int) -> None:
        self._permissions = permissions
        self._compact_at = compact_at
        self._result_chars = result_tokens * CHARS_PER_TOKEN - HEADER_CHARS

    async def awrap_model_call(self, request: ModelRequest[Any], handler: Handler) -> ModelResponse[Any]:
        can_read = any(getattr(tool, "name", None) == "read_file" for tool in request.tools)
        is_first = can_read and len(request.state["messages"]) == 1 and not inline_name()
        if is_first and (run := await current_run()) and (calls := await self._calls(run, self._room(request))):
            return ModelResponse([AIMessage("", tool_calls=calls, response_metadata={MARK: True})])
        return await handler(request)

    def _room(self, request: ModelRequest[Any]) -> int:
        window = window_of(request.model)
        usable = max(window - reply_tokens(request.model), window // 2)
        used = tool_tokens(request.tools) + message_tokens(filter(None, [request.system_message, *request.messages]))
        free = int(min(window * self._compact_at, usable * 0.9)) - used - CALL_TOKENS
        return min(free, max(window // 2, LEAST_TOKENS), MOST_TOKENS)

    async def _calls(self, run: RunContext, room: int) -> list[ToolCall]:
        view = FileAccess(run)
        paths = [
            info.path
            for info in await _files_of(view)
            if not info.path.lower().endswith(IMAGES) and may_read(self._permissions, f"/{info.path}")
        ]
        texts = await view.files.texts(paths) if paths else {}
        # A file that has no text is read too, so that the model is told why.
        texts = {path: texts.get(path, "") for path in paths}
        reads = await asyncio.to_thread(plan_reads, texts, room, self._result_chars, all_or_none=view.share is None)
        arguments = [
            {"file_path": f"/{path}", "offset": read.offset, "limit": read.limit}
            for path in paths
            for read in reads.get(path, ())
        ]
        return [ToolCall(name="read_file", args=args, id=f"first{n:04}") for n, args in enumerate(arguments)]


async def _files_of(view: FileAccess) -> list[FileInfo]:
    record = view.run.record
    if view.share is not None:
        paths = sorted(view.share) if len(view.share) <= MOST_FILES else []
        return [info for path in paths if (info := await view.info(path))]
    if not record.parent or record.id != planned_task_id(record.parent, record.index):
        return []
    found = await view.files.listing(JobPath.INPUTS)
    return found if len(found) <= MOST_FILES and sum(info.size for info in found) <= MOST_BYTES_UNASSIGNED else []


def plan_reads(texts: dict[str, str], room: int, result_chars: int, *, all_or_none: bool) -> dict[str, list[Read]]:
    """The reads of each file, within `room` tokens. Long files share what the short ones leave."""
    lines = {path: text.removesuffix("\n").split("\n") for path, text in texts.items()}
    planned = {}
    for done, path in enumerate(sorted(texts, key=lambda path: len(texts[path]))):
        later = len(texts) - done
        reads = list(_reads(lines[path], room // later, result_chars, path))
        if sum(read.limit for read in reads) < len(lines[path]):
            if all_or_none:
                return {}
            reads = list(_reads(lines[path], min(room // later, BEGINNING_TOKENS), result_chars, path))
        planned[path] = reads
        room -= sum(read.tokens for read in reads)
    return planned


def _reads(lines: list[str], room: int, result_chars: int, path: str) -> Iterator[Read]:
    """As many whole lines as fit in `room`, in calls whose results are not cut short."""
    offset, call_tokens = 0, CALL_TOKENS + text_tokens(path)
    while offset < len(lines):
        end, chars, tokens = offset, 0, call_tokens
        while end < len(lines):
            chars += len(lines[end]) + 1
            if chars > result_chars or tokens + (cost := text_tokens(numbered(end + 1, lines[end]))) > room:
                break
            end, tokens = end + 1, tokens + cost
        if end == offset:
            return
        yield Read(offset, end - offset, tokens)
        offset, room = end, room - tokens


def with_reads_as_text(messages: Sequence[AnyMessage]) -> list[AnyMessage]:
    """The messages with the first reads as one text, ahead of the task: a model answers best what it read last."""
    at = next((at for at, message in enumerate(messages) if message.response_metadata.get(MARK)), None)
    if at is None or not isinstance(turn := messages[at], AIMessage):
        return list(messages)
    end = next((n for n in range(at + 1, len(messages)) if not isinstance(messages[n], ToolMessage)), len(messages))
    results = {each.tool_call_id: each.text for each in messages[at + 1 : end] if isinstance(each, ToolMessage)}
    files = [
        _file_text(path, [results.get(call["id"] or "", "") for call in calls])
        for path, calls in groupby(turn.tool_calls, key=lambda call: str(call["args"].get("file_path")))
    ]
    return [HumanMessage(prompts.files_read(files)), *messages[:at], *messages[end:]]


def _file_text(path: str, results: list[str]) -> str:
    headers = [READ_HEADER.search(result) for result in results]
    text = "\n".join(READ_HEADER.sub("", result, count=1) for result in results)
    if (last := headers[-1]) and last["total"] and int(last["last"]) < int(last["total"]):
        return prompts.file_read(path, text) + "\n" + prompts.READ_ON.format(path=path, **last.groupdict())
    return prompts.file_read(path, text)
