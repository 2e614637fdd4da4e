"""Adds the nodes of maps to a supervisor's graph."""

from langgraph.graph import END, START

from towpath_graphs.build.agent import Graph
from towpath_graphs.delivery.maps import BATCH, DELIVERY, MAP, Maps


def with_maps(graph: Graph, maps: Maps) -> Graph:
    """A middleware could not do this: it cannot end a run without passing the user's `after_agent` hooks.

    The nodes are attached to the compiled graph, since compiling it again would lose what deepagents gave it.
    """
    builder = graph.builder
    [agent] = [end for start, end in builder.edges if start == START]

    async def first_node(state: object) -> str:
        return await maps.first_node() or agent

    builder.compiled = False
    builder.edges.remove((START, agent))
    builder.add_node(MAP, maps.map, input_schema=builder.state_schema, destinations=(MAP, DELIVERY, END))
    builder.add_node(BATCH, maps.batch, input_schema=builder.state_schema, destinations=(END,))
    builder.add_conditional_edges(START, first_node, [agent, MAP, BATCH])
    builder.compiled = True
    graph.attach_node(START, None)
    for name in (MAP, BATCH):
        graph.attach_node(name, builder.nodes[name])
    for name, branch in builder.branches[START].items():
        graph.attach_branch(START, name, branch, with_reader=False)
    return graph.validate()
