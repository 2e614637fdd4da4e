"""Serves MCP on stdin and stdout until the assistant closes stdin. Nothing else may write to stdout."""

import asyncio
from collections.abc import Sequence
from contextlib import closing
from importlib.metadata import version
from pathlib import Path

from mcp.server.lowlevel import Server
from mcp.server.stdio import stdio_server
from mcp.types import CallToolResult, TextContent, Tool

from towpath_api.mcp.tools import Json, result_of
from towpath_cli.errors import as_failure
from towpath_cli.local_server.connection import Connection
from towpath_cli.mcp.link import Link
from towpath_cli.mcp.shorten import shortened
from towpath_cli.mcp.tools import INSTRUCTIONS, LISTED, call_tool

TEMPORARY = (
    "No standing server is running, so this job runs only while this assistant's session lasts. Then it is stored, "
    "and goes on in the next session that calls a tool, or under `{serve}`."
)


def serve_stdio(connection: Connection, roots: Sequence[Path]) -> None:
    """With `roots`, local paths must lie in one of them."""
    with closing(Link(connection)) as link:
        asyncio.run(_serve(link, roots))


async def _serve(link: Link, roots: Sequence[Path]) -> None:
    server: Server = Server("towpath", version("towpath"), INSTRUCTIONS)

    async def list_tools() -> list[Tool]:
        return LISTED

    async def call(name: str, arguments: Json) -> CallToolResult:
        try:
            return _for_assistant(await call_tool(link, roots, name, arguments), link.connection)
        except Exception as error:
            if (failure := as_failure(error)) is None:
                raise
            return CallToolResult(content=[TextContent(type="text", text=failure.message)], isError=True)

    server.list_tools()(list_tools)  # type: ignore[no-untyped-call]
    server.call_tool(validate_input=False)(call)
    async with stdio_server() as (reading, writing):
        await server.run(reading, writing, server.create_initialization_options())


def _for_assistant(result: CallToolResult, connection: Connection) -> CallToolResult:
    if (answer := result.structuredContent) is None:
        return result
    answer = shortened(answer)
    if connection.temporary and answer.get("status") in ("queued", "running", "needs_input"):
        answer |= {"note": TEMPORARY.format(serve=connection.command("serve"))}
    return result_of(answer, failed=result.isError)
