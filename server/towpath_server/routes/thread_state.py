"""A thread's state and history."""

from typing import Annotated, Any

from langgraph.types import StateSnapshot, StateUpdate
from pydantic import Field

from towpath_server.db import Row
from towpath_server.encoding import Json
from towpath_server.errors import NotFound
from towpath_server.execution import thread_state
from towpath_server.http.router import Call, Routes
from towpath_server.request_models import Checkpoint, Config, Limit, OneOrMany, RequestModel, Text
from towpath_server.storage import checkpoints, threads

routes = Routes("threads")

_FIELD = r"^(values(\..+)?|next|tasks|checkpoint|metadata|created_at|parent_checkpoint|interrupts)$"
Selection = Annotated[list[Annotated[str, Field(pattern=_FIELD)]], OneOrMany]


class StateView(RequestModel):
    subgraphs: bool = False
    select: Selection = Field(default_factory=list)


class StateAt(StateView):
    checkpoint: Checkpoint


class StateChange(RequestModel):
    values: Any = None
    as_node: str | None = None
    checkpoint: Checkpoint = Field(default_factory=Checkpoint)
    checkpoint_id: Text | None = None


class HistoryPage(RequestModel):
    limit: Limit = 10
    before: Text | None = None


class HistorySearch(RequestModel):
    limit: Limit = 10
    before: Text | Checkpoint | Config | None = None
    metadata: Json | None = None
    checkpoint: Checkpoint = Field(default_factory=Checkpoint)
    select: Selection = Field(default_factory=list)


@routes.add("GET", "/threads/{thread_id}/state")
@routes.add("GET", "/threads/{thread_id}/state/{checkpoint_id}")
async def get(call: Call, query: StateView) -> Json:
    """The state now, or at a checkpoint."""
    return await _state(call, Checkpoint.model_construct(checkpoint_id=call.path.get("checkpoint_id")), query)


@routes.add("POST", "/threads/{thread_id}/state/checkpoint")
async def get_at(call: Call, body: StateAt) -> Json:
    """The state at a checkpoint, which may be a subgraph's."""
    return await _state(call, body.checkpoint, body)


@routes.add("POST", "/threads/{thread_id}/state")
async def update(call: Call, body: StateChange) -> Json:
    """Update the state as a node would. At an older checkpoint, that starts a fork."""
    thread = await _thread(call, "update", metadata={})
    at = body.checkpoint.coordinates() | ({"checkpoint_id": body.checkpoint_id} if body.checkpoint_id else {})
    await require_checkpoint(call, thread["thread_id"], at)
    written = await thread_state.update(
        call.server, thread, call.caller, [[StateUpdate(body.values, body.as_node)]], at
    )
    return {"checkpoint": written, "configurable": written, "checkpoint_id": (written or {}).get("checkpoint_id")}


@routes.add("POST", "/threads/{thread_id}/history")
async def history(call: Call, body: HistorySearch) -> list[Json]:
    """Past states, newest first."""
    before: Any = body.before
    if isinstance(before, Checkpoint | Config):
        before = (before.coordinates() if isinstance(before, Checkpoint) else before.configurable or {}).get(
            "checkpoint_id"
        )
    async with thread_state.open_thread(call.server, await _thread(call, "read"), call.caller) as opened:
        if opened is None:
            return []
        found = opened.graph.aget_state_history(
            opened.at(body.checkpoint.coordinates()),
            filter=body.metadata,
            before={"configurable": {"checkpoint_id": str(before)}} if before else None,
            limit=body.limit,
        )
        return [_selected(state, body.select) async for state in found]


@routes.add("GET", "/threads/{thread_id}/history")
async def history_page(call: Call, query: HistoryPage) -> list[Json]:
    """Past states, newest first."""
    return await history(call, HistorySearch(limit=query.limit, before=query.before))


async def require_checkpoint(call: Call, thread_id: str, at: Json) -> None:
    """LangGraph takes a checkpoint that does not exist for an empty one, which would drop the thread's state."""
    if checkpoint_id := at.get("checkpoint_id"):
        scope = checkpoints.CheckpointScope(thread_id, at.get("checkpoint_ns", ""))
        if not await call.server.db.read_small(checkpoints.get, scope, checkpoint_id):
            raise NotFound("Checkpoint", checkpoint_id)


async def _thread(call: Call, action: str, **more: Any) -> Row:
    return await call.server.db.read_small(
        threads.require, call.path["thread_id"], await call.allow_thread(action, **more)
    )


async def _state(call: Call, checkpoint: Checkpoint, shown: StateView) -> Json:
    state, at = thread_state.NO_STATE, checkpoint.coordinates()
    async with thread_state.open_thread(call.server, await _thread(call, "read"), call.caller) as opened:
        if opened:
            state = await opened.graph.aget_state(opened.at(at), subgraphs=shown.subgraphs)
    if checkpoint.checkpoint_id and state.created_at is None:
        raise NotFound("Checkpoint", checkpoint.checkpoint_id)
    return _selected(state, shown.select)


def _selected(state: StateSnapshot, select: list[str]) -> Json:
    whole = thread_state.view(state)
    if not select:
        return whole
    keys = [name.removeprefix("values.") for name in select if name.startswith("values.")]
    values = state.values if isinstance(state.values, dict) else {}
    some = {"values": {key: values[key] for key in keys if key in values}} if keys else {}
    return some | {name: whole[name] for name in select if name in whole}
