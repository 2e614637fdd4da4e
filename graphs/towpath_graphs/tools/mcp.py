"""Tools from the MCP servers that an `mcp.json` names."""

import asyncio
import json
import logging
import os
import re
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from langchain.agents.middleware import AgentMiddleware, ModelRequest, ToolCallRequest
from langchain_core.messages import ToolMessage
from langchain_core.tools import BaseTool
from langgraph.types import Command

from towpath_graphs.runtime.errors import RunFailed
from towpath_store.redaction import redact
from towpath_store.telemetry import RunFailure

logger = logging.getLogger(__name__)

LISTING_SECONDS = 60
TRANSPORTS = {"http": "http", "streamable-http": "http", "streamable_http": "http", "sse": "sse"}
VARIABLE = re.compile(r"\$\{(?:env:)?(\w+)(?::-([^}]*))?\}")


def read_servers(path: Path) -> dict[str, dict[str, Any]]:
    """The file's servers as connections for langchain-mcp-adapters, or `ValueError` with what is wrong."""
    try:
        config = json.loads(path.read_bytes())
        servers = config.get("mcpServers", config.get("servers")) if isinstance(config, dict) else None
        if not isinstance(servers, dict):
            raise ValueError('it has no "mcpServers" object')
        enabled = {
            name: each for name, each in servers.items() if not (isinstance(each, dict) and each.get("disabled"))
        }
        return {name: _connection(name, _expanded(each), path.resolve().parent) for name, each in enabled.items()}
    except (OSError, ValueError) as error:
        raise ValueError(f"{path} cannot be used: {error}") from error


def _connection(name: str, server: Any, folder: Path) -> dict[str, Any]:
    if isinstance(server, dict) and isinstance(server.get("command"), str):
        process = {"command": server["command"], "args": server.get("args", []), "env": server.get("env")}
        return {"transport": "stdio", "cwd": str(folder / server.get("cwd", ".")), **process}
    if isinstance(server, dict) and isinstance(server.get("url"), str):
        if (kind := str(server.get("type", server.get("transport", "http")))) not in TRANSPORTS:
            raise ValueError(f"the server {name!r} has the type {kind!r}; with a url it must be http or sse")
        return {"transport": TRANSPORTS[kind], "url": server["url"], "headers": server.get("headers")}
    raise ValueError(f"the server {name!r} needs a command or a url")


def _expanded(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _expanded(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_expanded(item) for item in value]
    return VARIABLE.sub(_variable, value) if isinstance(value, str) else value


def _variable(found: re.Match[str]) -> str:
    if (value := os.environ.get(found[1], found[2])) is None:
        raise ValueError(f"the variable {found[1]} is not set")
    return value


class McpTools(AgentMiddleware[Any, Any]):
    """Each tool is named `server_tool`, so none can stand in for another.

    The servers are asked when the graph is built. One that is down then is asked again before each model call.
    """

    def __init__(self, path: Path, *, read_only: bool) -> None:
        from towpath_graphs.tools.mcp_sessions import Sessions  # slow to import, and most projects have no use for it

        self._unlisted = read_servers(path)
        self.sessions = Sessions(self._unlisted)
        self._read_only = read_only
        self._found: dict[str, BaseTool] = {}
        with ThreadPoolExecutor(1) as thread:  # the caller may be inside an event loop
            for problem in thread.submit(asyncio.run, self._list()).result():
                logger.warning("%s", problem)
        self.listed = list(self._found.values())

    @property
    def complete(self) -> bool:
        """Whether every server has answered."""
        return not self._unlisted

    def has(self, name: str) -> bool:
        return name in self._found

    async def prepare_request(self, request: ModelRequest[Any]) -> ModelRequest[Any]:
        """The request with the tools of servers that were late. It fails while one is still down."""
        if self._unlisted and (problems := await self._list()):
            raise RunFailed(RunFailure(code="tool_error", message=" ".join(problems), retry="counted"))
        return request.override(tools=[*request.tools, *list(self._found.values())[len(self.listed) :]])

    async def awrap_tool_call(
        self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], Awaitable[ToolMessage | Command[Any]]]
    ) -> ToolMessage | Command[Any]:
        if request.tool is None and self._unlisted:  # a run that resumes at a tool call, after a restart
            await self._list()
        late = self._found.get(request.tool_call["name"]) if request.tool is None else None
        return await handler(request.override(tool=late) if late else request)

    async def _list(self) -> list[str]:
        """Tools are kept in the file's order, whichever server answers first, so that a restart changes no request."""
        servers = dict(self._unlisted)
        answers = await asyncio.gather(*(self._list_one(*server) for server in servers.items()))
        for name, tools in zip(servers, answers, strict=True):
            if not isinstance(tools, str) and name in self._unlisted:
                del self._unlisted[name]
                for tool in tools:
                    self._keep(tool)
        return [problem for problem in answers if isinstance(problem, str)]

    def _keep(self, tool: BaseTool) -> None:
        tool.name = re.sub(r"[^A-Za-z0-9_-]", "_", tool.name)
        while tool.name in self._found:
            tool.name += "_"
        if not self._read_only or (tool.metadata or {}).get("readOnlyHint"):
            self._found[tool.name] = tool

    async def _list_one(self, name: str, connection: Any) -> list[BaseTool] | str:
        """The server's tools, or why it gave none."""
        from langchain_mcp_adapters.tools import load_mcp_tools

        from towpath_graphs.tools.mcp_sessions import root_cause

        try:
            async with asyncio.timeout(LISTING_SECONDS):
                return await load_mcp_tools(
                    None,
                    connection=connection,
                    server_name=name,
                    tool_name_prefix=True,
                    tool_interceptors=[self.sessions.call],
                )
        except Exception as error:
            cause = root_cause(error)
            return redact(f"The MCP server {name!r} did not list its tools: {type(cause).__name__}: {cause}")
