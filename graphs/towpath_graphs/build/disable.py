"""Removes a middleware from a stack that deepagents builds."""

from typing import Any

from langchain.agents.middleware import AgentMiddleware


class Disabled(AgentMiddleware[Any, Any]):
    """Replaces the middleware of its name, and has no hook, tool or state."""

    def __init__(self, name: str) -> None:
        self._name = name

    @property
    def name(self) -> str:
        return self._name
