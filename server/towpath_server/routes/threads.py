"""Threads: create, find, change, copy, prune and delete."""

import contextlib
import re
from typing import Annotated, Any, Literal
from uuid import UUID

from langgraph.types import StateUpdate
from orjson import loads
from pydantic import Field
from starlette.responses import Response

from towpath_server.db import Row, Tx
from towpath_server.encoding import Json, dumps, new_id
from towpath_server.errors import NotFound, Refusal
from towpath_server.execution import thread_state
from towpath_server.execution.resuming import PriorProgress, graph_input
from towpath_server.http.responses import json_response, no_content
from towpath_server.http.router import Call, Routes
from towpath_server.request_models import Id, IfExists, Minutes, OneOrMany, Page, RequestModel, SortOrder
from towpath_server.runs.request import Command
from towpath_server.storage import checkpoint_history, thread_search, threads
from towpath_server.storage.filters import Filter

routes = Routes("threads")

Strategy = Literal["delete", "keep_latest"]
SortBy = Literal["thread_id", "status", "created_at", "updated_at", "state_updated_at"]
Path = Annotated[str, Field(pattern=r"^(values|metadata|config|interrupts)(\.[^.\[\]]+|\[-?[0-9]{1,9}\])*$")]


class TimeToLive(RequestModel):
    ttl: Minutes
    strategy: Strategy = "delete"


class Update(RequestModel):
    values: Any = None
    command: Command | None = None
    as_node: str


class Superstep(RequestModel):
    updates: list[Update]


class ThreadChanges(RequestModel):
    metadata: Json = Field(default_factory=dict)
    ttl: TimeToLive | None = None

    @property
    def lifetime(self) -> threads.Ttl | None:
        return threads.Ttl(self.ttl.ttl, self.ttl.strategy) if self.ttl else None


class ThreadPatch(ThreadChanges):
    values: Json | None = None
    messages: list[Json] | None = None


class NewThread(ThreadChanges):
    thread_id: Id | None = None
    if_exists: IfExists = "raise"
    supersteps: list[Superstep] | None = None


class ThreadFilter(RequestModel):
    metadata: Json = Field(default_factory=dict)
    values: Json = Field(default_factory=dict)
    status: Literal["idle", "busy", "interrupted", "error"] | None = None


class ThreadSearch(ThreadFilter, Page):
    ids: Annotated[list[Id], Field(max_length=30_000)] | None = None
    sort_by: SortBy = "created_at"
    sort_order: SortOrder = "desc"
    select: list[SortBy | Literal["metadata", "config", "context", "values", "interrupts", "error"]] | None = None
    extract: Annotated[dict[str, Path], Field(max_length=10)] | None = None


class Included(RequestModel):
    include: Annotated[list[Literal["ttl"]], OneOrMany] = Field(default_factory=list)


class Pruning(RequestModel):
    thread_ids: list[Id]
    strategy: Strategy = "delete"


async def allow_creating(call: Call, thread_id: str, metadata: Json, if_exists: str = "raise") -> tuple[Json, Filter]:
    """The metadata for a new thread, as the auth handler leaves it, and the handler's filter."""
    value: Json = {"thread_id": UUID(thread_id), "metadata": metadata, "if_exists": if_exists}
    allowed = await call.allow("threads", "create", value)
    return value["metadata"], allowed


@routes.add("POST", "/threads")
async def create(call: Call, body: NewThread) -> Json:
    """Create a thread, optionally with a history."""
    server, thread_id = call.server, body.thread_id or new_id()
    metadata, allowed = await allow_creating(call, thread_id, body.metadata, body.if_exists)
    ttl, reuse = body.lifetime or server.default_ttl, body.if_exists != "raise"
    thread, is_new = await server.db.write(
        threads.create, thread_id, metadata, ttl, allowed, reuse=reuse, now=call.server.db.now()
    )
    if not (is_new and body.supersteps):
        return thread
    steps = [
        [
            StateUpdate(graph_input(each.model_dump() | {"input": each.values}, PriorProgress()), each.as_node)
            for each in step.updates
        ]
        for step in body.supersteps
    ]
    try:
        await thread_state.update(
            server, await server.db.read_small(threads.require, thread_id, None), call.caller, steps, {}
        )
    except Refusal:
        await server.db.write(_delete, call, thread_id, None)
        raise
    return await server.db.read_small(threads.get, thread_id, None)


@routes.add("POST", "/threads/search")
async def search(call: Call, body: ThreadSearch) -> Response:
    """Search threads."""
    ids = None if body.ids is None else [UUID(each) for each in body.ids]
    allowed = await _allow_search(call, body, limit=body.limit, offset=body.offset, ids=ids)
    query = thread_search.Query(
        allowed, body.metadata, body.values, body.ids, body.status, body.sort_by, body.sort_order == "desc"
    )
    fields = tuple(body.select or threads.FIELDS)

    def page(tx: Tx) -> list[Json]:
        rows = thread_search.search(tx, query, body.limit, body.offset)
        return [threads.view(tx, row, fields) | _extracted(tx, row, body.extract) for row in rows]

    by_key = body.ids is not None and len(body.ids) <= 64 and not (body.values or body.extract or "values" in fields)
    found = await (call.server.db.read_small if by_key else call.server.db.read)(page)
    return json_response(
        found, {"x-pagination-next": str(body.offset + body.limit)} if len(found) == body.limit else {}
    )


@routes.add("POST", "/threads/count")
async def count(call: Call, body: ThreadFilter) -> int:
    """Count threads."""
    query = thread_search.Query(await _allow_search(call, body), body.metadata, body.values, status=body.status)
    return await call.server.db.read(thread_search.count, query)


@routes.add("GET", "/threads/{thread_id}")
async def get(call: Call, query: Included) -> Json:
    """Get a thread, with the state that its last run left."""
    allowed = await call.allow_thread("read")
    return await call.server.db.read_small(
        threads.get, call.path["thread_id"], allowed, (*threads.FIELDS, *query.include)
    )


@routes.add("PATCH", "/threads/{thread_id}")
async def update(call: Call, body: ThreadPatch) -> Json | Response:
    """Merge keys into a thread's metadata, set its TTL, or update its state."""
    db, thread_id = call.server.db, call.path["thread_id"]
    value: Json = {"thread_id": UUID(thread_id), "metadata": body.metadata}
    allowed = await call.allow("threads", "update", value)
    if values := (body.values or {}) | ({"messages": body.messages} if body.messages else {}):
        thread = await db.read_small(threads.require, thread_id, allowed)
        await thread_state.update(call.server, thread, call.caller, [[StateUpdate(values)]], {})
    await db.write(threads.update, thread_id, value["metadata"], body.lifetime, allowed, call.server.db.now())
    return (
        no_content() if call.header("prefer") == "return=minimal" else await db.read_small(threads.get, thread_id, None)
    )


@routes.add("DELETE", "/threads/{thread_id}")
async def delete(call: Call) -> Response:
    """Delete a thread with its runs, checkpoints and crons."""
    await call.server.db.write(_delete, call, call.path["thread_id"], await call.allow_thread("delete"))
    return no_content()


@routes.add("POST", "/threads/{thread_id}/copy")
async def copy(call: Call) -> Json:
    """Copy a thread with its whole history."""
    server, source_id, thread_id = call.server, call.path["thread_id"], new_id()
    allowed = await call.allow_thread("read")
    metadata = loads((await server.db.read_small(threads.require, source_id, allowed))["metadata"])
    metadata, _ = await allow_creating(call, thread_id, metadata)

    def duplicate(tx: Tx, now: float) -> Json:
        source = threads.require(tx, source_id, allowed, lock=True)
        threads.insert(tx, thread_id, metadata, server.default_ttl, now)
        tx.run("UPDATE threads SET config = ? WHERE thread_id = ?", source["config"], thread_id)
        state = threads.ThreadState(
            source["rest_status"], threads.values_of(tx, source_id), loads(source["interrupts"])
        )
        error = source["error"] and loads(source["error"])
        threads.record_state(tx, threads.require(tx, thread_id, None), state, error, busy=False, now=now)
        checkpoint_history.copy(tx, source_id, thread_id)
        return threads.get(tx, thread_id, None)

    return await server.db.write(duplicate, call.server.db.now())


@routes.add("POST", "/threads/prune")
async def prune(call: Call, body: Pruning) -> Json:
    """Delete threads, or all of their history but the latest state. A busy thread keeps its history."""

    def keep_latest(tx: Tx, call: Call, thread_id: str, allowed: Filter) -> bool:
        if threads.require(tx, thread_id, allowed, lock=True)["status"] == "busy":
            return False
        checkpoint_history.keep_latest(tx, thread_id, call.server.serde.channels_of)
        return True

    filters = {each: await call.allow("threads", "delete", {"thread_id": UUID(each)}) for each in body.thread_ids}
    pruned = 0
    for thread_id, allowed in filters.items():
        with contextlib.suppress(NotFound):
            pruned += await call.server.db.write(
                _delete if body.strategy == "delete" else keep_latest, call, thread_id, allowed
            )
    return {"pruned_count": pruned}


def _delete(tx: Tx, call: Call, thread_id: str, allowed: Filter) -> bool:
    call.server.lifecycle.delete_thread(tx, threads.require(tx, thread_id, allowed, lock=True))
    return True


async def _allow_search(call: Call, wanted: ThreadFilter, **more: Any) -> Filter:
    value = {"metadata": wanted.metadata, "values": wanted.values, "status": wanted.status, **more}
    return await call.allow("threads", "search", value)


def _extracted(tx: Tx, row: Row, paths: dict[str, str] | None) -> Json:
    if not paths:
        return {}
    steps = {alias: re.findall(r"\[(-?\d+)\]|([^.\[\]]+)", path) for alias, path in paths.items()}
    thread = loads(dumps(threads.view(tx, row, tuple({path[0][1] for path in steps.values()}))))
    return {"extracted": {alias: _follow(thread, path) for alias, path in steps.items()}}


def _follow(value: Any, path: list[tuple[str, str]]) -> Any:
    try:
        for index, key in path:
            value = value[key or int(index)]
    except (LookupError, TypeError):
        return None
    return value
