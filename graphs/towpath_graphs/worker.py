"""A deep agent that takes a job's tasks."""

from collections.abc import Sequence
from typing import Any, Unpack

from langchain.agents.middleware import AgentMiddleware
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import SystemMessage

from towpath_graphs import prompts
from towpath_graphs.build.agent import Graph, build_agent
from towpath_graphs.build.stack import AgentStack
from towpath_graphs.model.resolve import resolve_model
from towpath_graphs.model.worker_instructions import WorkerInstructions
from towpath_graphs.options import AgentOptions, Options
from towpath_graphs.sandbox.choice import Sandboxes, SandboxOption
from towpath_graphs.workspace.instructions import WORKSPACE_FOLDERS
from towpath_store.graph_info import GraphInfo

NOT_WITH_SANDBOX = ("read_only", "permissions", "backend")


def create_worker(
    model: str | BaseChatModel | None = None,
    tools: Sequence[Any] | None = None,
    *,
    sandbox: SandboxOption | None = None,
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
        sandbox: Gives it a workspace and the tool `execute`. `"bubblewrap"`, or a function from a task's id to any
            deepagents sandbox backend.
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
    sandboxes = None if sandbox is None else Sandboxes(sandbox)
    if sandboxes and (clash := next((name for name in NOT_WITH_SANDBOX if getattr(own, name)), None)):
        raise ValueError(f"A worker with a sandbox cannot have {clash}, since its commands would not be bound by it.")
    chat = resolve_model(model, context_tokens)
    stack = AgentStack(chat, own, tools, middleware, supervises=False, delegates=bool(inline), sandboxes=sandboxes)
    added = [WorkerInstructions(WORKSPACE_FOLDERS if sandboxes else prompts.OWN_FOLDER), *stack.user_middleware]
    graph_info = GraphInfo(sandbox=sandboxes.kind if sandboxes else None)
    return build_agent(stack, graph_info, added, inline, system_prompt=system_prompt, **rest)
