"""What a graph says about itself. It travels in the graph's input schema, which every host serves."""

from typing import Literal

from pydantic import BaseModel, Field

FIELD = "towpath"
"""The property of the input schema that carries the `GraphInfo`, under `KEYWORD`."""
KEYWORD = "x-towpath"
CODER = "coder"


class WorkerSpec(BaseModel):
    """A worker that a supervisor can give tasks to."""

    name: str
    description: str
    graph_id: str
    url: str | None = None
    update_strategy: Literal["interrupt", "enqueue"] = "interrupt"


class GraphInfo(BaseModel):
    """A graph's model, tools and workers."""

    model: str | None = None
    model_problem: str | None = Field(None, description="Why the model cannot be called, such as a missing key.")
    map_model: str | None = Field(default=None, description="The model that answers a map's items.")
    map_model_problem: str | None = None
    any_model: bool = Field(False, description="Whether a job may choose its own model.")
    sandbox: str | None = Field(None, description="`bubblewrap` or `custom`. A supervisor runs a job's `check` in it.")
    web_sites: list[str] = Field(default_factory=list, description="What it may fetch in a job that has `web`.")
    tools: list[str] = Field(default_factory=list)
    own_tools: bool = Field(default=False, description="Whether it has tools that could call `read_bytes`.")
    workers: list[WorkerSpec] = Field(default_factory=list)


def how_to_add(graph_id: str) -> str:
    """What to do about a graph that a project lacks. A `langgraph.json` from before the sandbox has no coder."""
    target = "towpath_graphs.default:coder" if graph_id == CODER else "FILE.py:NAME"
    return f'Add "{graph_id}": "{target}" to "graphs" in langgraph.json, and start the server again.'
