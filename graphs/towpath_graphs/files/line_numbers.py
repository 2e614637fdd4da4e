"""Numbers the lines of an input as they are read. The stock tool gives only their range, and a citation needs one."""

import re
from collections.abc import Awaitable, Callable
from typing import Any

from langchain.agents.middleware import AgentMiddleware, ToolCallRequest
from langchain_core.messages import ToolMessage
from langgraph.types import Command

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
        if call["name"] != "read_file" or not JobPath.is_input(JobPath.from_model(str(call["args"].get("file_path")))):
            return read
        if not isinstance(read, ToolMessage) or not isinstance(text := read.content, str):
            return read
        if not (header := READ_HEADER.search(text)):
            return read
        lines = enumerate(text[header.end() :].split("\n"), int(header["first"]))
        body = "".join(numbered(number, line) for number, line in lines).removesuffix("\n")
        return read.model_copy(update={"content": text[: header.end()] + body})
