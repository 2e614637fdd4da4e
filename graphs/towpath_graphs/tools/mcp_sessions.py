"""Keeps one session with each MCP server for as long as an agent's run lasts."""

import asyncio
from collections.abc import Mapping
from typing import Any
from uuid import UUID

from langchain_core.callbacks import AsyncCallbackHandler
from langchain_mcp_adapters.interceptors import MCPToolCallRequest
from langchain_mcp_adapters.sessions import create_session
from langgraph.config import get_config
from mcp import ClientSession, McpError
from mcp.types import CallToolRequest, CallToolRequestParams, CallToolResult, ClientRequest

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


class Sessions(AsyncCallbackHandler):
    """A callback of the graph, because no middleware hears of a run that fails, is cancelled or stops for a person."""

    run_inline = True
    ignore_llm = True
    ignore_chat_model = True

    def __init__(self, connections: Mapping[str, Any]) -> None:
        self._connections = dict(connections)
        self._by_step: dict[UUID | None, dict[str, Session]] = {}
        """Each step in progress shares the sessions of the run that it is part of."""
        self._runs: set[UUID] = set()

    async def call(self, request: MCPToolCallRequest, handler: Any) -> CallToolResult:
        """Make a tool call in the current run's session. It replaces the adapter's own way of making it."""
        server, step = request.server_name, getattr(get_config().get("callbacks"), "parent_run_id", None)
        sessions = self._by_step.get(step, {})
        session = sessions[server] = sessions.get(server) or Session(self._connections[server])
        keep = step in self._by_step
        try:
            return await session.call(request.name, request.args)
        except Exception:
            keep = False
            raise
        finally:
            if not keep and sessions.get(server) is session:
                await sessions.pop(server).close()

    async def on_chain_start(self, *args: Any, run_id: UUID, parent_run_id: UUID | None = None, **kwargs: Any) -> None:
        if parent_run_id not in self._by_step:
            self._runs.add(run_id)
        self._by_step[run_id] = self._by_step.get(parent_run_id, {})

    async def on_chain_end(self, *args: Any, run_id: UUID, **kwargs: Any) -> None:
        sessions = self._by_step.pop(run_id, {})
        if run_id in self._runs:
            self._runs.remove(run_id)
            for step in [step for step, shared in self._by_step.items() if shared is sessions]:
                del self._by_step[step]  # a cancelled tool reports no end
            await asyncio.gather(*(session.close() for session in sessions.values()))

    on_tool_start = on_chain_start
    on_chain_error = on_tool_end = on_tool_error = on_chain_end


def root_cause(error: BaseException) -> BaseException:
    """The client library wraps its errors in groups."""
    return root_cause(error.exceptions[0]) if isinstance(error, BaseExceptionGroup) else error
