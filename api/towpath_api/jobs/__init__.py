"""What an owner can do with jobs. The routes, the pages and MCP all call `Jobs`."""
