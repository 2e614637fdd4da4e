"""A real MCP server: on stdio, or over HTTP on the loopback port that it is given."""

import os
import sys
from pathlib import Path

from mcp.server.fastmcp import Context, FastMCP
from mcp.types import ToolAnnotations

server = FastMCP("stock", host="127.0.0.1", port=int(sys.argv[1]) if sys.argv[1:] else 0, log_level="ERROR")


@server.tool(annotations=ToolAnnotations(readOnlyHint=True))
def count(item: str, context: Context) -> str:
    """Count an item."""
    if item != "rope":
        raise ValueError(f"There is no {item}.")
    request = context.request_context.request
    return f"7 in {request.headers['x-depot'] if request else os.environ['DEPOT']}"


@server.tool()
def order(item: str) -> str:
    """Order an item."""
    Path("ordered").write_text(item)
    return "Ordered."


server.run("streamable-http" if sys.argv[1:] else "stdio")
