"""The graphs of the packaged project. Those with a model are factories, so that a job can choose its model."""

import asyncio
from functools import lru_cache
from pathlib import Path

from deepagents import AsyncSubAgent
from langchain_core.language_models import BaseChatModel
from langchain_core.runnables import RunnableConfig

from towpath.settings import ModelSettings, SandboxSettings
from towpath_graphs import prompts
from towpath_graphs.build.agent import Graph
from towpath_graphs.finder.graph import create_finder
from towpath_graphs.model.resolve import resolve_model, window_of
from towpath_graphs.options import LEAN_WINDOW
from towpath_graphs.supervisor import create_supervisor
from towpath_graphs.worker import create_worker
from towpath_store.run_credentials import CONFIG_KEY

__all__ = ["CODER", "WORKERS", "coder", "finder", "job_model", "researcher", "supervisor", "writer"]

WORKERS: list[AsyncSubAgent] = [
    {
        "name": "researcher",
        "description": "Reads and searches the input files, and answers with path:line citations.",
        "graph_id": "researcher",
    },
    {
        "name": "writer",
        "description": "Turns findings into a document. Name the files in /tasks/ that it should start from.",
        "graph_id": "writer",
    },
    {
        "name": "finder",
        "description": "Keyword search that uses no model. Give it just the question; it quotes the best passages.",
        "graph_id": "finder",
    },
]

CODER: AsyncSubAgent = {
    "name": "coder",
    "description": (
        "Runs commands on a copy of the inputs: changes code, runs tests, computes from data, makes charts and other "
        "files. Its changes are delivered as one patch. To deliver a file that it saved, list its /tasks/ path."
    ),
    "graph_id": "coder",
}
"""It joins `WORKERS` when `TOWPATH_SANDBOX` is set."""

finder = create_finder()


def job_model(config: RunnableConfig) -> str | None:
    """The model that the run's job asked for, if it asked for one."""
    model: str | None = (config.get("configurable", {}).get(CONFIG_KEY) or {}).get("model")
    return model


async def supervisor(config: RunnableConfig) -> Graph:
    return await asyncio.to_thread(_supervisor, job_model(config))


async def researcher(config: RunnableConfig) -> Graph:
    return await asyncio.to_thread(_researcher, job_model(config))


async def writer(config: RunnableConfig) -> Graph:
    return await asyncio.to_thread(_writer, job_model(config))


async def coder(config: RunnableConfig) -> Graph:
    return await asyncio.to_thread(_coder, job_model(config))


@lru_cache(maxsize=16)
def _supervisor(chosen: str | None) -> Graph:
    workers = [*WORKERS, CODER] if SandboxSettings().sandbox else WORKERS
    settings = ModelSettings()
    map_model = None if chosen else settings.worker_model
    return create_supervisor(chosen or settings.model, workers, map_model=map_model, any_model=True, lean="auto")


@lru_cache(maxsize=16)
def _researcher(chosen: str | None) -> Graph:
    model = _worker_model(chosen)
    lean = window_of(model) <= LEAN_WINDOW
    prompt = prompts.LEAN_RESEARCHER if lean else prompts.RESEARCHER
    return create_worker(model, system_prompt=prompt, lean=lean, read_only=lean, mcp=_mcp_file())


@lru_cache(maxsize=16)
def _writer(chosen: str | None) -> Graph:
    return create_worker(_worker_model(chosen), system_prompt=prompts.WRITER, lean="auto", mcp=_mcp_file())


@lru_cache(maxsize=16)
def _coder(chosen: str | None) -> Graph:
    """With the sandbox off it still loads, since the packaged project names it, and has no way to run a command."""
    model, sandbox = _worker_model(chosen), SandboxSettings().sandbox
    return create_worker(model, sandbox=sandbox, system_prompt=prompts.CODER, lean="auto", mcp=_mcp_file())


def _worker_model(chosen: str | None) -> BaseChatModel:
    settings = ModelSettings()
    return resolve_model(chosen or settings.worker_model or settings.model)


def _mcp_file() -> Path | None:
    return path if (path := Path("mcp.json")).is_file() else None
