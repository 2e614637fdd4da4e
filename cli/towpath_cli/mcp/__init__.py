"""`towpath mcp`: the server's MCP tools on stdio, with local files as inputs and outputs."""
