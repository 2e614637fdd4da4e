"""Keeps one session with each MCP server for as long as an agent's run lasts."""

import asyncio
from collections.abc import Mapping
from typing import Any

from langchain_mcp_adapters.interceptors import MCPToolCallRequest
from langchain_mcp_adapters.sessions import create_session
from mcp import ClientSession, McpError
from mcp.types import CallToolRequest, CallToolRequestParams, CallToolResult, ClientRequest

from towpath_graphs.runtime.resources import RunResources
from towpath_graphs.tools.mcp_results import failure, readable

OPENING_SECONDS = 60
SESSION_LOST = frozenset({"Connection closed", "Session terminated"})
"""The client library reports these as if the server had answered with them."""


class Session:
    """A task of its own holds the connection, because the task that opens one must also close it."""

    def __init__(self, connection: Any) -> None:
        self._opened: asyncio.Future[ClientSession] = asyncio.get_running_loop().create_future()
        self._closing = asyncio.Event()
        self._holder = asyncio.create_task(self._hold(connection))

    async def call(self, name: str, arguments: dict[str, Any]) -> CallToolResult:
        """The server's answer. Raises if the connection ends first."""
        sending = asyncio.create_task(self._send(name, arguments))
        try:
            await asyncio.wait([sending, self._holder], return_when=asyncio.FIRST_COMPLETED)
            if sending.done():
                return sending.result()
            cause = None if self._holder.cancelled() else self._holder.exception()
            raise root_cause(cause or ConnectionError("The session has ended."))
        finally:
            sending.cancel()

    async def close(self) -> None:
        self._closing.set()
        if not self._opened.done():
            self._holder.cancel()
        await asyncio.gather(self._holder, return_exceptions=True)

    async def _hold(self, connection: Any) -> None:
        async with create_session(connection) as session:
            await asyncio.wait_for(session.initialize(), OPENING_SECONDS)
            self._opened.set_result(session)
            await self._closing.wait()

    async def _send(self, name: str, arguments: dict[str, Any]) -> CallToolResult:
        session = await asyncio.shield(self._opened)
        # `call_tool` would throw away a result that misses the tool's own output schema.
        request = CallToolRequest(params=CallToolRequestParams(name=name, arguments=arguments))
        try:
            return readable(await session.send_request(ClientRequest(request), CallToolResult))
        except McpError as error:
            if error.error.message in SESSION_LOST:
                raise
            return failure(error.error.message, error.error.data)


class Sessions(RunResources[Session]):
    """Each run's sessions, by server."""

    def __init__(self, connections: Mapping[str, Any]) -> None:
        super().__init__()
        self._connections = dict(connections)

    async def call(self, request: MCPToolCallRequest, handler: Any) -> CallToolResult:
        """Make a tool call in the current run's session. It replaces the adapter's own way of making it."""
        server, shared = request.server_name, self.of_this_run()
        sessions, keep = {} if shared is None else shared, shared is not None
        session = sessions[server] = sessions.get(server) or Session(self._connections[server])
        try:
            return await session.call(request.name, request.args)
        except Exception:
            keep = False
            raise
        finally:
            if not keep and sessions.get(server) is session:
                await sessions.pop(server).close()


def root_cause(error: BaseException) -> BaseException:
    """The client library wraps its errors in groups."""
    return root_cause(error.exceptions[0]) if isinstance(error, BaseExceptionGroup) else error
