"""Checks that a project's graphs load, and that their models and workers answer."""

import asyncio
from collections.abc import Iterator

import httpx
from langgraph.store.memory import InMemoryStore

from towpath.settings import Settings
from towpath_cli.doctor.finding import Finding, cause
from towpath_graphs.model.endings import answer_text
from towpath_graphs.model.resolve import AbsentModel, name_of, resolve_model
from towpath_server import Project, StartupError
from towpath_server._compat import ReadRuntime
from towpath_server.project.graphs import Graphs
from towpath_server.project.loading import load_object
from towpath_store.graph_info import FIELD, KEYWORD, GraphInfo, WorkerSpec, how_to_add
from towpath_store.remote_credentials import REMOTE_CREDENTIALS

MODEL_SECONDS = 60
HOST_SECONDS = 10
GraphInfos = dict[str, GraphInfo | None]
"""By graph. None for a graph that Towpath did not build."""


async def read_graph_infos(project: Project) -> GraphInfos:
    """Import all that the project names, and build each graph. Raises `StartupError`."""
    graphs = Graphs(project)
    for role, reference in {"the HTTP app": project.http.app, "auth": project.auth and project.auth.path}.items():
        if reference:
            load_object(project, reference, role)
    runtime = ReadRuntime(access_context="assistants.read", user=None, store=InMemoryStore())
    graph_infos: GraphInfos = {}
    for name in project.graphs:
        try:
            async with graphs.open(name, {"configurable": {}}, runtime) as graph:
                published = graph.get_input_jsonschema().get("properties", {}).get(FIELD, {}).get(KEYWORD)
        except Exception as error:  # A factory is the project's own code.
            raise StartupError(f"Cannot build the graph '{name}'. {cause(error)}") from error
        graph_infos[name] = GraphInfo.model_validate(published) if published else None
    return graph_infos


def check_models(graph_infos: GraphInfos, *, offline: bool) -> Iterator[Finding]:
    """Call each model that the settings name. One that the project builds in code is only listed."""
    settings = Settings()
    unchecked = {info.model: info for info in graph_infos.values() if info and info.model}
    named = dict.fromkeys(filter(None, (settings.model, settings.worker_model)))
    if not named and not unchecked:
        yield Finding("note", "model", "None is set, so only workers that need none can run. Set TOWPATH_MODEL.")
    for name in named:
        model = resolve_model(name)
        unchecked.pop(name_of(model) or "", None)
        if isinstance(model, AbsentModel):
            yield Finding("problem", "model", model.reason)
        elif offline:
            yield Finding("ok", "model", f"{name} is set up, and was not called.")
        else:
            try:
                answer_text(
                    asyncio.run(asyncio.wait_for(model.ainvoke("Reply with the one word: ready"), MODEL_SECONDS))
                )
                yield Finding("ok", "model", f"{name} answers.")
            except Exception as error:  # Each provider's package has its own errors.
                yield Finding("problem", "model", f"{name} does not answer. {cause(error)}")
    for name, info in unchecked.items():
        if info.model_problem:
            yield Finding("problem", "model", info.model_problem)
        else:
            yield Finding("note", "model", f"{name} is set in the project's code, and was not called.")


def check_workers(graph_infos: GraphInfos, *, offline: bool) -> Iterator[Finding]:
    """Each worker's graph must exist: in this project, or on its remote host."""
    workers = {(worker.name, worker.url): worker for each in graph_infos.values() if each for worker in each.workers}
    for worker in workers.values():
        if worker.url and offline:
            yield Finding("note", "worker", f"{worker.name} at {worker.url} was not called.")
        elif worker.url:
            yield _check_remote(worker, worker.url)
        elif worker.graph_id in graph_infos:
            yield Finding("ok", "worker", f"{worker.name} runs here.")
        else:
            lack = f"{worker.name} needs the graph {worker.graph_id}, which the config lacks."
            yield Finding("problem", "worker", f"{lack} {how_to_add(worker.graph_id)}")


def _check_remote(worker: WorkerSpec, url: str) -> Finding:
    known, who = REMOTE_CREDENTIALS[worker.name, url], f"{worker.name} at {url}"
    try:
        with httpx.Client(base_url=known.url, headers=known.headers, timeout=HOST_SECONDS) as host:
            response = host.post("/assistants/search", json={"graph_id": worker.graph_id, "limit": 1})
            if response.status_code in (401, 403):
                return Finding("problem", "worker", f"{who} refuses the worker's headers ({response.status_code}).")
            listed = response.is_success and response.json()
            if not listed and not host.get(f"/assistants/{worker.graph_id}").is_success:
                return Finding("problem", "worker", f"{who} has no graph named {worker.graph_id}.")
    except (httpx.HTTPError, ValueError) as error:
        return Finding("problem", "worker", f"{who} does not answer. {cause(error)}")
    return Finding("ok", "worker", f"{who} answers.")
