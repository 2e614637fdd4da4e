"""Assistants, their versions, and their graphs' structure and schemas."""

import asyncio
import contextlib
from collections.abc import AsyncIterator
from typing import Annotated, Literal
from uuid import UUID

from pydantic import Field
from starlette.responses import Response

from towpath_server.db import Tx
from towpath_server.encoding import Json, new_id
from towpath_server.errors import NotFound
from towpath_server.execution.thread_state import open_graph
from towpath_server.http.responses import no_content
from towpath_server.http.router import Call, Routes
from towpath_server.project.graph_schemas import describe_graph
from towpath_server.project.graphs import Graph
from towpath_server.request_models import (
    Config,
    Id,
    IfExists,
    Page,
    RequestModel,
    Settings,
    SortOrder,
    Text,
    canonical_id,
)
from towpath_server.routes.paging import sorted_page
from towpath_server.storage import assistants, thread_search, threads
from towpath_server.storage.filters import Filter

routes = Routes("assistants")
SortBy = Literal["assistant_id", "graph_id", "name", "created_at", "updated_at"]


class AssistantChanges(RequestModel):
    graph_id: Text | None = None
    config: Config | None = None
    context: Settings | None = None
    metadata: Json = Field(default_factory=dict)
    name: Text | None = None
    description: Text | None = None

    def given(self) -> Json:
        fields = {name: getattr(self, name) for name in AssistantChanges.model_fields}
        return {k: v.stored() if isinstance(v, Config) else v for k, v in fields.items() if v is not None}


class NewAssistant(AssistantChanges):
    graph_id: Text
    assistant_id: Id | None = None
    if_exists: IfExists = "raise"


class AssistantFilter(RequestModel):
    metadata: Json = Field(default_factory=dict)
    graph_id: Text | None = None
    name: Text | None = None


class AssistantSearch(AssistantFilter, Page):
    sort_by: SortBy = "created_at"
    sort_order: SortOrder = "desc"
    select: list[SortBy | Literal["description", "config", "context", "metadata", "version"]] | None = None


class VersionSearch(Page):
    metadata: Json = Field(default_factory=dict)


class Version(RequestModel):
    version: int = Field(ge=0, lt=2**31)


class Deletion(RequestModel):
    delete_threads: bool = False


class Drawing(RequestModel):
    xray: Annotated[int | bool, Field(union_mode="left_to_right")] = False


class Nesting(RequestModel):
    recurse: bool = False


def identify(call: Call, name: str) -> str:
    """An assistant's id, from that or from the name of a graph."""
    if name in call.server.graphs:
        return assistants.default_id(name)
    try:
        return canonical_id(name)
    except ValueError:
        raise NotFound(f"Graph (one of {', '.join(call.server.project.graphs)}) or assistant", name) from None


async def runnable(call: Call, name: str) -> Json:
    """The assistant for a run or a cron. Whoever may create the run may use a graph's default assistant."""
    assistant_id = identify(call, name)
    assistant = await call.server.db.read_small(assistants.get, assistant_id, None)
    if assistant_id != assistants.default_id(assistant["graph_id"]):
        assistant = await _read(call, assistant_id)
    _require_graph(call, assistant["graph_id"])
    return assistant


async def matching(call: Call, wanted: AssistantFilter) -> list[Json]:
    """Every assistant that the caller may see, of the graphs that the project has now."""
    page = wanted if isinstance(wanted, Page) else Page()
    value = {"graph_id": wanted.graph_id, "metadata": wanted.metadata, "limit": page.limit, "offset": page.offset}
    allowed = await call.allow("assistants", "search", value)
    found = await call.server.db.read(assistants.search, wanted.graph_id, wanted.name, wanted.metadata, allowed)
    return [assistant for assistant in found if assistant["graph_id"] in call.server.graphs]


@routes.add("POST", "/assistants")
async def create(call: Call, body: NewAssistant) -> Json:
    """Create an assistant."""
    assistant_id = body.assistant_id or new_id()
    defaults: Json = {"name": "Untitled", "description": None, "config": {}, "context": {}}
    value = defaults | body.given() | {"assistant_id": UUID(assistant_id), "if_exists": body.if_exists}
    allowed = await call.allow("assistants", "create", value)
    _require_graph(call, body.graph_id)
    fields = {name: value[name] for name in AssistantChanges.model_fields} | {"assistant_id": assistant_id}
    return await call.server.db.write(
        assistants.create, fields, allowed, reuse=body.if_exists != "raise", now=call.server.db.now()
    )


@routes.add("POST", "/assistants/search")
async def search(call: Call, body: AssistantSearch) -> Response:
    """Search assistants."""
    return sorted_page(await matching(call, body), body, body.sort_by, body.sort_order, body.select)


@routes.add("POST", "/assistants/count")
async def count(call: Call, body: AssistantFilter) -> int:
    """Count assistants."""
    return len(await matching(call, body))


@routes.add("GET", "/assistants/{assistant_id}")
async def get(call: Call) -> Json:
    """Get an assistant."""
    return await _read(call, identify(call, call.path["assistant_id"]))


@routes.add("PATCH", "/assistants/{assistant_id}")
async def update(call: Call, body: AssistantChanges) -> Json:
    """Change an assistant, making a new version."""
    value = body.given()
    assistant_id, allowed = await _allow(call, "update", value)
    if body.graph_id is not None:
        _require_graph(call, body.graph_id)
    changes = {name: value[name] for name in AssistantChanges.model_fields if name in value}
    return await call.server.db.write(assistants.update, assistant_id, changes, allowed, call.server.db.now())


@routes.add("DELETE", "/assistants/{assistant_id}")
async def delete(call: Call, query: Deletion) -> Response:
    """Delete an assistant, and if asked the threads that it last ran on."""
    assistant_id, allowed = await _allow(call, "delete", {})
    db, doomed = call.server.db, {}
    if query.delete_threads:
        await db.read_small(assistants.get, assistant_id, allowed)
        value: Json = {"metadata": {"assistant_id": assistant_id}}
        wanted = thread_search.Query(await call.allow("threads", "search", value), {"assistant_id": assistant_id})
        for row in await db.read(thread_search.search, wanted, 2**31, 0):
            doomed[row["thread_id"]] = await call.allow("threads", "delete", {"thread_id": UUID(row["thread_id"])})

    def remove(tx: Tx) -> None:
        for thread_id in sorted(doomed):
            with contextlib.suppress(NotFound):
                call.server.lifecycle.delete_thread(tx, threads.require(tx, thread_id, doomed[thread_id], lock=True))
        assistants.delete(tx, assistant_id, allowed)

    await db.write(remove)
    return no_content()


@routes.add("POST", "/assistants/{assistant_id}/versions")
async def versions(call: Call, body: VersionSearch) -> list[Json]:
    """List an assistant's versions, newest first."""
    assistant_id, allowed = await _allow(call, "read", {"metadata": {}})
    found = await call.server.db.read(assistants.versions, assistant_id, body.metadata, allowed)
    return found[body.offset : body.offset + body.limit]


@routes.add("POST", "/assistants/{assistant_id}/latest")
async def set_latest(call: Call, body: Version) -> Json:
    """Make a version the current one."""
    assistant_id, allowed = await _allow(call, "update", {"version": body.version, "metadata": {}})
    return await call.server.db.write(assistants.set_latest, assistant_id, body.version, allowed, call.server.db.now())


@routes.add("GET", "/assistants/{assistant_id}/graph")
async def drawing(call: Call, query: Drawing) -> Json:
    """The graph's nodes and edges."""
    async with _graph(call) as (_, graph):
        drawn: Json = (await graph.aget_graph(xray=query.xray)).to_json()
    for node in drawn["nodes"]:
        if isinstance(node.get("data"), dict):
            node["data"].pop("id", None)
    return drawn


@routes.add("GET", "/assistants/{assistant_id}/schemas")
async def schemas(call: Call) -> Json:
    """The JSON Schemas of the graph's input, output, state, config and context."""
    async with _graph(call) as (graph_id, graph):
        return await asyncio.to_thread(describe_graph, graph_id, graph)


@routes.add("GET", "/assistants/{assistant_id}/subgraphs")
@routes.add("GET", "/assistants/{assistant_id}/subgraphs/{namespace}")
async def subgraphs(call: Call, query: Nesting) -> Json:
    """The schemas of the graph's subgraphs, by namespace."""
    async with _graph(call) as (graph_id, graph):
        found = graph.aget_subgraphs(namespace=call.path.get("namespace"), recurse=query.recurse)
        return {name: await asyncio.to_thread(describe_graph, graph_id, subgraph) async for name, subgraph in found}


def _require_graph(call: Call, graph_id: str) -> None:
    if graph_id not in call.server.graphs:
        raise NotFound("Graph", graph_id)


async def _allow(call: Call, action: str, value: Json) -> tuple[str, Filter]:
    assistant_id = identify(call, call.path["assistant_id"])
    value["assistant_id"] = UUID(assistant_id)
    return assistant_id, await call.allow("assistants", action, value)


async def _read(call: Call, assistant_id: str) -> Json:
    allowed = await call.allow("assistants", "read", {"assistant_id": UUID(assistant_id), "metadata": {}})
    return await call.server.db.read_small(assistants.get, assistant_id, allowed)


@contextlib.asynccontextmanager
async def _graph(call: Call) -> AsyncIterator[tuple[str, Graph]]:
    assistant = await get(call)
    configurable = assistant["config"].get("configurable", {}) | assistant["context"]
    config = assistant["config"] | {"configurable": configurable | {"assistant_id": assistant["assistant_id"]}}
    async with open_graph(call.server, assistant["graph_id"], config, call.caller, "assistants.read") as graph:
        yield assistant["graph_id"], graph
