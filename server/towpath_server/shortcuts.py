"""Work that libraries do for every call of a run, and that the server spares them."""

import functools
import inspect
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, TypeVar

import langsmith
import orjson
from langchain_core.runnables.config import var_child_runnable_config
from langsmith.utils import tracing_is_enabled

T = TypeVar("T")
Hook = Callable[..., Any]


class NodeThreads(ThreadPoolExecutor):
    """The SDK sends each JSON body to a thread. orjson holds the GIL, so that frees the loop for nothing."""

    def submit(self, fn: Callable[..., T], /, *args: Any, **kwargs: Any) -> Future[T]:
        if fn is not orjson.dumps and fn is not orjson.loads:
            return super().submit(fn, *args, **kwargs)
        future: Future[T] = Future()
        try:
            future.set_result(fn(*args, **kwargs))
        except Exception as error:
            future.set_exception(error)
        return future


def traceable_on_demand(**options: Any) -> Callable[[Hook], Hook]:
    """`langsmith.traceable` for middleware hooks, without its task and two thread hops when nothing is traced."""

    def decorate(hook: Hook) -> Hook:
        traced: Hook = langsmith.traceable(**options)(hook)
        if not inspect.iscoroutinefunction(hook):
            return traced

        @functools.wraps(hook)
        async def call(*args: Any, **kwargs: Any) -> Any:
            config: Any = var_child_runnable_config.get() or {}
            tracing = tracing_is_enabled() or langsmith.RunTree.from_runnable_config(config)
            return await (traced if tracing else hook)(*args, **kwargs)

        return call

    return decorate
