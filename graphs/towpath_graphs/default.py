"""The graphs of the packaged project. The three with a model are factories, so that a job can choose its model."""

import asyncio
from functools import lru_cache

from deepagents import AsyncSubAgent
from langchain_core.runnables import RunnableConfig

from towpath.records.reports import CONFIG_KEY
from towpath.settings import Settings
from towpath_graphs import prompts
from towpath_graphs.assembly import Graph
from towpath_graphs.finder import create_finder
from towpath_graphs.supervisor import create_supervisor
from towpath_graphs.worker import create_worker

__all__ = ["WORKERS", "finder", "job_model", "researcher", "supervisor", "writer"]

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

finder = create_finder()


def job_model(config: RunnableConfig) -> str | None:
    """The model that the run's job asked for, if it asked for one."""
    model: str | None = (config.get("configurable", {}).get(CONFIG_KEY) or {}).get("model")
    return model


async def supervisor(config: RunnableConfig) -> Graph:
    return await asyncio.to_thread(_supervisor, job_model(config))


async def researcher(config: RunnableConfig) -> Graph:
    return await asyncio.to_thread(_worker, job_model(config), prompts.RESEARCHER)


async def writer(config: RunnableConfig) -> Graph:
    return await asyncio.to_thread(_worker, job_model(config), prompts.WRITER)


@lru_cache(maxsize=16)
def _supervisor(chosen: str | None) -> Graph:
    return create_supervisor(chosen or Settings().model, WORKERS, any_model=True)


@lru_cache(maxsize=32)
def _worker(chosen: str | None, prompt: str) -> Graph:
    settings = Settings()
    return create_worker(chosen or settings.worker_model or settings.model, system_prompt=prompt)
