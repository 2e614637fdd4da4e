"""The way to the server, which is found or started only when a tool first needs it."""

import asyncio
from collections.abc import AsyncIterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, asynccontextmanager
from typing import Any

from mcp.types import CallToolResult
from pydantic import BaseModel

from towpath import AsyncClient
from towpath._client.base import parsed
from towpath._client.sans_io import Operation, Steps
from towpath_cli.local_server.connection import Connection

LONGEST_CALL = 90
"""`get_job` may wait for 50 seconds."""


class ToolReply(BaseModel):
    result: CallToolResult


class ToolClient(AsyncClient):
    """The job API, and the tools of its MCP endpoint."""

    @Operation
    def call_tool(self, name: str, arguments: dict[str, Any]) -> Steps[CallToolResult]:
        """The endpoint keeps no session, so one request is enough."""
        request = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": name, "arguments": arguments}}
        headers = {"Accept": "application/json, text/event-stream"}
        response = yield from self._call("POST", "/v1/mcp", json=request, headers=headers, timeout=LONGEST_CALL)
        return parsed(ToolReply, response).result


class Link:
    """An assistant starts this command for every session, and most sessions run no job."""

    def __init__(self, connection: Connection) -> None:
        self.connection = connection
        self._entered = False
        self._exits = ExitStack()
        self._thread = ThreadPoolExecutor(1)  # a file lock is released by the thread that took it

    @asynccontextmanager
    async def client(self) -> AsyncIterator[ToolClient]:
        """A temporary server that has died is replaced first."""
        url = await asyncio.get_running_loop().run_in_executor(self._thread, self._address)
        async with ToolClient(url, patience=0, retries=3) as client:
            yield client

    def close(self) -> None:
        """A temporary server ends with the last command that uses it."""
        self._thread.submit(self._exits.close).result()
        self._thread.shutdown()

    def _address(self) -> str:
        if self._entered:
            self.connection.reconnect()
        else:
            self._exits.enter_context(self.connection)
            self._entered = True
        return self.connection.client.url
