"""The project's graphs: compiled ones, builders and factories, all opened the same way."""

import asyncio
import contextlib
import inspect
from collections.abc import AsyncIterator, Callable
from functools import partial
from typing import Any

from langchain_core.runnables import RunnableConfig
from langchain_core.runnables.config import var_child_runnable_config
from langgraph.graph import StateGraph
from langgraph.pregel import Pregel
from langgraph.runtime import Runtime

from towpath_server._compat import RUNTIME_KEY
from towpath_server.errors import NotFound, StartupError
from towpath_server.project.config import Project
from towpath_server.project.loading import load_object

Graph = Pregel[Any, Any, Any, Any]


class Factory:
    """A function that makes a graph. It may take the run's config, a `ServerRuntime`, both or neither."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function
        self._blocks = not _is_async(function)
        self._wants = [
            (each, want) for each in inspect.signature(function).parameters.values() if (want := _parameter_role(each))
        ]

    async def make(self, stack: contextlib.AsyncExitStack, **offered: Any) -> Graph:
        """Call the function. A context manager stays open until `stack` closes."""
        call = partial(
            self._function,
            *(offered[want] for each, want in self._wants if each.kind is each.POSITIONAL_ONLY),
            **{each.name: offered[want] for each, want in self._wants if each.kind is not each.POSITIONAL_ONLY},
        )
        made = await asyncio.to_thread(call) if self._blocks else call()
        if inspect.isawaitable(made):
            made = await made
        if isinstance(made, contextlib.AbstractAsyncContextManager):
            made = await stack.enter_async_context(made)
        elif isinstance(made, contextlib.AbstractContextManager):
            made = stack.enter_context(made)
        return _compiled(made)


class Graphs:
    """Every graph of the project, by its id."""

    def __init__(self, project: Project) -> None:
        self._sources = {name: _load(project, name) for name in project.graphs}

    def __contains__(self, graph_id: object) -> bool:
        return graph_id in self._sources

    @contextlib.asynccontextmanager
    async def open(self, graph_id: str, config: RunnableConfig, runtime: Any) -> AsyncIterator[Graph]:
        """The graph for one run or one read."""
        source = self._sources.get(graph_id)
        if source is None:
            raise NotFound("Graph", graph_id)
        if not isinstance(source, Factory):
            yield source
            return
        async with contextlib.AsyncExitStack() as stack:
            ambient = config["configurable"] | {RUNTIME_KEY: Runtime(store=runtime.store)}
            token = var_child_runnable_config.set({**config, "configurable": ambient})  # for `get_store()`
            try:
                graph = await source.make(stack, config=config, runtime=runtime)
            finally:
                var_child_runnable_config.reset(token)
            yield graph


def _parameter_role(parameter: inspect.Parameter) -> str | None:
    """What a factory's parameter is for, by its name or its type. One with a default may be for something else."""
    kind = str(parameter.annotation)
    if parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD):
        return None
    if parameter.name == "runtime" or "Runtime" in kind:
        return "runtime"
    is_config = parameter.name == "config" or "RunnableConfig" in kind or parameter.default is parameter.empty
    return "config" if is_config else None


def _is_async(function: Callable[..., Any]) -> bool:
    inner = inspect.unwrap(function)
    return inspect.iscoroutinefunction(inner) or inspect.isasyncgenfunction(inner)


def _load(project: Project, name: str) -> Graph | Factory:
    found = load_object(project, project.graphs[name].path, f"the graph '{name}'")
    try:
        return Factory(found) if callable(found) and not isinstance(found, Pregel) else _compiled(found)
    except (TypeError, ValueError) as error:
        raise StartupError(f"Cannot load the graph '{name}': {error}") from error


def _compiled(found: object) -> Graph:
    if isinstance(found, StateGraph):
        return found.compile()
    if not isinstance(found, Pregel):
        raise TypeError(f"expected a graph, a builder or a function that makes one, not {type(found).__name__}")
    return found if found.checkpointer is None else found.copy({"checkpointer": None})
