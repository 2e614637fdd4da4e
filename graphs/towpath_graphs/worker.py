"""A deep agent that takes a job's tasks."""

from collections.abc import Sequence
from typing import Any

from langchain.agents.middleware import AgentMiddleware
from langchain_core.language_models import BaseChatModel

from towpath_graphs.build.agent import Graph, build_agent
from towpath_graphs.build.stack import AgentStack
from towpath_graphs.model.resolve import resolve_model
from towpath_graphs.model.worker_instructions import WorkerInstructions
from towpath_graphs.options import Options
from towpath_store.graph_info import GraphInfo


def create_worker(
    model: str | BaseChatModel | None = None,
    tools: Sequence[Any] | None = None,
    *,
    context_tokens: int | None = None,
    subagents: Sequence[Any] | None = None,
    middleware: Sequence[AgentMiddleware[Any, Any]] = (),
    **options: Any,
) -> Graph:
    """Build a worker. It reads `/inputs/`, writes in its task's folder, and its last message is its result.

    Args:
        model: A chat model, or `provider:model`.
        tools: Added to the file tools.
        context_tokens: The model's window, in place of what its profile says.
        subagents: Inline subagents for the `task` tool.
        middleware: As for `create_deep_agent`.
        **options: Those of `towpath_graphs.options.Options`. The rest are passed to `create_deep_agent`.
    """
    own, inline = Options.take(options), list(subagents or ())
    if own.read_only and inline:
        raise ValueError("A read-only worker cannot have subagents, since they could write for it.")
    stack = AgentStack(
        resolve_model(model, context_tokens), own, tools, middleware, supervises=False, delegates=bool(inline)
    )
    return build_agent(stack, GraphInfo(), [WorkerInstructions(), *stack.user_middleware], inline, **options)
