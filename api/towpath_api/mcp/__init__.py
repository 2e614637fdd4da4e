"""The MCP endpoint. It keeps no session, so any replica answers any request."""
