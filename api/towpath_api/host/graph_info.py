"""Asks the host what its graphs say about themselves."""

from contextlib import suppress

import httpx
from langgraph_sdk.errors import NotFoundError

from towpath_api.errors import Invalid
from towpath_api.host.local import LocalHost
from towpath_store.graph_info import FIELD, KEYWORD, GraphInfo, how_to_add
from towpath_store.redaction import redact

SUPERVISOR = "supervisor"


class GraphInfos:
    """A process's graphs do not change, so each is asked once."""

    def __init__(self, host: LocalHost) -> None:
        self._host = host
        self._known: dict[str, GraphInfo | None] = {}

    async def of(self, graph_id: str) -> GraphInfo | None:
        """None for a graph that Towpath did not build. Raises `Invalid` if the project has no such graph."""
        if graph_id not in self._known:
            assistants = self._host.client.assistants
            try:
                found = await assistants.search(graph_id=graph_id, metadata={"created_by": "system"}, limit=1)
            except NotFoundError:
                found = []
            if not found:
                raise Invalid(f"The project's langgraph.json has no graph named {graph_id!r}. {how_to_add(graph_id)}")
            try:
                schema = (await assistants.get_schemas(found[0]["assistant_id"]))["input_schema"] or {}
            except httpx.HTTPStatusError as error:
                if error.response.status_code == 503:
                    raise
                raise Invalid(redact(f"The graph {graph_id!r} cannot be loaded: {error}")) from error
            published = schema.get("properties", {}).get(FIELD, {}).get(KEYWORD)
            self._known[graph_id] = GraphInfo.model_validate(published) if published else None
        return self._known[graph_id]

    async def worker_tools(self) -> dict[str, list[str]]:
        """The tools of each worker that says which it has. One that cannot be loaded fails when it is given a task."""
        found = {}
        for worker_spec in (await self.supervisor()).workers:
            with suppress(Invalid):
                if not worker_spec.url and (graph_info := await self.of(worker_spec.graph_id)) and graph_info.tools:
                    found[worker_spec.name] = graph_info.tools
        return found

    async def supervisor(self) -> GraphInfo:
        if (graph_info := await self.of(SUPERVISOR)) is None:
            raise Invalid("The graph named supervisor must be made with towpath_graphs.create_supervisor.")
        return graph_info
