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
        if not isinstance(read, ToolMessage):
            return read
        if isinstance(read.content, str):
            return read.model_copy(update={"content": _with_numbers(read.content)})
        blocks = [
            block | {"text": _with_numbers(block["text"])} if isinstance(block, dict) and "text" in block else block
            for block in read.content
        ]
        return read.model_copy(update={"content": blocks})


def _with_numbers(text: str) -> str:
    if not (header := READ_HEADER.search(text)):
        return text
    lines = enumerate(text[header.end() :].split("\n"), int(header["first"]))
    return text[: header.end()] + "".join(numbered(number, line) for number, line in lines).removesuffix("\n")
