"""Numbers the lines of an input or a web page, since a citation needs one. The stock tool gives only their range."""

import re
from collections.abc import Awaitable, Callable
from typing import Any

from langchain.agents.middleware import AgentMiddleware, ToolCallRequest
from langchain_core.messages import ToolMessage
from langgraph.types import Command

from towpath_graphs.runtime.context import current_run
from towpath_store.files.job_path import JobPath

READ_HEADER = re.compile(r"^@@ lines (?P<first>\d+)-(?P<last>\d+)(?: of (?P<total>\d+))?.* @@\n", re.MULTILINE)


def numbered(number: int, line: str) -> str:
    """A blank line is left out. A converted document has many, and the numbers show where they are."""
    return f"{number}: {line}\n" if line.strip() else ""


class LineNumbers(AgentMiddleware[Any, Any]):
    """Other files are left as they are, since the agent may edit them."""

    async def awrap_tool_call(
        self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], Awaitable[ToolMessage | Command[Any]]]
    ) -> ToolMessage | Command[Any]:
        call, read = request.tool_call, await handler(request)
        if call["name"] != "read_file" or not isinstance(read, ToolMessage):
            return read
        path = JobPath.from_model(str(call["args"].get("file_path")))
        if not (JobPath.is_input(path) or await _is_fetched(path)):
            return read
        if isinstance(read.content, str):
            return read.model_copy(update={"content": _with_numbers(read.content)})
        blocks = [
            block | {"text": _with_numbers(block["text"])} if isinstance(block, dict) and "text" in block else block
            for block in read.content
        ]
        return read.model_copy(update={"content": blocks})


async def _is_fetched(path: str) -> bool:
    """A user's backend may have a folder of that name too."""
    return bool(JobPath.is_web(path) and (run := await current_run()) and await run.job_store.files.info(path))


def _with_numbers(text: str) -> str:
    if not (header := READ_HEADER.search(text)):
        return text
    lines = enumerate(text[header.end() :].split("\n"), int(header["first"]))
    return text[: header.end()] + "".join(numbered(number, line) for number, line in lines).removesuffix("\n")
