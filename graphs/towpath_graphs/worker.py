"""A deep agent that takes a job's tasks."""

from collections.abc import Sequence
from typing import Any, Unpack

from langchain.agents.middleware import AgentMiddleware
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import SystemMessage

from towpath_graphs.build.agent import Graph, build_agent
from towpath_graphs.build.stack import AgentStack
from towpath_graphs.model.resolve import resolve_model
from towpath_graphs.model.worker_instructions import WorkerInstructions
from towpath_graphs.options import AgentOptions, Options
from towpath_store.graph_info import GraphInfo


def create_worker(
    model: str | BaseChatModel | None = None,
    tools: Sequence[Any] | None = None,
    *,
    context_tokens: int | None = None,
    system_prompt: str | SystemMessage | None = None,
    subagents: Sequence[Any] | None = None,
    middleware: Sequence[AgentMiddleware[Any, Any]] = (),
    **options: Unpack[AgentOptions],
) -> Graph:
    """Build a worker. It reads `/inputs/`, writes in its task's folder, and its last message is its result.

    Args:
        model: A chat model, or `provider:model`.
        tools: Added to the file tools.
        context_tokens: The model's window, in place of what its profile says.
        system_prompt: The worker's instructions.
        subagents: Inline subagents for the `task` tool.
        middleware: As for `create_deep_agent`.
        **options: See `AgentOptions`.
    """
    own, rest = Options.split(options)
    inline = list(subagents or ())
    if own.read_only and inline:
        raise ValueError("A read-only worker cannot have subagents, since they could write for it.")
    stack = AgentStack(
        resolve_model(model, context_tokens), own, tools, middleware, supervises=False, delegates=bool(inline)
    )
    added = [WorkerInstructions(), *stack.user_middleware]
    return build_agent(stack, GraphInfo(), added, inline, system_prompt=system_prompt, **rest)
