"""A project's `langgraph.json` and its graphs."""
