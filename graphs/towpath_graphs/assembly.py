"""What supervisors and workers have in common."""

from collections.abc import Sequence
from typing import Any, cast

from deepagents import create_deep_agent
from langgraph.graph.state import CompiledStateGraph
from langgraph.prebuilt import ToolNode

from towpath.records.catalog import Catalog
from towpath_graphs import prompts
from towpath_graphs.kit import Kit, Middleware
from towpath_graphs.metering import Metering
from towpath_graphs.middleware.advert import Advert
from towpath_graphs.middleware.blank import Blank
from towpath_graphs.middleware.failures import Failures
from towpath_graphs.middleware.replies import Replies
from towpath_graphs.models import AbsentModel, name_of, resolve_model
from towpath_graphs.permissions import rules_of

Graph = CompiledStateGraph[Any, Any, Any, Any]


def assemble(
    kit: Kit,
    catalog: Catalog,
    middleware: Sequence[Middleware],
    subagents: Sequence[Any],
    own_only: Sequence[Middleware] = (),
    **options: Any,
) -> Graph:
    """Build a deep agent on the job's files that meters its model calls and reports its failures.

    An inline fork inherits its parent's middleware, but for `own_only`.
    """
    advert, model = Advert(catalog), kit.model
    graph = create_deep_agent(
        model=model,
        tools=kit.tools,
        backend=kit.backend,
        permissions=kit.permissions,
        middleware=[Failures(), advert, *kit.middleware, *middleware],
        subagents=[_subagent(spec, kit, [advert, *own_only]) for spec in subagents],
        **options,
    )
    catalog.model = name_of(model)
    catalog.model_problem = model.reason if isinstance(model, AbsentModel) and model.wanted else None
    catalog.tools = kit.offered(list(cast(ToolNode, graph.nodes["tools"].bound).tools_by_name))
    return graph.with_config({"callbacks": [Metering()]})


def _subagent(spec: dict[str, Any], kit: Kit, own_only: Sequence[Middleware]) -> Any:
    if "graph_id" in spec or "runnable" in spec:
        return spec
    model = resolve_model(spec["model"]) if spec.get("model") else kit.model
    changes: dict[str, Any] = {"model": model}
    if "permissions" in spec:
        changes["permissions"] = rules_of(spec["permissions"])
    if spec.get("mode") == "fork":
        added: list[Middleware] = [Blank(each.name) for each in own_only]
        changes["system_prompt"] = "\n\n".join(filter(None, [prompts.FORK, spec.get("system_prompt")]))
    else:
        added = [kit.file_tools(model), kit.compaction_for(model), Replies()]
    return {**spec, **changes, "middleware": [*added, *spec.get("middleware", ())]}
