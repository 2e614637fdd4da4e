"""The packaged project's shape, with workers that ask, give structured output or use MCP, and both kinds of fork."""

import asyncio
import os
from functools import cache
from pathlib import Path

from langchain.chat_models import init_chat_model
from pydantic import BaseModel

from towpath_graphs import create_supervisor, create_worker
from towpath_graphs.default import job_model

WORKERS = [
    {"name": "researcher", "description": "Answers one question.", "graph_id": "researcher"},
    {"name": "careful", "description": "Asks before it writes.", "graph_id": "careful"},
    {"name": "shaped", "description": "Answers with data.", "graph_id": "shaped"},
    {"name": "tooled", "description": "Has MCP tools.", "graph_id": "tooled"},
    {"name": "wordy", "description": "Has an MCP tool with a long name.", "graph_id": "wordy"},
    {"name": "twin", "description": "Starts from this conversation.", "graph_id": "twin", "mode": "fork"},
]
INLINE = [{"name": "aside", "description": "An inline fork.", "mode": "fork"}]


class Days(BaseModel):
    days: int


def model_for(name: str | None):
    """The model by name, so that Towpath builds it. With `+stream`, an instance as a user would pass one."""
    plain = (name or "").removesuffix("+stream")
    options = {"streaming": True} if name and plain != name else {}
    if plain.startswith("compatible:"):
        options["base_url"] = os.environ["COMPATIBLE_URL"]
    return init_chat_model(plain.replace("compatible:", "openai:"), **options) if options else name


@cache
def build(kind: str, name: str | None):
    model = model_for(name)
    if kind == "supervisor":
        return create_supervisor(model, WORKERS, subagents=INLINE, any_model=True)
    options = {
        "careful": {"interrupt_on": {"write_file": True}},
        "shaped": {"response_format": Days},
        "tooled": {"mcp": model and Path(__file__).with_name("mcp.json")},
        "wordy": {"mcp": model and Path(__file__).with_name("mcp-long.json")},
    }
    return create_worker(
        model, system_prompt="You answer one question from the files in /inputs/.", **options.get(kind, {})
    )


def factory(kind: str):
    async def graph(config):
        return await asyncio.to_thread(build, kind, job_model(config))

    return graph


supervisor, researcher, careful, shaped = map(factory, ("supervisor", "researcher", "careful", "shaped"))
tooled, wordy = factory("tooled"), factory("wordy")
