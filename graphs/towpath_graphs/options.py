"""The keywords that `create_supervisor` and `create_worker` share."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any, Literal, Self, TypedDict

from deepagents import FilesystemPermission
from deepagents.backends.protocol import BackendProtocol
from langchain.agents.middleware import InterruptOnConfig
from langchain.agents.middleware.context_editing import ContextEdit
from langchain.agents.structured_output import ResponseFormat
from langchain_core.language_models import BaseChatModel
from langgraph.cache.base import BaseCache
from langgraph.store.base import BaseStore
from langgraph.types import Checkpointer

LEAN_WINDOW = 16_384


class AgentOptions(TypedDict, total=False):
    """Towpath's options, and then those that are passed on to `create_deep_agent`.

    None of Towpath's but `permissions` changes the graph's nodes, so a parked job outlives a change to them.

    Attributes:
        summary_model: Writes summaries in place of the agent's model.
        compact_at: The share of the window at which the history is compacted.
        compact_keep: The share of the window that the newest messages keep.
        context_editing: Clear stale tool results. True, or LangChain `ContextEdit`s.
        plan: Give the agent `write_todos`. By default only a supervisor has it.
        memory: The owner's memory. A list adds files of the backend before it.
        skills: Those in `./skills`, then the owner's. A list names other sources in place of `./skills`.
        mcp: The path of an `mcp.json`.
        permissions: deepagents' rules. Their wildcards match dotfiles too.
        backend: Has every path outside the job's folders.
        read_only: Leave only tools that read, and the ones passed in `tools`.
        lean: Few tools and short prompts. "auto" turns it on for a window of up to 16,384 tokens.
    """

    summary_model: str | BaseChatModel | None
    compact_at: float
    compact_keep: float
    context_editing: bool | Sequence[ContextEdit]
    plan: bool | None
    memory: bool | Sequence[str]
    skills: bool | Sequence[str | Path]
    mcp: str | Path | None
    permissions: Sequence[FilesystemPermission] | None
    backend: BackendProtocol | None
    read_only: bool
    lean: bool | Literal["auto"]

    interrupt_on: dict[str, bool | InterruptOnConfig] | None
    response_format: ResponseFormat[Any] | type | dict[str, Any] | None
    state_schema: type | None
    context_schema: type | None
    checkpointer: Checkpointer
    store: BaseStore | None
    cache: BaseCache[Any] | None
    debug: bool
    name: str | None


@dataclass(frozen=True)
class Options:
    """Towpath's own part of `AgentOptions`, checked and with defaults."""

    summary_model: str | BaseChatModel | None = None
    compact_at: float = 0.85
    compact_keep: float = 0.1
    context_editing: bool | Sequence[ContextEdit] = False
    plan: bool | None = None
    memory: bool | Sequence[str] = True
    skills: bool | Sequence[str | Path] = True
    mcp: str | Path | None = None
    permissions: Sequence[FilesystemPermission] | None = None
    backend: BackendProtocol | None = None
    read_only: bool = False
    lean: bool | Literal["auto"] = False

    def __post_init__(self) -> None:
        if not 0 < self.compact_keep < self.compact_at <= 1:
            raise ValueError(
                "compact_keep and compact_at are shares of the window: 0 < compact_keep < compact_at <= 1."
            )
        if self.lean not in (True, False, "auto"):
            raise ValueError(f'lean is True, False or "auto", and not {self.lean!r}.')

    @classmethod
    def split(cls, keywords: AgentOptions) -> tuple[Self, dict[str, Any]]:
        """Towpath's options, and the keywords that are left for `create_deep_agent`."""
        rest: dict[str, Any] = dict(keywords)
        return cls(**{field.name: rest.pop(field.name) for field in fields(cls) if field.name in rest}), rest

    def is_lean(self, window: int) -> bool:
        return window <= LEAN_WINDOW if self.lean == "auto" else bool(self.lean)
