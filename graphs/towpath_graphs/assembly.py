"""What supervisors and workers have in common."""

from collections.abc import Sequence
from typing import Any, cast

from deepagents import create_deep_agent
from langchain.agents.middleware import AgentMiddleware
from langchain_core.language_models import BaseChatModel
from langgraph.graph.state import CompiledStateGraph
from langgraph.prebuilt import ToolNode

from towpath.records.catalog import Catalog
from towpath_graphs.backend import JobBackend
from towpath_graphs.metering import Metering
from towpath_graphs.middleware.advert import Advert
from towpath_graphs.middleware.failures import Failures
from towpath_graphs.models import AbsentModel, name_of

Graph = CompiledStateGraph[Any, Any, Any, Any]


def assemble(
    model: BaseChatModel, catalog: Catalog, middleware: Sequence[AgentMiddleware[Any, Any]], **options: Any
) -> Graph:
    """Build a deep agent on the job's files that meters its model calls and reports its failures."""
    options.setdefault("backend", JobBackend())
    graph = create_deep_agent(model=model, middleware=[Failures(), Advert(catalog), *middleware], **options)
    catalog.model = name_of(model)
    catalog.model_problem = model.reason if isinstance(model, AbsentModel) and model.wanted else None
    catalog.tools = sorted(cast(ToolNode, graph.nodes["tools"].bound).tools_by_name)
    return graph.with_config({"callbacks": [Metering()]})
