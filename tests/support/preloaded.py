"""What the process that servers are forked from imports. None of it may read a server's settings while it loads."""

import gc
import importlib

MODULES = """
    deepagents fastapi filelock genai_prices.data httpcore jinja2 jsonschema langchain_openai langgraph_sdk markdown_it
    mcp openai.resources.chat procrastinate prometheus_client redis.asyncio regex rich.console typer uvicorn uvloop
""".split()  # noqa: SIM905

gc.disable()
for name in MODULES:
    importlib.import_module(name)
gc.freeze()  # a fork's collector would otherwise walk all this, and so copy its pages
gc.enable()
