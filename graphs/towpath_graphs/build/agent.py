"""Builds the deep agent that a supervisor or a worker is.

`create_deep_agent` puts a middleware in the place of the stock one with the same name, and any other after the stock
ones. So five of Towpath's take a stock name. From the outermost, the stack is:

    FileTools               as FilesystemMiddleware
    SubAgentMiddleware
    RecordFailures          as the parent notifier
    CompactionMiddleware    as SummarizationMiddleware
    PatchToolCallsMiddleware
    TaskTracking            as AsyncSubAgentMiddleware, in a supervisor
    Towpath's other middleware and the user's, in the order given
    a harness profile's middleware, prompt caching and approvals
    FinalRequest            as UnsupportedContentMiddleware

Passing this list to LangChain's `create_agent` would need no borrowed names. But Towpath would then have to repeat
what deepagents does with private functions: harness profiles, each subagent's stack, and the approvals that
permissions ask for. `TaskTracking` would keep its name anyway, because node names are stored.
"""

from collections.abc import Sequence
from typing import Any, cast

from deepagents import GeneralPurposeSubagentProfile, create_deep_agent
from deepagents.middleware.subagents import GENERAL_PURPOSE_SUBAGENT
from langgraph.graph.state import CompiledStateGraph
from langgraph.prebuilt import ToolNode

from towpath_graphs import prompts
from towpath_graphs._compat import harness_profile
from towpath_graphs.build.disable import Disabled
from towpath_graphs.build.final_request import FinalRequest
from towpath_graphs.build.graph_info import PublishGraphInfo
from towpath_graphs.build.stack import AgentStack, Middleware
from towpath_graphs.failures import RecordFailures
from towpath_graphs.files.line_numbers import LineNumbers
from towpath_graphs.files.permissions import rules_of
from towpath_graphs.model.resolve import name_of, problem_of, resolve_model
from towpath_graphs.model.retry_replies import RetryBadReplies
from towpath_graphs.provider.metering import Metering
from towpath_store.graph_info import GraphInfo

Graph = CompiledStateGraph[Any, Any, Any, Any]

INHERITED = frozenset(
    {"FilesystemMiddleware", "SummarizationMiddleware", "PatchToolCallsMiddleware", "AnthropicPromptCachingMiddleware"}
)
"""The middleware that deepagents' general-purpose subagent takes from its parent."""


def build_agent(
    agent_stack: AgentStack,
    graph_info: GraphInfo,
    middleware: Sequence[Middleware],
    subagents: Sequence[Any],
    own_only: Sequence[Middleware] = (),
    **options: Any,
) -> Graph:
    """Build a deep agent on the job's files that meters its model calls and reports its failures.

    An inline fork inherits its parent's middleware, but for `own_only`.
    """
    publisher, model = PublishGraphInfo(graph_info), agent_stack.model
    stack = [RecordFailures(), publisher, *agent_stack.middleware, *middleware]
    specs = [_subagent(spec, agent_stack, [publisher, *own_only]) for spec in subagents]
    graph = create_deep_agent(
        model=model,
        tools=agent_stack.tools,
        backend=agent_stack.backend,
        permissions=agent_stack.permissions,
        middleware=stack,
        subagents=[*_general_subagent(agent_stack, stack, specs), *specs],
        **options,
    )
    graph_info.model = name_of(model)
    graph_info.model_problem = problem_of(model)
    graph_info.own_tools = agent_stack.has_own_tools or any(
        spec.get("tools") or "runnable" in spec for spec in subagents
    )
    graph_info.web_sites = list(agent_stack.web.web_allow)
    graph_info.tools = agent_stack.offered(list(cast(ToolNode, graph.nodes["tools"].bound).tools_by_name))
    return graph.with_config({"callbacks": [Metering(), *agent_stack.callbacks]})


def _isolated() -> list[Middleware]:
    """What an inline subagent needs that does not inherit its parent's middleware."""
    return [LineNumbers(), RetryBadReplies(), FinalRequest()]


def _general_subagent(agent_stack: AgentStack, stack: Sequence[Middleware], specs: Sequence[Any]) -> list[Any]:
    """The subagent that deepagents adds by itself, which could otherwise be given no middleware of Towpath's."""
    profile = harness_profile(agent_stack.model).general_purpose_subagent or GeneralPurposeSubagentProfile()
    if profile.enabled is False or any(spec["name"] == GENERAL_PURPOSE_SUBAGENT["name"] for spec in specs):
        return []
    inherited = {each.name: each for each in stack if each.name in INHERITED}
    own = {
        "description": profile.description or prompts.GENERAL_SUBAGENT,
        "system_prompt": profile.system_prompt or GENERAL_PURPOSE_SUBAGENT["system_prompt"],
        "middleware": [*inherited.values(), *_isolated()],
    }
    return [{**GENERAL_PURPOSE_SUBAGENT, **own}]


def _subagent(spec: dict[str, Any], stack: AgentStack, own_only: Sequence[Middleware]) -> Any:
    if "graph_id" in spec or "runnable" in spec:
        return spec
    model = resolve_model(spec["model"]) if spec.get("model") else stack.model
    changes: dict[str, Any] = {"model": model}
    if "permissions" in spec:
        changes["permissions"] = rules_of(spec["permissions"])
    if spec.get("mode") == "fork":
        added: list[Middleware] = [Disabled(each.name) for each in own_only]
        changes["system_prompt"] = "\n\n".join(filter(None, [prompts.FORK, spec.get("system_prompt")]))
    else:
        added = [stack.file_tools(model), stack.compaction_for(model), *_isolated()]
    return {**spec, **changes, "middleware": [*added, *spec.get("middleware", ())]}
