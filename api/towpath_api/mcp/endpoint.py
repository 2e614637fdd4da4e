"""Answers one POST, by the revision of MCP that it names."""

import logging
from importlib.metadata import version

import anyio
from fastapi import Request, Response
from mcp.server.lowlevel import Server
from mcp.server.streamable_http import StreamableHTTPServerTransport
from mcp.shared.version import SUPPORTED_PROTOCOL_VERSIONS
from mcp.types import CallToolResult, Tool
from starlette.types import Message, Receive, Scope, Send

from towpath_api.mcp import revision_2026_07
from towpath_api.mcp.tools import INSTRUCTIONS, Json, McpCaller, call_tool

VERSION = version("towpath")
logging.getLogger("mcp.server").setLevel(logging.WARNING)  # it logs two lines for each request


async def respond(request: Request, caller: McpCaller) -> Response:
    body, revision = await request.body(), request.headers.get("mcp-protocol-version")
    if revision is None or revision in SUPPORTED_PROTOCOL_VERSIONS:
        return SdkResponse(_server(caller), body)
    return await revision_2026_07.respond(body, request.headers, caller, VERSION)


def _server(caller: McpCaller) -> Server:
    """One for each request, so that it can act as no other owner."""
    server: Server = Server("towpath", VERSION, INSTRUCTIONS)

    async def list_tools() -> list[Tool]:
        return caller.tools

    async def call(name: str, arguments: Json) -> CallToolResult:
        return await call_tool(caller, name, arguments)

    server.list_tools()(list_tools)  # type: ignore[no-untyped-call]
    server.call_tool(validate_input=False)(call)
    return server


class SdkResponse(Response):
    """Whatever the SDK's transport answers to a body that has already been read."""

    def __init__(self, server: Server, request_body: bytes) -> None:
        super().__init__()
        self._server = server
        self._unread: list[Message] = [{"type": "http.request", "body": request_body}]

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def replay() -> Message:
            return self._unread.pop() if self._unread else await receive()

        transport = StreamableHTTPServerTransport(None, is_json_response_enabled=True)
        options = self._server.create_initialization_options()
        async with transport.connect() as (reading, writing), anyio.create_task_group() as group:
            group.start_soon(lambda: self._server.run(reading, writing, options, stateless=True))
            await transport.handle_request(scope, replay, send)
            await transport.terminate()
