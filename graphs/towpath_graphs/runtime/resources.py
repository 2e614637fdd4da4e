"""Holds what stays open for as long as an agent's run lasts, such as a session or a sandbox."""

import asyncio
from typing import Any, Generic, Protocol, TypeVar
from uuid import UUID

from langchain_core.callbacks import AsyncCallbackHandler
from langgraph.config import get_config


class Resource(Protocol):
    async def close(self) -> None: ...


R = TypeVar("R", bound=Resource)


class RunResources(AsyncCallbackHandler, Generic[R]):
    """A callback of the graph, since no middleware is told of a run that fails, is cancelled or stops for a person."""

    run_inline = True
    ignore_llm = True
    ignore_chat_model = True

    def __init__(self) -> None:
        self._by_step: dict[UUID | None, dict[str, R]] = {}
        """Each step in progress shares the resources of the run that it is part of."""
        self._runs: set[UUID] = set()

    def of_this_run(self) -> dict[str, R] | None:
        """What is put in here is closed when the run ends. None if the caller is in no run of the graph."""
        return self._by_step.get(getattr(get_config().get("callbacks"), "parent_run_id", None))

    async def on_chain_start(self, *args: Any, run_id: UUID, parent_run_id: UUID | None = None, **kwargs: Any) -> None:
        if parent_run_id not in self._by_step:
            self._runs.add(run_id)
        self._by_step[run_id] = self._by_step.get(parent_run_id, {})

    async def on_chain_end(self, *args: Any, run_id: UUID, **kwargs: Any) -> None:
        resources = self._by_step.pop(run_id, {})
        if run_id in self._runs:
            self._runs.remove(run_id)
            for step in [step for step, shared in self._by_step.items() if shared is resources]:
                del self._by_step[step]  # a cancelled tool reports no end
            await asyncio.gather(*(resource.close() for resource in resources.values()))

    on_tool_start = on_chain_start
    on_chain_error = on_tool_end = on_tool_error = on_chain_end
