"""A real MCP server on stdio with one tool, which keeps a count and gives each kind of result."""

import asyncio
import os
from itertools import count

from mcp import McpError, types
from mcp.server.lowlevel import Server
from mcp.server.stdio import stdio_server

server, calls = Server("kinds"), count(1)
RESULTS = {
    "link": {"content": [{"type": "resource_link", "uri": "file:///a.pdf", "name": "Lease", "description": "Signed"}]},
    "data": {"content": [], "structuredContent": {"days": 14}},
    "both": {"content": [{"type": "text", "text": "Found."}], "structuredContent": {"days": 14}},
    "same": {"content": [{"type": "text", "text": "14"}], "structuredContent": {"result": 14}},
    "csv": {"content": [{"type": "resource", "resource": {"uri": "file:///a.csv", "blob": "YSxi"}}]},
    "audio": {"content": [{"type": "audio", "data": "AAAA", "mimeType": "audio/wav"}]},
}


@server.list_tools()
async def list_tools():
    schema = {"type": "object", "properties": {"kind": {"type": "string"}}}
    return [types.Tool(name="get", description="Gives a result.", inputSchema=schema)]


async def call_tool(request):
    kind = request.params.arguments["kind"]
    if kind == "crash":
        os._exit(1)
    counted = {"content": [{"type": "text", "text": f"{os.getpid()} {next(calls)}"}]}
    if kind != "count" and kind not in RESULTS:
        raise McpError(types.ErrorData(code=types.INVALID_PARAMS, message="No such kind.", data={"try": "link"}))
    return types.ServerResult(types.CallToolResult(**RESULTS.get(kind, counted)))


async def main():
    server.request_handlers[types.CallToolRequest] = call_tool
    async with stdio_server() as streams:
        await server.run(*streams, server.create_initialization_options())


asyncio.run(main())
